"""Work goes on in the window while the project is locked or full, and is saved afterwards."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest
from helpers import draft, write_video

from dvcapp import api
from dvcapp.core import limits
from dvcapp.core.jobs import Finished
from dvcapp.store import database
from dvcapp.ui.dialogs import questions

pytestmark = pytest.mark.usefixtures("scripted_runner")

HOLD_LOCK = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
connection.execute(f"BEGIN {sys.argv[2]}")
connection.execute("SELECT * FROM video").fetchall()
print("locked", flush=True)
sys.stdin.read()
"""
# A writer blocks other writers, a reader blocks their commits, and a commit blocks readers too.
LOCK_MODES = "IMMEDIATE", "DEFERRED", "EXCLUSIVE"


@contextmanager
def locked(project, mode="IMMEDIATE"):
    """Hold the project's lock in another process."""
    command = [sys.executable, "-S", "-c", HOLD_LOCK, project.path, mode]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"locked\n"
        yield


def captions(path):
    return [event["caption"] for event in api.events(path)]


def wait_until_saved(window, qtbot):
    qtbot.waitUntil(lambda: window.document.writer.is_idle and not window.unsaved_bar.isVisible())


@pytest.mark.parametrize("seconds", [0.3, pytest.param(20, marks=pytest.mark.long)])
@pytest.mark.parametrize("mode", LOCK_MODES)
def test_every_edit_and_draft_lands_after_a_lock(
    mode, seconds, window, press, project, qtbot, tmp_path
):
    services, announcements = window.services, []
    window.document.announced.connect(announcements.append)
    window.action_collection["draft_ahead"].setChecked(False)
    services.opener.add([write_video(tmp_path / f"{name}.mp4", [0], 50) for name in ("x", "y")])
    qtbot.waitUntil(lambda: len(window.document.videos) == 3)
    window.document.show_video(project.videos.find_by_name("clip"))
    qtbot.waitUntil(lambda: window.player.media is not None)
    runner = services.jobs.runner

    with locked(project, mode):
        window.action_collection["draft_all"].trigger()
        runner.replies += [draft(0, 1, "First."), draft(1, 2, "Second."), Finished()]
        press("A", "Return", text=" Typed.")
        press("Return", "Down", "Del", "Ctrl+Z", "Ctrl+Z", "Ctrl+Shift+Z")
        qtbot.wait(round(1000 * seconds))
        shown = [(event.text, event.status) for event in window.document.events]
        assert shown == [
            ("All is red.", "accepted"),
            ("All is green. Typed.", "edited"),
            ("All is blue.", "draft"),
        ]
        assert "another program" in window.unsaved_bar.label.text()
        assert not any(text.startswith("Saved") for text in announcements)
        assert len(services.jobs.pending_drafts) == 2

    qtbot.waitUntil(lambda: len(runner.jobs) == 2)
    runner.replies += [draft(0, 2, "Third."), Finished()]
    qtbot.waitUntil(lambda: services.jobs.current is None)
    wait_until_saved(window, qtbot)
    assert captions(project.path) == ["All is red.", "All is green. Typed."]
    assert [(event.text, event.status) for event in window.document.events] == shown
    for name, texts in {"x": ["First.", "Second."], "y": ["Third."]}.items():
        [run] = project.runs.for_video(project.videos.find_by_name(name).id)
        assert run.finished
        assert [each.text for each in run.drafts] == texts
    assert window.messages.messages == []


def test_the_windows_own_connection_cannot_write(window):
    with pytest.raises(RuntimeError, match="only for reading"):
        window.document.project.history.undo("me")


def test_later_edits_build_on_those_that_wait(window, press, project, qtbot):
    press("A", "Up", "Shift+Right")
    with locked(project):
        press("S", "S", "Shift+Right", "O", "Return", text=" More.")
        press("Return", "Ctrl+W")
        assert window.document.project is not None
    wait_until_saved(window, qtbot)
    saved = [(e["start"], e["end"], e["caption"]) for e in api.events(project.path)]
    assert saved == [(0, 1, "All is red."), (1, 2.04, "All is red. More.")]


