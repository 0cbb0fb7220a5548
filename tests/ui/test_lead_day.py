"""A dataset lead's twelve steps, in the window."""

import json
import shutil
from pathlib import Path

import lead
import pytest
from helpers import span

from dvcapp.formats.registry import read_videos
from dvcapp.system.files import file_sha256
from dvcapp.ui.dialogs import questions


@pytest.fixture
def answer(monkeypatch):
    """Replace a function of `questions` with one that returns `value` and shows no dialog."""

    def patch(function_name, value):
        monkeypatch.setattr(questions, function_name, lambda *_, **__: value)

    return patch


@pytest.fixture
def window(new_window, project, tmp_path, monkeypatch, qtbot):
    monkeypatch.chdir(tmp_path)
    lead.prepare(project, Path("videos"))
    opened = new_window(project.path)
    qtbot.waitUntil(lambda: opened.player.shown_index == 0)
    return opened


def listed(window, qtbot):
    """Wait for the Dataset panel's list to be computed, and return its items."""
    qtbot.waitUntil(lambda: window.services.quality.is_ready)
    return window.services.quality.items


def test_a_leads_day(window, project, fill_in, answer, press, qtbot):
    document = window.document
    assert "6 videos, 1 without drafts" in fill_in(window, "hand_out", names="a, b")
    returns = [Path(f"packages/{name}.dvcproj") for name in "ab"]
    drafted, blind = lead.annotate(*returns)
    answer("ask_returned_packages", returns)
    summary = "New: 19 events from a (12 edits), 16 events from b (12 edits)"
    assert summary in fill_in(window, "merge_returns")
    press("Ctrl+Z")
    assert document.annotators == []
    press("Ctrl+Y")
    assert sorted(document.annotators) == ["a", "b"]
    assert "Nothing is new" in fill_in(window, "merge_returns")
    report = fill_in(window, "agreement")
    assert all(part in report for part in ("Untouched drafts", "Boundaries: gap", "Words changed"))
    adjudicate_cases(window, answer, press, qtbot, drafted)
    check_and_spot_check(window, answer, press, qtbot, blind)
    fix_splits(window, fill_in, answer, press, qtbot)
    publish_and_compare(window, fill_in, press, drafted)


def adjudicate_cases(window, answer, press, qtbot, drafted):
    document = window.document
    quality = window.services.quality
    press("Ctrl+J")
    assert len(listed(window, qtbot)) == 29
    answer("confirm", True)
    window.action_collection["settle_easy"].trigger()
    assert len(listed(window, qtbot)) == 3
    quality.go_to([case.video.name for case in quality.items].index(drafted))
    assert [name for name, _ in window.workbench.timeline.annotators.rows] == ["Draft", "a", "b"]
    assert [len(quality.current_case.candidates_of(name)) for name in "ab"] == [2, 1]
    press("B", "Ctrl+Z")
    assert len(listed(window, qtbot)) == 3
    quality.go_to([case.video.name for case in quality.items].index(drafted))
    press("Shift+K", "End", text=" Truly.")
    press("Return")
    assert [(event.span, event.text) for event in document.events] == [
        (span(0, 2), "All is red."),
        (span(2, 3.5), lead.ODD_TEXT),
        (span(4, 8), "All is navy. Truly."),
    ]
    path = document.project.path
    press("Ctrl+W")
    window.services.opener.open([], path)
    qtbot.waitUntil(lambda: document.video is not None)
    press("Ctrl+J")
    assert len(listed(window, qtbot)) == 2
    press("J", "J")
    assert quality.items == []


def check_and_spot_check(window, answer, press, qtbot, blind):
    document = window.document
    quality = window.services.quality
    press("Ctrl+Shift+C")
    assert [issue.kind for issue in listed(window, qtbot)] == ["out-of-range", "cut-off"]
    press("P")
    assert (document.video.name, document.selected.text) == (blind, "It ends with a")
    press("Delete")
    assert quality.items == []

    press("Ctrl+Shift+S")
    sample = listed(window, qtbot)
    answer("ask_text", "Is it red?")
    press("P", "U")
    [first] = [item for item in listed(window, qtbot) if item.event.flag]
    assert (first.code, first.event.flag[-10:]) == (sample[0].code, "Is it red?")


def fix_splits(window, fill_in, answer, press, qtbot):
    document = window.document
    Path("again.csv").write_text("video_id,start,end,caption,split\nagain,0,1,It starts.,test\n")
    answer("ask_annotations", [Path("again.csv")])
    assert "CSV, with 1 event in 1 video" in fill_in(window, "import", annotator="a")
    Path("elsewhere").mkdir()
    shutil.copy(document.video.path, "elsewhere/again.mp4")
    answer("ask_folder", [Path("elsewhere")])
    window.action_collection["relink"].trigger()
    qtbot.waitUntil(lambda: not document.missing_ids)
    answer("ask_choice", "train")
    window.action_collection["set_split"].trigger()
    press("Ctrl+Shift+C")
    assert [issue.kind for issue in listed(window, qtbot)] == ["two-splits"]
    answer("ask_choice", "test")
    window.action_collection["set_split"].trigger()
    assert listed(window, qtbot) == []


def publish_and_compare(window, fill_in, press, drafted):
    preview = fill_in(window, "publish", format="CSV", version="1", output="1.csv")
    assert "29 events in 11 videos go to 1.csv" in preview
    manifest = json.loads(Path("1.manifest.json").read_text())
    assert manifest["sha256"] == {"1.csv": file_sha256(Path("1.csv"))}
    [video] = [video for video in read_videos(Path("1.csv")) if video.name == drafted]
    assert (video.captions[1].span, video.captions[1].text) == (span(2, 3.5), lead.ODD_TEXT)
    window.document.show_video(window.document.project.require_video(drafted))
    press("Delete")
    assert "Changes: 1 removed." in fill_in(window, "changes", old="1.csv")


def test_scores_state_their_protocol_and_what_flatters_them(window, fill_in, press, monkeypatch):
    monkeypatch.setenv("PATH", "")
    press("A")
    report = fill_in(window, "scores")
    assert "Protocol dense, tIoU 0.3, 0.5, 0.7, 0.9, at most 1,000 proposals; videos: 1;" in report
    assert "corrected from the drafts of test" in report
    assert "Java is missing" in report


def test_an_import_needs_no_project_and_no_video(new_window, fill_in, answer, tmp_path, qtbot):
    file = tmp_path / "talk.srt"
    file.write_text("1\n00:00:20 --> 00:00:24\nHello.\n\nNo times.\n")
    answer("ask_annotations", [file])
    window = new_window()
    assert 'line 5: "No times." has no times' in fill_in(window, "import")
    qtbot.waitUntil(lambda: window.document.selected is not None)
    assert (window.document.selected.span, window.document.annotator) == (span(20, 24), "imported")
