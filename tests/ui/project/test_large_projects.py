"""A large project opens by reading what is shown, and an edit never goes through all its videos."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from helpers import add_run, conclude, draft, row_texts

from dvcapp.core.annotation.records import Video, VideoDecision
from dvcapp.store import videos as store_videos
from dvcapp.ui.project.summaries.table import SummaryTable

VIDEO_COUNT = 1500


@pytest.fixture
def large_project(project):
    videos = [Video(f"id{n}", f"v{n:04}", 10**7, None, None) for n in range(VIDEO_COUNT)]
    videos[-2] = replace(videos[-2], splits=("test",))
    project.videos.save(*videos)
    for video in (videos[0], videos[3], videos[-1]):
        add_run(project, video, [draft(0, 1, "A needle.")])
    for video in videos[1:3]:
        conclude(project, "me", video.id, "Finish", VideoDecision("finished"))
    return project


def count_calls(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)

    def counted(*arguments):
        calls.append(arguments)
        return function(*arguments)

    monkeypatch.setattr(owner, name, counted)
    return calls


def test_only_the_rows_near_the_screen_are_read_at_first(
    large_project, new_window, qtbot, monkeypatch
):
    monkeypatch.setattr("dvcapp.ui.project.summaries.loader._FIRST_PAINT_MS", 10**8)
    decoded = count_calls(monkeypatch, store_videos, "_video_from_row")
    window = new_window(large_project.path)
    document, panel = window.document, window.workbench.videos
    qtbot.waitUntil(lambda: document.summaries.is_loaded("id3"))
    assert row_texts(panel.list)[3] == "v0003: File missing; 1 event to review"
    assert row_texts(panel.list)[-1] == "v1499: Loading…"
    panel.list.scrollToBottom()
    qtbot.waitUntil(lambda: document.summaries.is_loaded("id1499"))
    assert document.splits == ("test",)
    assert len(decoded) < 200
    assert panel.totals.text() == "Counting…"
    window.services.verifier.verify_all()
    assert "still being read" in window.status.announcement.text()


def test_the_totals_outwait_a_lock_and_then_follow_edits_without_a_recount(
    large_project, new_window, qtbot, press, monkeypatch
):
    monkeypatch.setattr("dvcapp.ui.project.summaries.loader._LOCK_WAIT_S", 0.01)
    window = new_window(large_project.path)
    document, totals = window.document, window.workbench.videos.totals
    with closing(sqlite3.connect(large_project.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        qtbot.wait(600)
        assert totals.text() == "Counting…"
    qtbot.waitUntil(lambda: totals.text() != "Counting…", timeout=60_000)
    assert totals.text().split() == ["2", "done,", "0", "flagged,", "1498", "remaining"]
    assert len(document.missing_ids) == VIDEO_COUNT

    document.show_video(document.videos["id0"])
    lookups = count_calls(monkeypatch, SummaryTable, "__getitem__")
    press("A")
    document.decide_video("Finish", VideoDecision("finished"))
    assert next(window.services.video_queue.upcoming()).name == "v0003"
    assert totals.text().split()[0] == "3"
    window.action_collection["undo"].trigger()
    assert totals.text().split()[0] == "2"
    assert len(lookups) < 200
    assert document.summaries == large_project.load_review_progress(
        large_project.videos.all(), "me"
    )