def test_settings_and_splits_wait_too(window, project, qtbot):
    with locked(project):
        window.document.update_settings({"topic": "colours"})
        window.services.quality.set_split("val")
        assert "and 1 more" in window.unsaved_bar.label.text()
    wait_until_saved(window, qtbot)
    assert project.settings.topic == window.document.project_settings.topic == "colours"
    assert project.videos.find_by_name("clip").splits == window.document.video.splits == ("val",)


def test_another_video_opens_once_the_project_can_be_read(
    drafted, window_on, clip, tmp_path, press, project, qtbot
):
    drafted(write_video(tmp_path / "next.mp4", [0], 50), (0, 2, "All is black."))
    window = window_on(clip, (0, 12, "All is red."))
    with locked(project, "EXCLUSIVE"):
        press("A", "PgDown")
        assert window.document.video.name == "clip"
    qtbot.waitUntil(lambda: window.document.video.name == "next")
    assert [event.text for event in window.document.events] == ["All is black."]
    wait_until_saved(window, qtbot)
    assert captions(project.path) == ["All is red."]


def test_an_edit_waits_through_a_full_disk(window, press, project, monkeypatch):
    text = "Kept" + " long" * 2000
    with monkeypatch.context() as patch:
        patch.setattr(database, "_PRAGMAS", (*database._PRAGMAS, "max_page_count = 1"))
        window.document.writer.close()  # its next connection gets the limit
        press("Return")
        window.workbench.editor.caption.show_text(text)
        press("Return", "Ctrl+S")
        assert "Not saved: edit caption" in window.unsaved_bar.label.text()
        assert "the disk is full" in window.unsaved_bar.label.text()
    assert captions(project.path) == []
    press("Ctrl+S")
    assert captions(project.path) == [text]
    assert not window.unsaved_bar.isVisible()


def test_a_caption_over_the_limit_stays_in_the_editor(window, press, project):
    text = "x" * (limits.MAX_CAPTION_CHARS + 1)
    press("Return")
    window.workbench.editor.caption.show_text(text)
    press("Return", "Down")
    assert "Shorten it" in window.messages.messages[-1]
    assert window.document.typed.caption == text
    assert captions(project.path) == []
    window.document.discard()


def test_discarded_edits_leave_the_screen_and_are_never_saved(window, press, project):
    with locked(project):
        press("A", "A")
        window.action_collection["discard"].trigger()
    assert {event.status for event in window.document.events} == {"draft"}
    assert not window.unsaved_bar.isVisible()
    assert window.document.save_all()
    assert captions(project.path) == []


def test_an_export_never_lacks_edits_that_wait(window, press, project, monkeypatch, qtbot):
    monkeypatch.setattr(questions, "ask_export", lambda *_: pytest.fail("the export began"))
    with locked(project):
        press("A", "Ctrl+E")
        assert window.unsaved_bar.isVisible()
    wait_until_saved(window, qtbot)


def test_work_goes_on_in_a_copy(window, press, project, tmp_path, monkeypatch, qtbot):
    copy = tmp_path / "stick" / "copy.dvcproj"
    monkeypatch.setattr(questions, "ask_new_project", lambda *_: copy)
    press("A")
    with locked(project):
        press("Shift+Right", "O", "Return", text=" Typed.")
        window.action_collection["save_elsewhere"].trigger()
    assert captions(copy) == ["All is red.", "All is green. Typed."]
    assert api.events(copy)[1]["end"] == 5.04
    assert captions(project.path) == ["All is red."]
    assert window.document.project.path == copy
    qtbot.waitUntil(lambda: window.player.media is not None)
    window.action_collection["save_elsewhere"].trigger()
    assert "exists" in window.messages.messages[-1]


def test_captions_that_were_waiting_are_listed_after_a_crash(window, new_window, press, project):
    settings_file = window.settings._file.fileName()
    with locked(project):
        press("Return", text=" Typed.")
        press("Return")
        shutil.copy(settings_file, f"{settings_file}.at-the-crash")
        window.document.discard()
    window.close()
    shutil.copy(f"{settings_file}.at-the-crash", settings_file)
    [message] = new_window(project.path).messages.messages
    assert "clip at 0:00.000–0:04.000: “All is red. Typed.”" in message
