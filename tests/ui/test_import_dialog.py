"""The import dialog shows how a table is read, and lets the user change it."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from dvcapp.ui.dataset.import_dialog import ImportDialog


def test_the_user_answers_its_questions_and_changes_a_column(qtbot, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("name,start,end,text,better\nhall,0,2480,x,One.\nyard,0,3100,y,Two.\n")
    parent = QWidget()
    qtbot.addWidget(parent)
    dialog = ImportDialog(parent, tmp_path / "p.dvcproj", [path])
    boxes = dialog.column_chooser.boxes

    def preview():
        qtbot.waitUntil(lambda: dialog.is_ready)
        return dialog.report.toPlainText()

    def answer():
        try:
            assert "seconds or milliseconds" in preview()
            dialog.fields["time_unit"].setCurrentText("Milliseconds")
            assert 'whether "name"' in preview()
            assert not dialog.accept_button.isEnabled()
            boxes["video"].setCurrentText("name")
            assert 'Not used: "better".' in preview()
            assert boxes["caption"].currentText() == "text (auto)"
            boxes["caption"].setCurrentText("better")
            assert 'end from "end" (milliseconds), caption from "better"' in preview()
            dialog.accept_button.click()
        finally:
            dialog.close()

    QTimer.singleShot(0, answer)
    assert dialog.ask()
    [result] = dialog.outcome.files
    events = [(v.name, c.span.seconds, c.text) for v in result.videos for c in v.captions]
    assert events == [("hall", (0, 2.48), "One."), ("yard", (0, 3.1), "Two.")]
