"""Edits that cannot be saved, crashes, backups, other writers and unexpected errors."""

import json
import shutil
import sqlite3
import sys
import threading
from contextlib import closing, contextmanager

import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, QTimer
from PySide6.QtGui import QMouseEvent, QTextDocument
from PySide6.QtWidgets import QLabel, QWidget

from dvcapp import api
from dvcapp.store.backups import list_backups
from dvcapp.ui.dialogs import questions
from dvcapp.ui.excepthook import ExceptionHandler

MARKUP = '<img src="x"><b>$\\frac{a$</b>'


@contextmanager
def locked(window, how="IMMEDIATE"):
    with closing(sqlite3.connect(window.document.project.path, isolation_level=None)) as other:
        other.execute(f"BEGIN {how}")
        other.execute("SELECT * FROM video").fetchall()
        yield "another program"


@contextmanager
def setting(window, pragma, on, off, cause):
    def run(value):
        with window.document.project.database.begin_read() as connection:
            connection.exec_driver_sql(f"PRAGMA {pragma} = {value}")

    run(on)
    yield cause
    run(off)


OBSTACLES = {
    "writer": locked,
    "reader": lambda window: locked(window, "DEFERRED"),  # which makes the commit itself fail
    "committing": lambda window: locked(window, "EXCLUSIVE"),
    "full": lambda window: setting(window, "max_page_count", 1, 10**6, "the disk is full"),
}


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("dvcapp.store.database._LOCK_WAIT_S", 0.2)


def captions(path):
    return [event["caption"] for event in api.events(path)]


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_typing_that_cannot_be_saved_stays_until_it_can(obstacle, window, press, project):
    press("Return")
    window.workbench.editor.caption.show_text(text := "Kept" + " long" * 2000)
    with OBSTACLES[obstacle](window) as cause:
        press("Return", "Down")
        assert window.unsaved_bar.isVisible()
        assert "Not saved: edit caption" in window.unsaved_bar.label.text()
        assert cause in window.unsaved_bar.label.text()
    assert captions(project.path) == []
    assert window.workbench.editor.caption.toPlainText() == text
    press("Ctrl+S")
    assert captions(project.path) == [text]
    assert not window.unsaved_bar.isVisible()


def test_an_edit_waits_and_is_saved_once_and_before_the_next(window, press, project):
    press("Shift+Right")
    with locked(window):
        press("S", "S")
    press("S")
    assert [(e["start"], e["end"]) for e in api.events(project.path)] == [(0, 1), (1, 4)]
    press("Shift+Right")
    with locked(window):
        press("O", "Ctrl+W")
        assert window.document.project is not None
    press("Return", text=" More.")
    press("Return")
    last = api.events(project.path)[-1]
    assert (last["end"], last["caption"]) == (2.04, "All is red. More.")


def test_a_key_meant_for_an_event_that_was_split_meanwhile_does_nothing(window, press, project):
    press("Shift+Right")
    with locked(window):
        press("S")
    press("Del")
    assert captions(project.path) == ["All is red."] * 2


def test_an_edit_saves_itself_when_it_can_unless_discarded(window, press, project):
    with locked(window):
        press("A")
    window.services.maintenance.poll()
    assert captions(project.path) == ["All is red."]
    with locked(window):
        press("Down", "A")
    window.commands["discard"].trigger()
    window.services.maintenance.poll()
    assert (captions(project.path), window.unsaved_bar.isVisible()) == (["All is red."], False)


def test_work_goes_on_elsewhere(window, press, project, tmp_path, monkeypatch, qtbot):
    copy = tmp_path / "stick" / "copy.dvcproj"
    monkeypatch.setattr(questions, "ask_new_project", lambda *_: copy)
    press("A")
    with locked(window):
        press("Shift+Right", "O", "Return", text=" Typed.")
        window.commands["save_elsewhere"].trigger()
    assert captions(copy) == ["All is red.", "All is green. Typed."]
    assert api.events(copy)[1]["end"] == 5.04
    assert captions(project.path) == ["All is red."]
    assert window.document.project.path == copy
    qtbot.waitUntil(lambda: window.player.media is not None)
    window.commands["save_elsewhere"].trigger()
    assert "it exists" in window.messages.messages[-1]


@pytest.mark.parametrize("changed_since", [False, True])
def test_half_typed_text_outlasts_a_crash(changed_since, window, new_window, press, project, qtbot):
    press("Down", "Return", text=" Half ty")
    file = window.settings._file.fileName()
    qtbot.waitUntil(
        lambda: (
            "Half ty" in window.settings.get(window.services.recovery._key, {}).get("caption", "")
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


def test_the_window_shows_what_a_command_adds_but_not_while_typing(window, press, project, dvcapp):
    entry = {"timestamps": [[1, 2]], "sentences": ["Imported."]}
    (file := project.path.with_name("in.json")).write_text(json.dumps({"clip": entry, "b": entry}))
    press("Return", text=" Mine.")
    assert dvcapp("import", file, "-p", project.path, "--annotator", "me")[0] == 0
    window.services.maintenance.poll()
    assert (len(window.document.videos), window.document.typed_caption) == (1, "All is red. Mine.")
    press("Return")
    window.services.maintenance.poll()
    assert len(window.document.videos) == 2
    assert [e.text for e in window.document.events][:2] == ["All is red. Mine.", "Imported."]


def test_a_damaged_project_is_restored_in_the_window(window, press, project, qtbot, qapp):
    press("A")
    window.services.maintenance.poll()
    qtbot.waitUntil(lambda: any(captions(b.path) for b in list_backups(project.path)))
    press("Ctrl+W")
    project.path.write_bytes(damaged := project.path.read_bytes()[:6000])
    window.services.opener.open([project.path])
    assert "File > Restore a backup" in window.messages.messages[-1]
    QTimer.singleShot(0, lambda: qtbot.keyClick(qapp.activeModalWidget(), Qt.Key.Key_Return))
    window.commands["restore"].trigger()
    assert captions(window.document.project.path) == ["All is red."]
    assert project.path.read_bytes() == damaged


@pytest.mark.qt_no_exception_capture
def test_an_unexpected_error_is_logged_and_shown_once(window, press, cache, monkeypatch, qtbot):
    for module in (sys, threading):
        monkeypatch.setattr(module, "excepthook", module.excepthook)
    faults = ExceptionHandler(window, window.messages.add)
    window.commands["zoom_in"].triggered.connect(lambda: {}[MARKUP])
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
