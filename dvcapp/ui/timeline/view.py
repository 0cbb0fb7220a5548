"""The timeline: its lanes, the part of the video that they show, and the playhead."""

from collections.abc import Collection, Mapping, Sequence

import pyqtgraph as pg
from PySide6.QtCore import QLineF, QSize, Qt, Signal
from PySide6.QtWidgets import QApplication, QGraphicsLineItem, QHBoxLayout, QScrollBar, QWidget

from dvcapp.core.annotation.records import Event
from dvcapp.core.time import SECOND_US, Span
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
from dvcapp.ui.timeline.titled_rows import TitledRowsLane
from dvcapp.ui.timeline.traces import AlphaLane, AttentionLane
from dvcapp.ui.widgets import factory, theme

_NARROWEST_US = SECOND_US // 2
_LOWEST_PX = 190
_ROOMY_PX = 250  # in a taller timeline, the picture and sound lanes grow too


class Timeline(QWidget):
    seek_requested = Signal(object)  # microseconds
    scrubbed = Signal(object)

    def __init__(self, survey: MediaPreviews) -> None:
        super().__init__()
        self.setMinimumHeight(_LOWEST_PX)
        self.follows_playhead = True
        self.visible_span = Span(0, SECOND_US)
        self._survey = survey
        self._duration_us = SECOND_US
        self._wants_spectrogram = True
        self.graph = pg.GraphicsLayoutWidget()
        self.graph.setAccessibleName("Timeline")
        self.graph.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.graph.setAcceptDrops(False)
        self.ruler, self.filmstrip = RulerLane(), FilmstripLane(survey)
        self.waveform, self.spectrogram = WaveformLane(survey), SpectrogramLane(survey)
        self.boundary_scores, self.events, self.overview = (
            BoundaryScoreLane(),
            EventLane(survey),
            OverviewLane(),
        )
        self.annotators, self.alpha, self.attention = AnnotatorsLane(), AlphaLane(), AttentionLane()
        self.speech = SpeechLane()
        self._lanes: dict[Lane, tuple[str, int]] = {  # each with its name and its usual height
            self.ruler: ("", self.fontMetrics().height() + 1),
            self.filmstrip: ("Picture", 38),
            self.waveform: ("Sound", 24),
            self.spectrogram: ("Spectrum", 22),
            self.speech: ("Speech", 16),
            self.boundary_scores: ("Change", 16),
            self.events: ("Events", 0),
            self.annotators: ("", 0),
            self.alpha: ("", 0),
            self.attention: ("", 0),
            self.overview: ("Overview", 14),
        }
        self._labels: list[pg.GraphicsWidget] = []
        self._playheads = QGraphicsLineItem(), QGraphicsLineItem()
        self._scroll = factory.with_accessible_name(QScrollBar(), "Rows of events")
        self._lay_out()
        self._connect()
        self.restyle()

    def sizeHint(self) -> QSize:
        return QSize(800, 214)

    def restyle(self) -> None:
        self.graph.setBackground(theme.current.base)
        for label, (name, _) in zip(self._labels, self._lanes.values(), strict=True):
            if isinstance(label, _Name):
                label.setText(name, color=theme.current.muted, size="8pt")
        for playhead in self._playheads:
            playhead.setPen(pg.mkPen(theme.current.red, width=2))
        self._place_marks()

    def show_duration(self, duration_us: int) -> None:
        self.events.duration_us, self._duration_us = duration_us, duration_us or SECOND_US
        self.overview.set_time_range(0, self._duration_us)
        self.zoom_all()

    def refresh_event_rows(self) -> None:
        """Call this after `events.show_events`."""
        self.overview.show_rows(self.events.rows)
        self._fit_scroll()

    def show_annotators(
        self, people: Mapping[str, Sequence[Event]], marked: Collection[str]
    ) -> None:
        if people or self.annotators.rows:
            self.annotators.show_annotators(people, marked)
            self.update_lane_heights()

    def set_spectrogram_visible(self, wanted: bool) -> None:
        self._wants_spectrogram = wanted
        self.update_lane_heights()

    def move_playhead(self, time_us: int) -> None:
        """Move the playhead, and turn the page when it leaves the view or jumps elsewhere."""
        last_us, self.events.playhead_us = self.events.playhead_us, time_us
        # Someone who has panned away from a rolling playhead is left to look.
        watched = self.visible_span.contains(last_us) or not 0 <= time_us - last_us < SECOND_US // 2
        held = QApplication.mouseButtons()
        if (
            self.follows_playhead
            and watched
            and not self.visible_span.contains(time_us)
            and not held
        ):
            self._set_view(time_us - self.visible_span.length_us // 10, self.visible_span.length_us)
        else:
            self._place_playheads()

    def zoom(self, factor: float, around_us: int | None = None) -> None:
        """By default, zoom around the playhead if it is in view."""
        self._survey.pause_briefly()
        shown, playhead_us = self.visible_span, self.events.playhead_us
        if around_us is None:
            around_us = playhead_us if shown.contains(playhead_us) else shown.centres(1)[0]
        length_us = self._bounded(shown.length_us / factor)
        self._set_view(
            around_us - (around_us - shown.start_us) * length_us / shown.length_us, length_us
        )

    def zoom_to(self, span: Span) -> None:
        length_us = self._bounded(1.4 * span.length_us)
        self._set_view(span.centres(1)[0] - length_us / 2, length_us)

    def zoom_all(self) -> None:
        self._set_view(0, self._duration_us)

    def pan(self, share: float) -> None:
        self._survey.pause_briefly()
        self._set_view(
            self.visible_span.start_us + share * self.visible_span.length_us,
            self.visible_span.length_us,
        )

    def resizeEvent(self, _: object) -> None:
        self.update_lane_heights()

    def _lay_out(self) -> None:
        self.graph.ci.setContentsMargins(4, 2, 0, 3)
        self.graph.ci.layout.setVerticalSpacing(2)
        self.graph.ci.layout.setHorizontalSpacing(2)
        for row, (lane, (name, _)) in enumerate(self._lanes.items()):
            label = (
                lane.title_column
                if isinstance(lane, TitledRowsLane)
                else _Name(name, justify="left")
            )
            self._labels.append(label)
            for column, item in enumerate((label, lane)):
                self.graph.ci.layout.addItem(item, row, column)  # `addItem` lays out each time
            lane.setMinimumHeight(0)
        for playhead in self._playheads:
            playhead.setZValue(10)
            self.graph.scene().addItem(playhead)
        factory.set_tab_focus(self._scroll, *factory.VERTICAL_KEYS)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(5, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.graph)
        layout.addWidget(self._scroll)

    def _connect(self) -> None:
        for lane in self._lanes:
            lane.zoom_requested.connect(self.zoom)
            lane.pan_requested.connect(self.pan)
            lane.scrubbed.connect(self.scrubbed)
            lane.seek_requested.connect(
                self._look_at if lane is self.overview else self.seek_requested
            )
        for lane in (self.ruler, self.attention, self.overview):
            lane.geometryChanged.connect(self._place_marks)
        self.events.sigResized.connect(self._fit_scroll)
        self._scroll.valueChanged.connect(self.events.scroll_to)
        self._survey.audio_changed.connect(self.update_lane_heights)

    def update_lane_heights(self) -> None:
        extra = sum(
            lane.preferred_height for lane in self._lanes if isinstance(lane, TitledRowsLane)
        )
        spoken = self.speech.transcript is not None
        extra += self._lanes[self.speech][1] * spoken
        self.setMinimumHeight(_LOWEST_PX + extra)
        media, scale = self._survey.media, max(1, (self.height() - extra) / _ROOMY_PX)
        spectral = self._wants_spectrogram and (media is None or media.has_audio)
        optional: dict[Lane, bool] = {self.spectrogram: spectral, self.speech: spoken}
        for label, (lane, (_, height)) in zip(self._labels, self._lanes.items(), strict=True):
            if lane in (self.filmstrip, self.waveform, self.spectrogram):
                height = round(height * scale)
            if isinstance(lane, TitledRowsLane):
                height = lane.preferred_height
            if lane in optional:
                height *= optional[lane]
                label.setVisible(optional[lane])
            if lane is not self.events:
                label.setMaximumHeight(height)
            if lane is not self.events and (lane.minimumHeight(), lane.maximumHeight()) != (
                height,
                height,
            ):
                lane.setFixedHeight(height)

    def _fit_scroll(self) -> None:
        events = self.events
        events.scroll_to(events.first_row)
        first, hidden = events.first_row, len(events.rows) + 1 - events.visible_row_count
        self._scroll.setRange(0, hidden)
        self._scroll.setPageStep(events.visible_row_count)
        self._scroll.setValue(first)
        self._scroll.setEnabled(hidden > 0)

    def _look_at(self, time_us: int) -> None:
        self._set_view(time_us - self.visible_span.length_us / 2, self.visible_span.length_us)

    def _bounded(self, length_us: float) -> int:
        return round(min(max(length_us, _NARROWEST_US), self._duration_us))

    def _set_view(self, start_us: float, length_us: int) -> None:
        start_us = round(max(0, min(start_us, self._duration_us - length_us)))
        self.visible_span = Span(start_us, start_us + length_us)
        for lane in self._lanes:
            if lane is not self.overview:
                lane.set_time_range(self.visible_span.start_us, self.visible_span.end_us)
        self._place_marks()

    def _place_marks(self) -> None:
        self.overview.show_visible_range(self.visible_span.start_us, self.visible_span.end_us)
        self._place_playheads()

    def _place_playheads(self) -> None:
        reaches = (self.ruler, self.attention), (self.overview, self.overview)
        for playhead, (top, bottom) in zip(self._playheads, reaches, strict=True):
            view = top.viewport
            x = round(view.x(self.events.playhead_us))
            playhead.setVisible(0 <= x <= view.width + 1)
            x += top.x()
            playhead.setLine(QLineF(x, top.y() + 1, x, bottom.y() + bottom.height() - 1))


class _Name(pg.LabelItem):
    """A lane's name, which claims no height of its own."""

    def updateMin(self) -> None:
        width = self.itemRect().width()
        self.setMinimumSize(width, 0)
        hints = Qt.SizeHint.MinimumSize, Qt.SizeHint.PreferredSize
        self._sizeHint = {**dict.fromkeys(hints, (width, 0)), Qt.SizeHint.MaximumSize: (-1, -1)}
        self.updateGeometry()
