"""The dialog that previews its options in a background thread."""

import threading

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from dvcapp.core.errors import UserError
from dvcapp.ui.dialogs.form import PreviewDialog

LONGER_THAN_THE_DEBOUNCE_MS = 400


@pytest.mark.parametrize("first_fails", [False, True])
def test_one_preview_runs_at_a_time_and_only_the_newest_request_waits(qtbot, first_fails):
    started = []
    may_finish = threading.Event()

    def slow_preview(values):
        started.append(values["name"])
        may_finish.wait(timeout=30)
        if first_fails and values["name"] == "first":
            raise UserError("first", "it is out of date", "Ignore it.")
        return [f"Preview of {values['name']}"], values["name"]

    parent = QWidget()
    qtbot.addWidget(parent)
    dialog = PreviewDialog(parent, "Title", "Go", slow_preview)
    dialog.add_text("name", "Name", "first")
    shown = []
    dialog.report.textChanged.connect(lambda: shown.append(dialog.report.toPlainText()))

    def change_options_while_busy():
        try:
            qtbot.waitUntil(lambda: started == ["first"])
            for name in ("second", "third"):
                dialog.fields["name"].setText(name)
                qtbot.wait(LONGER_THAN_THE_DEBOUNCE_MS)
            assert started == ["first"]
            assert not dialog.accept_button.isEnabled()
            may_finish.set()
            qtbot.waitUntil(lambda: dialog.is_ready)
            dialog.accept_button.click()
        finally:
            may_finish.set()
            dialog.close()

    QTimer.singleShot(0, change_options_while_busy)
    assert dialog.ask()
    assert (started, dialog.outcome) == (["first", "third"], "third")
    assert set(shown) - {"", "Working…"} == {"Preview of third"}
