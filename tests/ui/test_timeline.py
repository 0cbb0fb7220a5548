"""The timeline, operated by mouse and by keyboard."""

from types import SimpleNamespace

import pytest
from helpers import pixels, span
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent

from dvcapp.ui.widgets import theme

LEFT = Qt.MouseButton.LeftButton
NO_MODIFIER = Qt.KeyboardModifier.NoModifier
SHIFT = Qt.KeyboardModifier.ShiftModifier


def point_at(timeline, lane, seconds, y=5):
    """Return where a time in a lane is, in the coordinates of the timeline's viewport."""
    in_lane = QPointF(lane.viewport.x(seconds * 1e6), y)
    return timeline.graph.mapFromScene(lane.mapToScene(in_lane))


def event_spans(window):
    return [event.span for event in window.document.events]


@pytest.fixture
def drag(qtbot):
    """Drag with the left button from one time in a lane to another."""

    def drag_between(window, lane, start_s, end_s, row=0, modifier=NO_MODIFIER):
        timeline = window.workbench.timeline
        viewport = timeline.graph.viewport()
        y = 5 + row * timeline.events.row_height
        start = point_at(timeline, lane, start_s, y)
        middle = point_at(timeline, lane, (start_s + end_s) / 2, y)
        end = point_at(timeline, lane, end_s, y)
        qtbot.mouseMove(viewport, start)
        qtbot.mousePress(viewport, LEFT, modifier, start)
        for point in (middle, end):
            qtbot.wait(30)  # pyqtgraph ignores moves that come too fast
            qtbot.mouseMove(viewport, point)
        qtbot.mouseRelease(viewport, LEFT, modifier, end)

    return drag_between


