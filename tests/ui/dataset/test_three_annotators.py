"""A lead hands out, settles, splits and surveys the work of three people in the window."""

import threading
from pathlib import Path

import pytest
from helpers import add_run, add_video, draft
from PySide6.QtCore import QTimer

from dvcapp import api
from dvcapp.core.quality import adjudication
from dvcapp.ui.dataset import case_list
from dvcapp.ui.dialogs import questions
from dvcapp.ui.project import snapshots

CAPTIONS = {
    "a": ("Red.", "Up.", "One."),
    "b": ("Red.", "Down.", "Two."),
    "c": ("Blue.", "Left.", "Three."),
}


@pytest.fixture
def window(new_window, project, tmp_path, monkeypatch, qtbot):
    monkeypatch.chdir(tmp_path)
    for name in "uvw":
        add_run(project, add_video(project, name), [draft(n, n + 1, "It is.") for n in range(3)])
    for name, captions in CAPTIONS.items():
        with api.open_project(project.path, annotator=name) as work:
            for each, caption in zip(work.drafts("v"), captions, strict=True):
                work.accept(each, caption=caption)
            work.finish("v")
    opened = new_window(project.path)
    qtbot.waitUntil(lambda: opened.document.video is not None)
    return opened


def test_a_vote_a_preference_and_a_key_settle_the_cases(window, project, fill_in, press, qtbot):
    quality = window.services.quality

    def open_count():
        qtbot.waitUntil(lambda: quality.is_ready, timeout=30_000)
        return len(quality.items)

    press("Ctrl+J")
    assert open_count() == 3
    preview = fill_in(window, "settle_in_bulk", prefer="b")
    assert "This settles 3 of 3 open cases: 2 as b has it, 1 by majority." in preview
    assert open_count() == 0
    press("Ctrl+Z")
    assert open_count() == 3
    assert "Left to settle by hand: 2 undecided." in fill_in(window, "settle_in_bulk")
    assert open_count() == 2
    assert not window.action_collection["take_fourth"].isEnabled()
    press("Alt+3", "K")
    assert [event["caption"] for event in api.events(project.path)] == ["Red.", "Left.", "Two."]
    assert "No majority" in fill_in(window, "agreement")


def test_undoing_a_vote_lists_the_cases_of_every_video_again(
    window, project, fill_in, press, qtbot
):
    for name in "ab":
        with api.open_project(project.path, annotator=name) as work:
            work.accept(work.drafts("w")[0])
    quality = window.services.quality
    press("Ctrl+J")
    fill_in(window, "settle_in_bulk", prefer="a")
    qtbot.waitUntil(lambda: quality.is_ready and not quality.items, timeout=30_000)
    press("Ctrl+Z")
    qtbot.waitUntil(lambda: quality.is_ready, timeout=30_000)
    assert [case.video.name for case in quality.items] == ["v", "v", "v", "w"]


def test_the_gui_thread_neither_matches_nor_reads_a_long_video_again(
    window, project, press, qtbot, monkeypatch
):
    monkeypatch.setattr(case_list, "_MANY_REVISIONS", 0)
    quality, document = window.services.quality, window.document
    document.refresh("consensus")
    document.show_video(project.require_video("v"))
    slow_calls = []

    def watch(module, name):
        original = getattr(module, name)

        def watched(*arguments):
            if threading.current_thread() is threading.main_thread():
                slow_calls.append(name)
            return original(*arguments)

        monkeypatch.setattr(module, name, watched)

    watch(adjudication, "find_cases")
    watch(snapshots, "read_video")
    press("Ctrl+J")
    qtbot.waitUntil(lambda: quality.is_ready, timeout=30_000)
    press("J", "K", "X", "Ctrl+Z", "Ctrl+Z", "Ctrl+Y")
    assert (len(quality.items), slow_calls) == (1, [])
    assert document.events == project.load_events(document.video.id, "consensus")
    assert (document.next_undo.label, document.next_redo.label) == ("Take b", "Take neither")

    other = api.open_project(project.path, annotator="consensus")
    other.reject(other.events("v")[0])
    press("Ctrl+Z")  # this undoes the other program's edit, and not the window's last one
    assert document.events == project.load_events(document.video.id, "consensus")


def test_videos_are_handed_out_by_list_and_split_at_random(window, project, fill_in):
    Path("list.csv").write_text("video,annotator\nu,d\nv,d\nw,e\n")
    fill_in(window, "hand_out", list="list.csv", state="Nobody has worked on it")
    assert [video.video_id for video in api.open_project("packages/d.dvcproj").videos()] == ["u"]
    assert "train 1 (33%)" in fill_in(window, "random_split")
    assert window.document.splits == ("test", "train", "val")


def test_the_overview_is_drawn_and_saved(window, monkeypatch, qtbot, qapp):
    monkeypatch.setattr(questions, "ask_figure", lambda *_: Path("overview.svg"))
    seen = []

    def look():
        dialog = qapp.activeModalWidget()
        try:
            qtbot.waitUntil(lambda: dialog.is_ready, timeout=300_000)
            dialog.save_button.click()
            seen.extend(
                [dialog.plots.image.isNull(), "Events an hour" in dialog.report.toPlainText()]
            )
        finally:
            dialog.close()

    QTimer.singleShot(0, look)
    window.action_collection["overview"].trigger()
    assert seen == [False, True]
    assert "Videos finished or skipped: 1 of 3" in Path("overview.svg").read_text()
