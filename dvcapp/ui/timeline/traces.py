"""The lanes that plot a model's α, and the attention of one word, over the video's time."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QBrush, QPainter

from dvcapp.core.time import Span
from dvcapp.core.traces.attention import KEY_FRAME_SOURCE
from dvcapp.core.traces.heatmaps import ColourScale
from dvcapp.core.traces.time_series import SOURCE_LABELS, TimeSeries
from dvcapp.ui.timeline.lane import LaneViewport
from dvcapp.ui.timeline.titled_rows import TitledRowsLane, small_font
from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.factory import plain_tooltip
from dvcapp.ui.widgets.heatmap import alpha_colour, paint_colour_bar

_ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_KEY_FRAME_BAR_PX = 5  # a key frame is an instant, so its bar has a fixed width
_LEGEND_MARGIN_PX = 2
_COLOUR_BAR_PX = 70
_COLOUR_BAR_GAP_PX = 4
_MIN_PEAK = 1e-12  # avoids a division by zero
_DERIVED_NOTE = "Derived α is word α weighted by attention."
_STALE_NOTE = "Hatched parts are stale."
_UNSEEN_NOTE = "The model did not see the hatched parts."


class AlphaSeries(NamedTuple):
    """One event's α over time in one layer, and whether the event was edited after its trace."""

    series: TimeSeries
    is_stale: bool


class _RowKey(NamedTuple):
    is_derived: bool
    layer: str


class AlphaLane(TitledRowsLane):
    """Shows α as colours, with a row for each layer and a legend below.

    Where events overlap, the later ones in the list are drawn on top.
    """

    row_px = 13

    def __init__(self) -> None:
        super().__init__()
        self.rows: dict[_RowKey, list[AlphaSeries]] = {}
        self.scale = ColourScale(low=-1, high=1, name="")
        self.legend = ""

    def show_series(self, entries: Sequence[AlphaSeries], scale: ColourScale, legend: str) -> None:
        rows: dict[_RowKey, list[AlphaSeries]] = {}
        for entry in entries:
            key = _RowKey(entry.series.is_derived, entry.series.name)
            rows.setdefault(key, []).append(entry)
        self.rows = {key: rows[key] for key in sorted(rows)}
        self.scale = scale
        sentences = [legend]
        if any(key.is_derived for key in rows):
            sentences.append(_DERIVED_NOTE)
        if any(entry.is_stale for entry in entries):
            sentences.append(_STALE_NOTE)
        self.legend = " ".join(sentences)
        titles = [f"{'Derived α' if key.is_derived else 'α'} {key.layer}" for key in self.rows]
        if legend:
            titles.append("")  # the legend's own row
        self.show_titles(titles)

    def draw(self, painter: QPainter, viewport: LaneViewport) -> None:
        for number, row in enumerate(self.rows.values()):
            top = number * self.row_px
            for series, is_stale in row:
                for rect, alpha in _visible_bars(series, viewport, top, height=self.row_px - 1):
                    painter.fillRect(rect, alpha_colour(self.scale, alpha))
                    if is_stale:
                        painter.fillRect(rect, _hatching())
        self._draw_legend(painter, viewport)

    def hoverEvent(self, event: Any) -> None:
        number = self.hovered_row(event, len(self.rows))
        tooltip = ""
        if number is not None:
            time_us = self.time_at(event.pos())
            # The last match is the one that is drawn on top.
            for series, _ in list(self.rows.values())[number]:
                quantity = "derived α" if series.is_derived else "α"
                for span, alpha in _values_at(series, time_us):
                    tooltip = plain_tooltip(f"{series.name}, {span}: {quantity} = {alpha:.4f}")
        self.setToolTip(tooltip)

    def _draw_legend(self, painter: QPainter, viewport: LaneViewport) -> None:
        painter.setFont(small_font())
        painter.setPen(theme.current.muted)
        line = QRectF(_LEGEND_MARGIN_PX, len(self.rows) * self.row_px, viewport.width, self.row_px)
        if not self.rows:
            painter.drawText(line, _ALIGN_LEFT, self.legend)
            return
        scale = self.scale
        low_rect = painter.drawText(line, _ALIGN_LEFT, f"α, {scale.name}: {scale.low:.2f}")
        bar = QRectF(low_rect.right() + _COLOUR_BAR_GAP_PX, line.y(), _COLOUR_BAR_PX, self.row_px)
        paint_colour_bar(painter, bar, scale)
        line.setLeft(bar.right() + _COLOUR_BAR_GAP_PX)
        painter.drawText(line, _ALIGN_LEFT, f"{scale.high:.2f}    {self.legend}")


