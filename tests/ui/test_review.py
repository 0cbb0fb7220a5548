"""Correcting drafts in the real window, by key and by mouse."""

import sqlite3
from contextlib import closing

import pytest
from helpers import add_run, draft, span
from PySide6.QtCore import QPointF, Qt

from dvcapp.ui.timeline.events import stack


@pytest.fixture
def saved(project):
    """Read the file through another connection."""
    return lambda: project.events(project.video("clip").id, "me")


def test_accept_reject_undo_and_redo(window, press, saved):
    press("A", "Del")
    assert [event.status for event in saved()] == ["accepted", "rejected", "draft"]
    assert window.document.selected.text == "All is blue."
    assert window.player.time_us == 8_000_000
    press("Ctrl+Z", "Ctrl+Z", "Ctrl+Y")
    assert [event.status for event in saved()] == ["accepted", "draft", "draft"]
    assert window.workbench.events.item(0, 0).text() == "✓ Accepted"


def test_letters_fire_no_commands_while_typing(window, press, saved):
    press("Return", "Backspace", text=" and no hint of <b>it.")
    press("Return")
    assert [(e.text, e.status) for e in saved()][:2] == [
        ("All is red and no hint of <b>it.", "edited"),
        ("All is green.", "draft"),
    ]
    assert not window.player.playing
    assert window.workbench.alpha.heatmap.stale
    press("Ctrl+Z")
    assert window.workbench.editor.caption.toPlainText() == "All is red."


@pytest.mark.parametrize("leave", ["select", "close"])
def test_typing_is_saved_to_its_own_event_on_leaving(window, press, saved, leave):
    press("Return", text=" Yes.")
    window.close() if leave == "close" else window.review.step_event(1)
    assert [event.text for event in saved()][:2] == ["All is red. Yes.", "All is green."]


def test_a_new_run_does_not_disturb_typing(window, press, project, saved):
    press("Return", text=" Half ")
    add_run(project, project.video("clip"), [draft(0, 12, "Colours change.")])
    window.jobs.drafted.emit(project.video("clip").id)
    press(text="typed.")
    press("Return")
    assert [(event.text, event.status) for event in saved()] == [
        ("All is red. Half typed.", "edited"),
        ("Colours change.", "draft"),
    ]


def test_a_failed_save_is_loud_and_keeps_the_text(window, press, project, saved, monkeypatch):
    monkeypatch.setattr("dvcapp.store.database._LOCK_WAIT_S", 0.01)
    window.document.project.close()  # it connects again with the shorter wait
    press("Return", text=" Kept.")
    with closing(sqlite3.connect(project.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        press("Return", "Down")
    assert "not saved: another program" in window.messages.messages[0]
    assert window.workbench.editor.caption.toPlainText() == "All is red. Kept."
    press("Down")
    assert saved()[0].text == "All is red. Kept."


def test_retime_and_add_by_key(window, press, saved):
    press("Right", "Right", "I", "Shift+Right", "O")
    assert saved()[0].span == span(0.08, 1.12)
    press("Shift+Right", "I")  # past the end, so refused
    assert saved()[0].span == span(0.08, 1.12)
    press("N", text="Still red.")
    press("Return")
    added = saved()[1]
    assert (added.span, added.text, added.status) == (span(2.08, 5.08), "Still red.", "written")
    assert window.workbench.alpha.heatmap is None


def test_retime_by_typing(window, press, saved):
    window.workbench.editor.end.setFocus()
    window.workbench.editor.end.selectAll()
    press(text="3")
    press("Return", "Down")
    assert saved()[0].span == span(0, 2.9)


def test_each_drag_on_the_timeline_is_one_edit(window, qtbot, press, saved):
    timeline = window.workbench.timeline

    def drag(row, start_s, end_s):
        first, middle, last = (
            timeline.mapFromScene(timeline.events.mapViewToScene(QPointF(seconds, (row + 0.5) / 3)))
            for seconds in (start_s, (start_s + end_s) / 2, end_s)
        )
        qtbot.mouseMove(timeline.viewport(), first)
        qtbot.mousePress(timeline.viewport(), Qt.MouseButton.LeftButton, pos=first)
        for point in (middle, last):
            qtbot.wait(30)  # pyqtgraph ignores moves that come too fast
            qtbot.mouseMove(timeline.viewport(), point)
        qtbot.mouseRelease(timeline.viewport(), Qt.MouseButton.LeftButton, pos=last)

    drag(0, 4, 3)
    drag(0, 6, 5)
    drag(2, 9, 11)
    times = [seconds for event in saved() for seconds in event.span.seconds]
    assert times == pytest.approx([0, 3, 3, 7, 8, 12, 9, 11], abs=0.03)
    press("Esc", "Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert [event.status for event in saved()] == ["draft"] * 3


def test_overlapping_events_get_rows_of_their_own():
    assert stack([span(0, 9), span(0, 4), span(4, 8), span(3, 8)]) == [2, 0, 0, 1]


def test_the_heatmap_shows_the_selected_drafts_alpha_in_both_places(window, press):
    press("Down")
    panel, screen = window.workbench.alpha, window.workbench.video
    assert [(word.text, word.alphas[1]) for word in panel.heatmap.words] == [
        ("All", 0.5),
        ("is", 0.51),
        ("green.", 0.52),
    ]

    def painted(widget, colour):
        image = widget.grab().toImage()
        points = ((x, y) for x in range(0, image.width(), 4) for y in range(0, image.height(), 4))
        return any(image.pixel(x, y) == colour.rgb() for x, y in points)

    highest = panel.heatmap.colour(0.52)
    assert (painted(panel, highest), painted(screen, highest)) == (True, True)
    press("H")
    assert (painted(panel, highest), painted(screen, highest)) == (True, False)
    assert (panel.heatmap.low, panel.heatmap.high) == (0.2, 0.52)
    press("Shift+H")
    assert (panel.heatmap.low, panel.heatmap.high) == (-1, 1)
