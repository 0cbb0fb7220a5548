"""The timeline widget, which stacks the lanes, sets their time range and draws the playhead."""

from collections.abc import Collection, Mapping, Sequence

import pyqtgraph as pg
from PySide6.QtCore import QLineF, QSize, Qt, Signal
from PySide6.QtWidgets import QApplication, QGraphicsLineItem, QHBoxLayout, QScrollBar, QWidget

from dvcapp.core.annotation.records import Event
from dvcapp.core.time import SECOND_US, Span
from dvcapp.ui.grounding.match_lane import MatchLane
from dvcapp.ui.timeline.annotators import AnnotatorsLane
from dvcapp.ui.timeline.audio import SpectrogramLane, WaveformLane
from dvcapp.ui.timeline.boundary_scores import BoundaryScoreLane
from dvcapp.ui.timeline.events import EventLane
from dvcapp.ui.timeline.filmstrip import FilmstripLane
from dvcapp.ui.timeline.lane import Lane
from dvcapp.ui.timeline.media_previews import MediaPreviews
from dvcapp.ui.timeline.overview import OverviewLane
from dvcapp.ui.timeline.ruler import RulerLane
from dvcapp.ui.timeline.speech import SpeechLane
from dvcapp.ui.timeline.titled_rows import SMALL_FONT_PT, TitledRowsLane
from dvcapp.ui.timeline.traces import AlphaLane, AttentionLane
from dvcapp.ui.timeline.track_titles import TrackTitles
from dvcapp.ui.widgets import factory, theme

_MIN_VISIBLE_US = SECOND_US // 2
_MAX_PLAYBACK_STEP_US = SECOND_US // 2  # a longer move of the playhead is a jump
_ZOOM_TO_FACTOR = 1.4  # zooming to a span shows this many times its length
_PLAYHEAD_Z = 10

_PREFERRED_SIZE = QSize(800, 214)
_MIN_HEIGHT_PX = 190  # without the speech lane and the lanes with titled rows
_LANE_GAP_PX = 2
_TOP_MARGIN_PX = 2
_BOTTOM_MARGIN_PX = 3
# The filmstrip and the audio lanes have these heights at least, and grow in these proportions.
_FILMSTRIP_PX = 26
_WAVEFORM_PX = 30
_SPECTROGRAM_PX = 16
_MAX_FILMSTRIP_PX = 110  # any taller, and the thumbnails would be blurred
_MAX_EVENTS_SHARE = 0.55  # of the height that can be shared out; further rows scroll
_NOTICE_PX = 16  # the waveform's lane, in a video without audio
_SPEECH_PX = 16
_BOUNDARY_SCORES_PX = 16
_OVERVIEW_PX = 14