class AttentionLane(TitledRowsLane):
    """Shows one word's attention weights as bars, with a row for each input and a legend below.

    Each row is scaled to its own peak. Its title gives that input's total weight.
    """

    row_px = 18

    def __init__(self) -> None:
        super().__init__()
        self.series: Sequence[TimeSeries] = ()
        self.unseen: list[list[Span]] = []  # for each row, the parts of the event without features
        self.legend = ""

    def show_series(self, all_series: Sequence[TimeSeries], event_span: Span, legend: str) -> None:
        self.series = all_series
        self.unseen = [series.uncovered_spans(event_span) for series in all_series]
        self.legend = f"{legend} {_UNSEEN_NOTE}" if any(self.unseen) else legend
        titles = [
            f"{SOURCE_LABELS[series.name].capitalize()} {series.values.sum():.1%}"
            for series in all_series
        ]
        if legend:
            titles.append("Attention")
        self.show_titles(titles)

    def draw(self, painter: QPainter, viewport: LaneViewport) -> None:
        height = self.row_px - 2
        for number, (series, unseen) in enumerate(zip(self.series, self.unseen, strict=True)):
            top = number * self.row_px
            for span in unseen:
                left, right = viewport.clipped_x_range(span)
                painter.fillRect(QRectF(left, top, right - left, height), _hatching())
            peak = max(float(series.values.max()), _MIN_PEAK)
            for rect, weight in _visible_bars(series, viewport, top, height):
                empty_height = height * (1 - weight / peak)
                painter.fillRect(rect, theme.current.selection)
                painter.fillRect(rect.adjusted(0, empty_height, 0, 0), theme.current.blue)
        legend_top = len(self.series) * self.row_px
        line = QRectF(_LEGEND_MARGIN_PX, legend_top, viewport.width, self.row_px)
        painter.setFont(small_font())
        painter.setPen(theme.current.muted)
        painter.drawText(line, _ALIGN_LEFT, self.legend)

    def hoverEvent(self, event: Any) -> None:
        number = self.hovered_row(event, len(self.series))
        tooltip = ""
        if number is not None:
            series = self.series[number]
            tolerance_us = 0.0
            if series.name == KEY_FRAME_SOURCE:
                tolerance_us = self.viewport.us_per_pixel * _KEY_FRAME_BAR_PX / 2
            values = _values_at(series, self.time_at(event.pos()), tolerance_us)
            if values:
                span, weight = values[0]
                tooltip = f"The attention weight for {span} is {weight:.4f}."
        self.setToolTip(tooltip)


def _visible_bars(
    series: TimeSeries, viewport: LaneViewport, top: float, height: float
) -> Iterator[tuple[QRectF, float]]:
    """Yield the rectangle and the value of each of a series' spans that is in view."""
    x_ranges = viewport.x(series.spans_us)  # [spans, 2]
    if series.name == KEY_FRAME_SOURCE:
        x_ranges = x_ranges + np.array([-0.5, 0.5]) * _KEY_FRAME_BAR_PX
    is_visible = (x_ranges[:, 1] > 0) & (x_ranges[:, 0] < viewport.width)
    clipped = x_ranges[is_visible].clip(-1, viewport.width + 1).tolist()
    for (left, right), value in zip(clipped, series.values[is_visible].tolist(), strict=True):
        yield QRectF(left, top, max(right - left, 1), height), value


def _values_at(
    series: TimeSeries, time_us: int, tolerance_us: float = 0
) -> list[tuple[Span, float]]:
    """Return each span of a series that contains a time, with its value."""
    starts_us, ends_us = series.spans_us.T
    contains_time = (starts_us - tolerance_us <= time_us) & (time_us < ends_us + tolerance_us)
    return [
        (Span(int(starts_us[index]), int(ends_us[index])), float(series.values[index]))
        for index in np.flatnonzero(contains_time)
    ]


def _hatching() -> QBrush:
    return QBrush(theme.current.muted, Qt.BrushStyle.BDiagPattern)
