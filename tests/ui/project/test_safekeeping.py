"""Crashes, backups, other writers and unexpected errors."""

import json
import shutil
import sys
import threading

import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, QTimer
from PySide6.QtGui import QMouseEvent, QTextDocument
from PySide6.QtWidgets import QLabel, QWidget

from dvcapp import api
from dvcapp.store.backups import list_backups
from dvcapp.ui.excepthook import ExceptionHandler

MARKUP = '<img src="x"><b>$\\frac{a$</b>'


def captions(path):
    return [event["caption"] for event in api.events(path)]


@pytest.mark.parametrize("changed_since", [False, True])
def test_half_typed_text_outlasts_a_crash(changed_since, window, new_window, press, project, qtbot):
    press("Down", "Return", text=" Half ty")
    file = window.settings._file.fileName()
    qtbot.waitUntil(
        lambda: (
            "Half ty"
            in window.settings.get(window.services.recovery._key("typing"), {}).get("caption", "")
        )
    )
    shutil.copy(file, f"{file}.at-the-crash")
    press(text="ped.") if changed_since else window.document.discard()
    window.close()
    shutil.copy(f"{file}.at-the-crash", file)
    again = new_window(project.path)
    if changed_since:
        assert "you were typing “All is green. Half ty”" in again.messages.messages[0]
    else:
        assert captions(project.path) == []
        press(text="ped.")
        press("Return")
    assert captions(project.path) == ["All is green. Half typed."]


def poll_for_changes(window):
    window.services.maintenance.poll()
    assert window.document.writer.flush()


def test_the_window_shows_what_a_command_adds_but_not_while_typing(window, press, project, dvcapp):
    entry = {"timestamps": [[1, 2]], "sentences": ["Imported."]}
    file = project.path.with_name("in.json")
    file.write_text(json.dumps({"clip": entry, "b": entry}))
    press("Return", text=" Mine.")
    assert dvcapp("import", file, "-p", project.path, "--annotator", "me")[0] == 0
    poll_for_changes(window)
    assert (len(window.document.videos), window.document.typed.caption) == (1, "All is red. Mine.")
    press("Return")
    poll_for_changes(window)
    assert len(window.document.videos) == 2
    assert [e.text for e in window.document.events][:2] == ["All is red. Mine.", "Imported."]


def test_the_window_does_not_reload_the_project_after_its_own_edits(window, press, qtbot):
    with qtbot.assertNotEmitted(window.document.reloaded):
        press("A")
        poll_for_changes(window)


def test_a_damaged_project_is_restored_in_the_window(window, press, project, qtbot, qapp):
    press("A")
    window.services.maintenance.poll()
    qtbot.waitUntil(lambda: any(captions(b.path) for b in list_backups(project.path)))
    press("Ctrl+W")
    project.path.write_bytes(damaged := project.path.read_bytes()[:6000])
    window.services.opener.open([project.path])
    assert "File > Restore a backup" in window.messages.messages[-1]
    QTimer.singleShot(0, lambda: qtbot.keyClick(qapp.activeModalWidget(), Qt.Key.Key_Return))
    window.action_collection["restore"].trigger()
    assert captions(window.document.project.path) == ["All is red."]
    assert project.path.read_bytes() == damaged


@pytest.mark.qt_no_exception_capture
def test_an_unexpected_error_is_logged_and_shown_once(window, press, cache, monkeypatch, qtbot):
    for module in (sys, threading):
        monkeypatch.setattr(module, "excepthook", module.excepthook)
    faults = ExceptionHandler(window, window.messages.add)
    window.action_collection["zoom_in"].triggered.connect(lambda: {}[MARKUP])
    press("Ctrl++", "Ctrl++", "A")
    threading.Thread(target=lambda: 1 / 0).start()
    qtbot.waitUntil(lambda: bool(faults.dialog) and "ZeroDivisionError" in faults.dialog.text())
    assert (cache / "dvcapp.log").read_text().count("KeyError: '<img") == 1
    assert faults.dialog.textFormat() == Qt.TextFormat.PlainText
    assert captions(window.document.project.path) == ["All is red."]


def test_no_name_or_caption_is_taken_for_markup(window_on, clip, press, qapp):
    named = clip.rename(clip.with_name('<img src="x"><b>.mp4'))
    window = window_on(named, (0, 12, MARKUP))
    window.document.refresh(MARKUP)
    window.messages.add(MARKUP)
    press("Shift+L", "Return", text=" x")
    press("Return", "Y")
    graph, shown = window.workbench.timeline.graph, set()
    for y in range(0, graph.height(), 4):
        at, none = QPointF(QPoint(graph.width() // 2, y)), Qt.MouseButton.NoButton
        move = QMouseEvent(QEvent.Type.MouseMove, at, at, none, none, Qt.KeyboardModifier(0))
        graph.scene()._lastMoveEventTime = 0
        qapp.sendEvent(graph.viewport(), move)
        shown |= {item.toolTip() for item in graph.scene().items()}
    shown |= {widget.toolTip() for widget in window.findChildren(QWidget)}
    labels = window.findChildren(QLabel)
    shown |= {each.text() for each in labels if each.textFormat() != Qt.TextFormat.PlainText}
    quoting = [text for text in shown if "img" in text]
    assert len(quoting) >= 2
    for text in quoting:
        (document := QTextDocument()).setHtml(text)
        assert '<img src="x">' in document.toPlainText()
