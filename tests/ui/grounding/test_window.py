"""Verifying and finding in the real window, with a model that knows only colours."""

import pytest
from helpers import row_texts, span, write_video

from dvcapp.core.annotation.records import EventStatus
from dvcapp.core.errors import ModelError
from dvcapp.core.jobs import IndexJob

RED, GREEN, BLUE = (200, 30, 30), (30, 200, 30), (30, 30, 200)
DRAFTS = (0, 4, "All is red."), (4, 8, "A blue wall."), (8, 12, "All is purple.")
WAIT_MS = 30_000


@pytest.fixture
def window(siglip, window_on, drafted, clip, tmp_path):
    """Shows "a_fine", whose one draft is true. "clip" has one true and two false ones."""
    drafted(clip, *DRAFTS)
    fine = write_video(tmp_path / "a_fine.mp4", [GREEN, GREEN, BLUE], 100)
    opened = window_on(fine, (0, 8, "All is green."), (8, 12, "All is blue."))
    opened.action_collection["recaption"].setChecked(False)
    return opened


@pytest.fixture
def wait(qtbot):
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=WAIT_MS)


def listed_names(window):
    return [window.document.videos[key].name for key in window.services.video_queue.ids]


def shaded_words(window):
    return [
        each.cursor.selectedText() for each in window.workbench.editor.caption.extraSelections()
    ]


def test_nothing_is_loaded_until_the_user_asks(window, siglip, press, qtbot):
    press("A", "PgDown", "Ctrl+Shift+C", "Ctrl+P")
    qtbot.wait(600)
    assert siglip.jobs == []


def test_verifying_marks_words_offers_a_span_and_follows_edits(window, siglip, press, wait):
    document, editor = window.document, window.workbench.editor
    press("PgDown", "Shift+V")
    wait(lambda: window.status.announcement.text() == "Verified 3 captions: 2 doubtful")
    assert "Support 1.00" in editor.draft_label.text()
    assert shaded_words(window) == []
    assert not window.action_collection["better_span"].isEnabled()

    press("Down")
    assert shaded_words(window) == ["blue"]
    assert "It fits 0:08.000–0:12.000 better" in editor.draft_label.text()
    press("Shift+T")
    assert (document.selected.text, document.selected.span) == ("A blue wall.", span(8, 12))
    wait(lambda: "Support 1.00" in editor.draft_label.text())
    assert siglip.jobs[-1].captions == ((span(8, 12), "A blue wall."),)
    press("Ctrl+Z")
    assert (document.selected.span, document.selected.status) == (span(4, 8), EventStatus.DRAFT)
    assert shaded_words(window) == ["blue"]


def test_results_feed_the_queue_and_the_checks_also_after_a_restart(
    window, siglip, new_window, project, press, wait
):
    def doubtful_captions(shown):
        issues = shown.services.quality.items
        return [(each.kind, each.event.text) for each in issues if each.kind != "unreviewed"]

    expected = [("misplaced", "A blue wall."), ("unsupported", "All is purple.")]
    window.services.navigation.choose_filter("doubtful")
    assert listed_names(window) == ["a_fine", "clip"]
    press("Ctrl+Shift+C")
    window.action_collection["verify_all"].trigger()
    wait(lambda: listed_names(window) == ["clip", "a_fine"])
    assert row_texts(window.workbench.videos.list)[0].startswith("clip: Support 0.0")
    wait(lambda: doubtful_captions(window) == expected)
    window.close()

    siglip.jobs.clear()
    again = new_window(project.path)
    again.services.navigation.choose_filter("doubtful")
    wait(lambda: listed_names(again) == ["clip", "a_fine"])
    again.action_collection["checks"].trigger()
    wait(lambda: doubtful_captions(again) == expected)
    assert siglip.jobs == []


def test_a_failed_download_is_reported_once_and_can_be_retried(window, siglip, press, wait):
    siglip.load_error = ModelError("SigLIP 2", "the download failed", "Try again.")
    window.action_collection["verify_all"].trigger()
    wait(lambda: window.messages.messages and window.services.grounding.jobs.current is None)
    assert len(siglip.jobs) == 1
    assert window.services.grounding.pending_count("verify") == 0
    siglip.load_error = None
    press("Shift+V")
    wait(lambda: window.services.verifier.selected_support)


def test_one_key_turns_a_hit_in_another_video_into_an_event(window, press, wait):
    document, finder = window.document, window.services.finder
    press("Ctrl+F", text="Something red")
    assert window.workbench.videos.find_button.isVisible()
    press("Ctrl+P")
    panel = window.workbench.find_panel
    wait(lambda: finder.current)
    assert listed_names(window) == ["a_fine", "clip"]
    assert (document.video.name, finder.current.span) == ("clip", span(0, 4))
    assert panel.field.hasFocus()
    lane = window.workbench.timeline.match
    wait(lambda: lane.height() > 0)
    assert (lane.curve.logits > 0).tolist() == [True, True, False, False, False, False]
    wait(lambda: len(panel.list.thumbnails) == len(finder.hits))
    thumbnail = panel.list.thumbnails[document.video.path, finder.current.best_frame_us]
    assert thumbnail.pixelColor(5, 5).red() > 150
    assert not window.grab().isNull()  # this paints the lane and the list

    press("Ctrl+N", "Ctrl+N")
    written = [event for event in document.events if event.status is EventStatus.WRITTEN]
    assert [(event.span, event.text) for event in written] == [(span(0, 4), "Something red")]
    panel.field.clear()
    assert (lane.curve, finder.hits) == (None, ())


def test_the_shown_video_is_indexed_first_and_indexing_can_be_cancelled(
    window, siglip, press, wait
):
    finder = window.services.finder
    siglip.is_paused = True
    press("Ctrl+P")
    panel = window.workbench.find_panel
    panel.scope.setCurrentIndex(1)
    press(text="blue")
    press("Return")
    wait(lambda: siglip.jobs)
    assert "2 videos to go" in panel.status.text()
    window.services.navigation.step_video(1)
    wait(lambda: len(siglip.jobs) == 2)
    assert [(type(job), job.source.stem) for job in siglip.jobs] == [
        (IndexJob, "a_fine"),
        (IndexJob, "clip"),
    ]
    press("Ctrl+.")
    wait(lambda: "Not fully indexed: 2 videos" in panel.status.text())

    siglip.is_paused = False
    press("Ctrl+P", "Return")
    wait(lambda: len(finder.hits) == 2 and finder.current)
    first = finder.current
    press("Down")
    assert finder.current.video != first.video
    assert window.document.video.id == finder.current.video.id
    assert panel.field.hasFocus()