def test_each_drag_is_one_edit_and_lands_on_frames(window, drag, press):
    lane = window.workbench.timeline.events
    press("Shift+B")  # one event at a time
    drag(window, lane, 4, 3)
    drag(window, lane, 6, 5.4)
    drag(window, lane, 9, 11, row=len(lane.rows))
    assert event_spans(window) == [span(0, 3), span(3.4, 7.4), span(8, 12), span(9, 11)]
    press("Esc", "Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert [event.status for event in window.document.events] == ["draft"] * 3


def test_a_shared_boundary_is_dragged_as_one_unless_ctrl_is_held(window, drag):
    lane = window.workbench.timeline.events
    drag(window, lane, 4, 3)
    assert event_spans(window) == [span(0, 3), span(3, 8), span(8, 12)]
    drag(window, lane, 3, 2, modifier=Qt.KeyboardModifier.ControlModifier)
    assert event_spans(window) == [span(0, 2), span(3, 8), span(8, 12)]


def test_a_boundary_snaps_to_a_cut_or_a_neighbour_unless_shift_is_held(
    window_on, clip, drag, qtbot
):
    window = window_on(clip, (0, 2, "One."), (5.01, 6, "Two."))
    qtbot.waitUntil(lambda: window.services.previews.cuts_us == [4_000_000, 8_000_000])
    lane = window.workbench.timeline.events
    drag(window, lane, 2, 3.92)
    assert event_spans(window)[0] == span(0, 4)
    drag(window, lane, 4, 4.96)
    assert event_spans(window)[0] == span(0, 5.01)
    drag(window, lane, 6, 7.92, modifier=SHIFT)
    assert event_spans(window)[1] == span(5.01, 7.92)


def test_scrubbing_ends_on_the_exact_frame(window_on, awkward, drag, sees):
    window = window_on(awkward / "h264_long_gop.mp4")
    drag(window, window.workbench.timeline.filmstrip, 2, 18.02)
    assert window.player.time_us == pytest.approx(18.02e6, abs=30_000)
    sees(window, window.player.time_us // 40_000)


def test_zoom_pan_overview_and_following(window, press, qtbot, qapp):
    timeline = window.workbench.timeline
    viewport = timeline.graph.viewport()

    def turn_wheel_four_notches(seconds, modifier):
        position = QPointF(point_at(timeline, timeline.waveform, seconds))
        pixel_delta = QPoint()
        angle_delta = QPoint(0, 4 * 120)
        is_inverted = False
        event = QWheelEvent(
            position,
            viewport.mapToGlobal(position),
            pixel_delta,
            angle_delta,
            Qt.MouseButton.NoButton,
            modifier,
            Qt.ScrollPhase.NoScrollPhase,
            is_inverted,
        )
        qapp.sendEvent(viewport, event)

    turn_wheel_four_notches(6, NO_MODIFIER)
    zoomed = timeline.visible_span
    assert zoomed.length_us == pytest.approx(12e6 / 1.3**4, rel=0.01)
    assert zoomed.centres(1)[0] == pytest.approx(6e6, abs=30_000)
    turn_wheel_four_notches(6, SHIFT)
    panned_start_us = zoomed.start_us - 0.4 * zoomed.length_us
    assert timeline.visible_span.start_us == pytest.approx(panned_start_us, abs=2)
    qtbot.mouseClick(viewport, LEFT, pos=point_at(timeline, timeline.overview, 11.5))
    assert timeline.visible_span.end_us == 12e6
    assert window.player.time_us == 0
    press("Down")
    assert timeline.visible_span.contains(4_000_000)
    press("Z")
    assert timeline.visible_span == span(3.2, 8.8)
    press("Shift+Z")
    assert timeline.visible_span == span(0, 12)


def test_each_of_fourteen_overlapping_events_comes_into_view(window_on, clip, press, qtbot):
    drafts = [(number / 4, 12 - number / 4, f"Event {number}.") for number in range(14)]
    window = window_on(clip, *drafts)
    timeline = window.workbench.timeline
    lane = timeline.events
    assert len(lane.rows) == 14 > lane.visible_row_count
    for number in range(14):
        assert window.document.selected.text == f"Event {number}."
        assert lane.first_row <= 13 - number < lane.first_row + lane.visible_row_count
        press("Down")
    in_second_row = point_at(timeline, lane, 6, y=5 + lane.row_height)
    qtbot.mouseClick(timeline.graph.viewport(), LEFT, pos=in_second_row)
    assert window.document.selected.text == "Event 12."


def test_clicks_are_drawn_at_their_times(window_on, awkward, qtbot):
    window = window_on(awkward / "audio_starts_late.mp4")
    timeline = window.workbench.timeline
    previews = window.services.previews
    qtbot.waitUntil(lambda: previews.decoded_audio_s == 6 and previews.scanned_us == 6e6)
    assert len(previews.thumbnails) >= 12
    screenshot = pixels(timeline.graph.viewport().grab().toImage())
    background_bgr = theme.current.base.getRgb()[2::-1]
    for lane, y in ((timeline.waveform, 5), (timeline.spectrogram, 8)):
        for seconds, is_loud in ((2.206, True), (2.9, False), (5.006, True)):
            point = point_at(timeline, lane, seconds, y)
            nearby = screenshot[point.y(), point.x() - 1 : point.x() + 2, :3]
            assert (nearby != background_bgr).any() == is_loud


def test_other_annotators_share_the_rows_and_a_highlighted_event_keeps_its_row(window_on, clip):
    drafts = [(number / 4, 12 - number / 4, f"Event {number}.") for number in range(6)]
    window = window_on(clip, *drafts)
    timeline = window.workbench.timeline
    lane = timeline.annotators
    events = window.document.events
    longest = events[0]  # it would otherwise get the lowest row

    timeline.show_annotators({"ann": events, "bob": events[:2], "cy": []}, {longest.id})

    assert lane.titles == ["+2 ann", "", "", "", "bob", "", "cy"]
    assert not timeline.grab().isNull()

    def tooltip_of_row(row):
        position = QPointF(lane.viewport.x(6e6), (row + 0.5) * lane.row_px)
        lane.hoverEvent(SimpleNamespace(isExit=lambda: False, pos=lambda: position))
        return lane.toolTip()

    assert longest.text in tooltip_of_row(0)
    assert tooltip_of_row(6) == ""
