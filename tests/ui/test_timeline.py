"""The timeline, by mouse and by key."""

import pytest
from helpers import pixels, span
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent

from dvcapp.ui.widgets import theme

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def point(timeline, lane, seconds, y=5):
    return timeline.graph.mapFromScene(lane.mapToScene(QPointF(lane.viewport.x(seconds * 1e6), y)))


@pytest.fixture
def drag(qtbot):
    def move(window, lane, start_s, end_s, row=0, modifier=PLAIN):
        timeline = window.workbench.timeline
        port, y = timeline.graph.viewport(), 5 + row * timeline.events.row_height
        first, middle, last = (
            point(timeline, lane, s, y) for s in (start_s, (start_s + end_s) / 2, end_s)
        )
        qtbot.mouseMove(port, first)
        qtbot.mousePress(port, LEFT, modifier, first)
        for each in (middle, last):
            qtbot.wait(30)  # pyqtgraph ignores moves that come too fast
            qtbot.mouseMove(port, each)
        qtbot.mouseRelease(port, LEFT, modifier, last)

    return move


def spans(window):
    return [event.span for event in window.document.events]


def test_each_drag_is_one_edit_and_lands_on_frames(window, drag, press):
    lane = window.workbench.timeline.events
    drag(window, lane, 4, 3)
    drag(window, lane, 6, 5.4)
    drag(window, lane, 9, 11, row=len(lane.rows))
    assert spans(window) == [span(0, 3), span(3.4, 7.4), span(8, 12), span(9, 11)]
    press("Esc", "Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert [event.status for event in window.document.events] == ["draft"] * 3


def test_a_boundary_snaps_to_a_cut_or_a_neighbour_unless_shift_is_held(
    window_on, clip, drag, qtbot
):
    window = window_on(clip, (0, 2, "One."), (5.01, 6, "Two."))
    qtbot.waitUntil(lambda: window.services.previews.cuts_us == [4_000_000, 8_000_000])
    lane = window.workbench.timeline.events
    drag(window, lane, 2, 3.92)
    assert spans(window)[0] == span(0, 4)
    drag(window, lane, 4, 4.96)
    assert spans(window)[0] == span(0, 5.01)
    drag(window, lane, 6, 7.92, modifier=Qt.KeyboardModifier.ShiftModifier)
    assert spans(window)[1] == span(5.01, 7.92)


def test_scrubbing_ends_on_the_exact_frame(window_on, awkward, drag, sees):
    window = window_on(awkward / "h264_long_gop.mp4")
    drag(window, window.workbench.timeline.filmstrip, 2, 18.02)
    assert window.player.time_us == pytest.approx(18.02e6, abs=30_000)
    sees(window, window.player.time_us // 40_000)


def test_zoom_pan_overview_and_following(window, press, qtbot, qapp):
    timeline = window.workbench.timeline
    port = timeline.graph.viewport()

    def wheel(seconds, modifier):
        at = QPointF(point(timeline, timeline.waveform, seconds))
        turn = QPoint(), QPoint(0, 480), Qt.MouseButton.NoButton, modifier
        qapp.sendEvent(port, QWheelEvent(at, port.mapToGlobal(at), *turn, Qt.NoScrollPhase, False))

    wheel(6, PLAIN)
    zoomed = timeline.visible_span
    assert zoomed.length_us == pytest.approx(12e6 / 1.3**4, rel=0.01)
    assert zoomed.centres(1)[0] == pytest.approx(6e6, abs=30_000)
    wheel(6, Qt.KeyboardModifier.ShiftModifier)
    assert timeline.visible_span.start_us == pytest.approx(
        zoomed.start_us - 0.4 * zoomed.length_us, abs=2
    )
    qtbot.mouseClick(port, LEFT, pos=point(timeline, timeline.overview, 11.5))
    assert (timeline.visible_span.end_us, window.player.time_us) == (12e6, 0)
    press("Down")
    assert timeline.visible_span.contains(4_000_000)
    press("Z")
    assert timeline.visible_span == span(3.2, 8.8)
    press("Shift+Z")
    assert timeline.visible_span == span(0, 12)


def test_each_of_fourteen_overlapping_events_comes_into_view(window_on, clip, press, qtbot):
    window = window_on(clip, *((n / 4, 12 - n / 4, f"Event {n}.") for n in range(14)))
    timeline, lane = window.workbench.timeline, window.workbench.timeline.events
    assert len(lane.rows) == 14 > lane.visible_row_count
    for n in range(14):
        assert window.document.selected.text == f"Event {n}."
        assert lane.first_row <= 13 - n < lane.first_row + lane.visible_row_count
        press("Down")
    at = point(timeline, lane, 6, 5 + lane.row_height)
    qtbot.mouseClick(timeline.graph.viewport(), LEFT, pos=at)
    assert window.document.selected.text == "Event 12."


def test_clicks_are_drawn_at_their_times(window_on, awkward, qtbot):
    window = window_on(awkward / "audio_starts_late.mp4")
    timeline, survey = window.workbench.timeline, window.services.previews
    qtbot.waitUntil(lambda: survey.decoded_audio_s == 6 and survey.scanned_us == 6e6)
    assert len(survey.thumbnails) >= 12
    shot = pixels(timeline.graph.viewport().grab().toImage())
    base = theme.current.base.getRgb()[2::-1]
    for lane, y in ((timeline.waveform, 5), (timeline.spectrogram, 8)):
        for seconds, loud in ((2.206, True), (2.9, False), (5.006, True)):
            at = point(timeline, lane, seconds, y)
            assert (shot[at.y(), at.x() - 1 : at.x() + 2, :3] != base).any() == loud
