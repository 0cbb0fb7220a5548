"""Edits that concern several events: selections, shared boundaries, merging and redrafting."""

import pytest
from helpers import draft, span
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.neighbours import events_in_row, shared_boundaries
from dvcapp.core.annotation.records import Event, EventStatus
from dvcapp.core.jobs import Finished

pytestmark = pytest.mark.usefixtures("scripted_runner")


def statuses(window):
    return [event.status for event in window.document.events]


def spans(window):
    return [event.span for event in window.document.events]


def texts(window):
    return [event.text for event in window.document.events]


@pytest.fixture
def model_replies(qtbot):
    """Wait for the next job, give it these drafts, and return it."""

    def reply(window, *drafts):
        jobs = window.services.jobs
        qtbot.waitUntil(lambda: jobs.current is not None)
        task = jobs.current
        jobs.runner.replies += [*(draft(*each) for each in drafts), Finished()]
        qtbot.waitUntil(lambda: jobs.current is not task)
        return task.job

    return reply


def test_the_rest_or_a_selection_is_decided_in_one_undoable_step(window, press, qtbot, qapp):
    press("Del", "Shift+A")
    assert statuses(window) == ["rejected", "accepted", "accepted"]
    press("Ctrl+Z", "Ctrl+Z", "A", "Shift+Del")
    assert statuses(window) == ["accepted", "rejected", "rejected"]
    press("Ctrl+Z", "Ctrl+Z", "Shift+Down", "Shift+Down", "Shift+Up", "A")
    assert statuses(window) == ["accepted", "accepted", "draft"]
    press("Ctrl+Z", "Ctrl+A", "Esc")
    assert len(window.document.selected_events) == 1
    press("Ctrl+A", "M")
    assert (spans(window), statuses(window)) == ([span(0, 12)], ["draft"])
    press("Ctrl+Z")

    rows = window.workbench.events
    first, _, last = (rows.visualRect(rows.model().index(row)).center() for row in range(3))
    qtbot.mouseClick(rows.viewport(), Qt.MouseButton.LeftButton, pos=first)
    ctrl = Qt.KeyboardModifier.ControlModifier
    qtbot.mouseClick(rows.viewport(), Qt.MouseButton.LeftButton, ctrl, last)
    qtbot.mouseClick(rows.viewport(), Qt.MouseButton.RightButton, pos=first)
    qapp.sendEvent(
        rows.viewport(), QContextMenuEvent(QContextMenuEvent.Reason.Mouse, first, QPoint())
    )
    menu = qapp.activePopupWidget()
    next(action for action in menu.actions() if action.text() == "Reject").trigger()
    menu.close()
    assert statuses(window) == ["rejected", "draft", "rejected"]


def test_a_shared_boundary_moves_as_one_and_approves_nothing(window, press):
    press("Down", "Shift+Right", "I")
    assert spans(window) == [span(0, 5), span(5, 8), span(8, 12)]
    assert statuses(window) == ["draft"] * 3
    press("End", "O")
    assert "nothing would be left" in window.status.announcement.text()
    press("Ctrl+Z")
    assert spans(window) == [span(0, 4), span(4, 8), span(8, 12)]


def test_merge_and_shared_boundaries_stay_in_one_row(window_on, clip, press):
    drafts = (0, 2, "One."), (0, 4, "Long."), (2, 4, "Two."), (4, 6, "Three.")
    window = window_on(clip, *drafts)
    press("Down", "M")
    assert window.status.announcement.text().startswith("Not merged")
    press("Shift+Right", "O")
    assert texts(window) == ["Long.", "One.", "Two.", "Three."]
    assert spans(window)[2:] == [span(2, 4), span(4, 6)]


def test_events_of_other_tracks_are_no_neighbours():
    first = Event("1", span(0, 2), "", EventStatus.WRITTEN, None)
    camera = Event("2", span(2, 4), "", EventStatus.WRITTEN, None, track="camera")
    second = Event("3", span(2, 5), "", EventStatus.WRITTEN, None)
    assert events_in_row(first, [first, camera, second]) == [second]
    assert shared_boundaries(first, [first, camera]).after is None


def test_new_spans_get_new_words_that_stay_undecided(window, press, project, model_replies):
    window.action_collection["recaption"].setChecked(True)
    press("Shift+Right", "Shift+Right", "S", "Return", text="Mine")
    job = model_replies(window, (0, 2, "Red comes."), (2, 4, "Red goes."))
    assert job.spans == (span(0, 2), span(2, 4))
    assert window.workbench.editor.caption.toPlainText() == "Mine"
    press("Esc")
    assert texts(window)[:2] == ["Red comes.", "Red goes."]
    assert statuses(window) == ["draft"] * 4
    assert project.load_events(window.document.video.id, "me") == window.document.events
    press("A")
    assert (texts(window)[1], statuses(window)[1]) == ("Red goes.", "accepted")

    # After a nudge the words stay as they were read, and the new ones are only suggested.
    press("Shift+B", "Right", "I")
    model_replies(window, (4.04, 8, "Green stays."))
    assert window.document.selected.text == "All is green."
    assert window.workbench.editor.suggestions.texts == ["Green stays."]
    press("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert texts(window) == ["All is red.", "All is green.", "All is blue."]


def test_drafting_again_doubles_no_event_that_was_touched(window, press, model_replies):
    document = window.document
    press("A")
    replaced = edits.reword_without_accepting(document.selected, "All is lime.")
    document.edit_videos("Replace", [(document.video.id, replaced)])
    press("Ctrl+D")
    job = model_replies(window, (8, 12, "The sea."))
    assert job.decided_spans == (span(0, 4), span(4, 8))  # the model leaves these out
    model_replies(window, (4, 8, "A lawn."))
    assert texts(window) == ["All is red.", "All is lime.", "The sea."]
    assert window.workbench.editor.suggestions.texts == ["A lawn."]