class Timeline(QWidget):
    """Stacks the lanes in a grid, with their titles on the left.

    All lanes show `visible_span`, except the overview, which shows the whole video. The event lane
    gets the height that its rows need, and the filmstrip and the audio lanes share the rest.
    """

    seek_requested = Signal(object)  # microseconds
    scrubbed = Signal(object)  # microseconds
    menu_requested = Signal(object)  # a QPoint on the screen

    def __init__(self, previews: MediaPreviews) -> None:
        super().__init__()
        self.setMinimumHeight(_MIN_HEIGHT_PX)
        self.follows_playhead = True
        self.visible_span = Span(0, SECOND_US)
        self._previews = previews
        self._duration_us = SECOND_US
        self._is_spectrogram_wanted = True
        self._are_scores_wanted = True
        self.graph = pg.GraphicsLayoutWidget()
        self.graph.setAccessibleName("Timeline")
        self.graph.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.graph.setAcceptDrops(False)
        self.ruler = RulerLane()
        self.filmstrip = FilmstripLane(previews)
        self.waveform = WaveformLane(previews)
        self.spectrogram = SpectrogramLane(previews)
        self.speech = SpeechLane()
        self.boundary_scores = BoundaryScoreLane()
        self.match = MatchLane()
        self.events = EventLane(previews)
        self._track_titles = TrackTitles(self.events)
        self.annotators = AnnotatorsLane()
        self.alpha = AlphaLane()
        self.attention = AttentionLane()
        self.overview = OverviewLane()
        # Every lane from top to bottom, with the item that stands to its left.
        self._titles: dict[Lane, pg.GraphicsWidget] = {
            self.ruler: _LaneTitle(""),
            self.filmstrip: _LaneTitle("Video"),
            self.waveform: _LaneTitle("Waveform"),
            self.spectrogram: _LaneTitle("Spectrogram"),
            self.speech: _LaneTitle("Speech"),
            self.boundary_scores: _LaneTitle("Boundary score"),
            self.match: _LaneTitle("Match"),
            self.events: self._track_titles,
            self.annotators: self.annotators.title_column,
            self.alpha: self.alpha.title_column,
            self.attention: self.attention.title_column,
            self.overview: _LaneTitle("Overview"),
        }
        self._lanes = list(self._titles)
        self._ruler_px = self.fontMetrics().height() + 1
        self._events_preferred_px = 0
        self._playhead = QGraphicsLineItem()
        self._overview_playhead = QGraphicsLineItem()
        self._scroll_bar = factory.with_accessible_name(QScrollBar(), "Rows of events")
        self._build_layout()
        self._connect_signals()
        self.restyle()

    def sizeHint(self) -> QSize:
        return _PREFERRED_SIZE

    def resizeEvent(self, _: object) -> None:
        self.update_lane_heights()

    def restyle(self) -> None:
        """Apply the current theme."""
        self.graph.setBackground(theme.current.base)
        for title in self._titles.values():
            if isinstance(title, _LaneTitle):
                title.restyle()
        for playhead in (self._playhead, self._overview_playhead):
            playhead.setPen(pg.mkPen(theme.current.red, width=2))
        self._update_markers()

    def show_duration(self, duration_us: int) -> None:
        """Set the video's duration, which is 0 if there is no video, and show all of it."""
        self.events.duration_us = duration_us
        self._duration_us = duration_us if duration_us else SECOND_US
        self.overview.set_time_range(0, self._duration_us)
        self.zoom_all()

    def refresh_event_rows(self) -> None:
        """Update the heights, the overview and the scroll bar after `events.show_events`."""
        if self.events.preferred_height != self._events_preferred_px:
            self._events_preferred_px = self.events.preferred_height
            self.update_lane_heights()
        self.overview.show_rows(self.events.overview_rows)
        self._track_titles.fit_titles()
        self._update_scroll_bar()

    def show_annotators(
        self, events_by_annotator: Mapping[str, Sequence[Event]], highlighted_ids: Collection[str]
    ) -> None:
        if events_by_annotator or self.annotators.rows:
            self.annotators.show_annotators(events_by_annotator, highlighted_ids)
            self.update_lane_heights()

    def set_spectrogram_visible(self, visible: bool) -> None:
        """Show or hide the spectrogram. For a video without audio, it stays hidden."""
        self._is_spectrogram_wanted = visible
        self.update_lane_heights()

    def set_boundary_scores_visible(self, visible: bool) -> None:
        self._are_scores_wanted = visible
        self.update_lane_heights()

    def move_playhead(self, time_us: int) -> None:
        """Move the playhead, and scroll to it when it runs out of view or jumps elsewhere."""
        previous_us = self.events.playhead_us
        self.events.playhead_us = time_us
        if self._should_follow(previous_us, time_us):
            length_us = self.visible_span.length_us
            self._set_visible_range(time_us - length_us // 10, length_us)
        else:
            self._update_playheads()

    def zoom(self, factor: float, anchor_us: int | None = None) -> None:
        """Zoom in by `factor`, keeping the time `anchor_us` in place.

        The default anchor is the playhead or, if that is out of view, the centre of the view.
        """
        self._previews.pause_briefly()
        visible = self.visible_span
        if anchor_us is None:
            playhead_us = self.events.playhead_us
            anchor_us = playhead_us if visible.contains(playhead_us) else _centre_us(visible)
        length_us = self._clamp_length(visible.length_us / factor)
        before_anchor_us = (anchor_us - visible.start_us) * length_us / visible.length_us
        self._set_visible_range(anchor_us - before_anchor_us, length_us)

    def zoom_to(self, span: Span) -> None:
        """Show a span, with a margin on each side."""
        length_us = self._clamp_length(_ZOOM_TO_FACTOR * span.length_us)
        self._set_visible_range(_centre_us(span) - length_us / 2, length_us)

    def zoom_all(self) -> None:
        self._set_visible_range(0, self._duration_us)

    def pan(self, fraction: float) -> None:
        """Scroll by a fraction of the visible range, which is negative to go back in time."""
        self._previews.pause_briefly()
        visible = self.visible_span
        self._set_visible_range(visible.start_us + fraction * visible.length_us, visible.length_us)

    def update_lane_heights(self) -> None:
        """Share out the height. Call this after a lane has gained or lost rows or a transcript."""
        media = self._previews.media
        has_audio = media is None or media.has_audio
        optional_heights: dict[Lane, int] = {
            self.speech: _SPEECH_PX if self.speech.transcript is not None else 0,
            self.match: self.match.preferred_height,
            **{
                lane: lane.preferred_height
                for lane in self._lanes
                if isinstance(lane, TitledRowsLane)
            },
        }
        self.setMinimumHeight(_MIN_HEIGHT_PX + sum(optional_heights.values()))
        heights = {
            self.ruler: self._ruler_px,
            self.waveform: 0 if has_audio else _NOTICE_PX,
            self.spectrogram: 0,
            self.boundary_scores: _BOUNDARY_SCORES_PX if self._are_scores_wanted else 0,
            self.overview: _OVERVIEW_PX,
            **optional_heights,
        }
        growing: dict[Lane, int] = {self.filmstrip: _FILMSTRIP_PX}
        if has_audio:
            growing[self.waveform] = _WAVEFORM_PX
        if has_audio and self._is_spectrogram_wanted:
            growing[self.spectrogram] = _SPECTROGRAM_PX

        gaps_px = _TOP_MARGIN_PX + _BOTTOM_MARGIN_PX + (len(self._lanes) - 1) * _LANE_GAP_PX
        free_px = self.height() - gaps_px - sum(heights.values())
        events_px = min(self.events.preferred_height, _MAX_EVENTS_SHARE * free_px)
        scale = max(1, (free_px - events_px) / sum(growing.values()))
        heights |= {lane: int(height * scale) for lane, height in growing.items()}
        heights[self.filmstrip] = min(heights[self.filmstrip], _MAX_FILMSTRIP_PX)
        for lane in (self.spectrogram, self.speech, self.boundary_scores, self.match):
            self._titles[lane].setVisible(heights[lane] > 0)
        for lane, height in heights.items():
            self._titles[lane].setMaximumHeight(height)
            # Setting a height lays the grid out again, even if the height is the same.
            if lane.minimumHeight() != height or lane.maximumHeight() != height:
                lane.setFixedHeight(height)

    def _build_layout(self) -> None:
        self.graph.ci.setContentsMargins(6, _TOP_MARGIN_PX, 0, _BOTTOM_MARGIN_PX)
        # The grid is filled directly, since pyqtgraph's own `addItem` lays it out on every call.
        grid = self.graph.ci.layout
        grid.setVerticalSpacing(_LANE_GAP_PX)
        grid.setHorizontalSpacing(5)
        for row, (lane, title) in enumerate(self._titles.items()):
            grid.addItem(title, row, 0)
            grid.addItem(lane, row, 1)
            lane.setMinimumHeight(0)
        for playhead in (self._playhead, self._overview_playhead):
            playhead.setZValue(_PLAYHEAD_Z)
            self.graph.scene().addItem(playhead)
        factory.set_tab_focus(self._scroll_bar, *factory.VERTICAL_KEYS)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(5, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.graph)
        layout.addWidget(self._scroll_bar)

    def _connect_signals(self) -> None:
        for lane in self._lanes:
            lane.zoom_requested.connect(self.zoom)
            lane.pan_requested.connect(self.pan)
            lane.scrubbed.connect(self.scrubbed)
            lane.menu_requested.connect(self.menu_requested)
            if lane is self.overview:
                lane.seek_requested.connect(self._centre_on)
            else:
                lane.seek_requested.connect(self.seek_requested)
        for lane in (self.ruler, self.attention, self.overview):  # where the playheads end
            lane.geometryChanged.connect(self._update_markers)
        self.events.sigResized.connect(lambda: self.events.scroll_to_selected())
        self.events.sigResized.connect(self._update_scroll_bar)
        self._scroll_bar.valueChanged.connect(self.events.scroll_to)
        self._scroll_bar.valueChanged.connect(lambda: self._track_titles.update())
        self._previews.audio_changed.connect(self.update_lane_heights)

    def _should_follow(self, previous_us: int, time_us: int) -> bool:
        if not self.follows_playhead or self.visible_span.contains(time_us):
            return False
        if QApplication.mouseButtons():  # the view must not move under a drag
            return False
        # A user who has panned away during playback is not pulled back, unless the playhead jumps.
        has_jumped = not 0 <= time_us - previous_us < _MAX_PLAYBACK_STEP_US
        return has_jumped or self.visible_span.contains(previous_us)

    def _update_scroll_bar(self) -> None:
        lane = self.events
        lane.scroll_to(lane.first_row)  # this clamps the position to the rows that exist
        first_row = lane.first_row  # read first, since a new range may scroll the lane
        self._scroll_bar.setRange(0, lane.hidden_row_count)
        self._scroll_bar.setPageStep(lane.visible_row_count)
        self._scroll_bar.setValue(first_row)
        self._scroll_bar.setEnabled(lane.hidden_row_count > 0)

    def _centre_on(self, time_us: int) -> None:
        length_us = self.visible_span.length_us
        self._set_visible_range(time_us - length_us / 2, length_us)

    def _clamp_length(self, length_us: float) -> int:
        return round(min(max(length_us, _MIN_VISIBLE_US), self._duration_us))

    def _set_visible_range(self, start_us: float, length_us: int) -> None:
        start_us = round(max(0, min(start_us, self._duration_us - length_us)))
        self.visible_span = Span(start_us, start_us + length_us)
        for lane in self._lanes:
            if lane is not self.overview:
                lane.set_time_range(self.visible_span.start_us, self.visible_span.end_us)
        self._update_markers()

    def _update_markers(self) -> None:
        self.overview.show_visible_range(self.visible_span.start_us, self.visible_span.end_us)
        self._update_playheads()

    def _update_playheads(self) -> None:
        time_us = self.events.playhead_us
        _place_line(self._playhead, time_us, top=self.ruler, bottom=self.attention)
        _place_line(self._overview_playhead, time_us, top=self.overview, bottom=self.overview)


class _LaneTitle(pg.LabelItem):
    """The title beside a lane. It claims no height of its own, so a lane can shrink to nothing."""

    def __init__(self, text: str) -> None:
        super().__init__(text, justify="left")
        self.item.document().setDocumentMargin(1)  # so that the text fits the thinnest lane

    def restyle(self) -> None:
        self.setText(self.text, color=theme.current.muted, size=f"{SMALL_FONT_PT}pt")

    def updateMin(self) -> None:
        """Override pyqtgraph's size hints, which would include the height of the text."""
        width = self.itemRect().width()
        self.setMinimumSize(width, 0)
        self._sizeHint = {
            Qt.SizeHint.MinimumSize: (width, 0),
            Qt.SizeHint.PreferredSize: (width, 0),
            Qt.SizeHint.MaximumSize: (-1, -1),
        }
        self.updateGeometry()


def _centre_us(span: Span) -> int:
    return span.centres(1)[0]


def _place_line(line: QGraphicsLineItem, time_us: int, top: Lane, bottom: Lane) -> None:
    """Stretch a vertical line at a time, from the lane `top` down to the lane `bottom`."""
    viewport = top.viewport
    lane_x = round(viewport.x(time_us))
    line.setVisible(0 <= lane_x <= viewport.width + 1)
    x = top.x() + lane_x
    line.setLine(QLineF(x, top.y() + 1, x, bottom.y() + bottom.height() - 1))
