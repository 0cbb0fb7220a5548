"""A model's α and a word's attention, along the video's time."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QBrush, QPainter

from dvcapp.core.time import Span
from dvcapp.core.traces.attention import KEY_FRAME_SOURCE
from dvcapp.core.traces.heatmaps import ColourScale, short_layer_names
from dvcapp.core.traces.time_series import SOURCE_LABELS, TimeSeries
from dvcapp.ui.timeline.lane import LaneViewport
from dvcapp.ui.timeline.titled_rows import TitledRowsLane, small_font
from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.factory import plain_tooltip
from dvcapp.ui.widgets.heatmap import alpha_colour, paint_colour_bar

_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_INSTANT_PX = 5  # the width of a key frame's bar
_DERIVED = "Derived rows spread the words' α over time by their attention. "


class AlphaLane(TitledRowsLane):
    """A row for each layer, and a legend. Where events overlap, later ones are drawn on top."""

    row_px = 13

    def __init__(self) -> None:
        super().__init__()
        self.rows: dict[
            tuple[bool, str], list[tuple[TimeSeries, bool]]
        ] = {}  # with whether it is stale
        self.scale, self.legend = ColourScale(-1, 1, ""), ""

    def show_series(
        self,
        strips: Sequence[tuple[TimeSeries, bool]],
        layers: Sequence[str],
        scale: ColourScale,
        legend: str,
    ) -> None:
        """Rows are named by what tells their layer from the other `layers`."""
        self.rows, self.scale = {}, scale
        for strip, stale in strips:
            self.rows.setdefault((strip.is_derived, strip.name), []).append((strip, stale))
        self.rows = dict(sorted(self.rows.items(), key=lambda item: item[0]))
        self.legend = legend + _DERIVED * any(strip.is_derived for strip, _ in strips)
        self.legend += "Hatched is stale." * any(stale for _, stale in strips)
        names = list(dict.fromkeys([*layers, *(name for _, name in self.rows)]))
        short = dict(zip(names, short_layer_names(names), strict=True))
        titles = ["Derived " * derived + f"α {short[name]}" for derived, name in self.rows]
        self.show_titles(titles + [""] * bool(legend))

    def draw(self, painter: QPainter, view: LaneViewport) -> None:
        for number, row in enumerate(self.rows.values()):
            for strip, stale in row:
                for box, alpha in _boxes(strip, view, number * self.row_px, self.row_px - 1):
                    painter.fillRect(box, alpha_colour(self.scale, alpha))
                    if stale:
                        painter.fillRect(box, _hatching())
        painter.setFont(small_font())
        painter.setPen(theme.current.muted)
        line, scale = QRectF(2, len(self.rows) * self.row_px, view.width, self.row_px), self.scale
        if self.rows:
            left = painter.drawText(line, _LEFT, f"α, {scale.name}: {scale.low:.2f}").right() + 4
            paint_colour_bar(painter, QRectF(left, line.y(), 70, self.row_px), scale)
            line.setLeft(left + 74)
        painter.drawText(line, _LEFT, f"{scale.high:.2f}    " * bool(self.rows) + self.legend)

    def hoverEvent(self, event: Any) -> None:
        number = -1 if event.isExit() else int(event.pos().y() // self.row_px)
        row = list(self.rows.values())[number] if 0 <= number < len(self.rows) else []
        tips = [
            f"{strip.name}, {span}: {'derived ' * strip.is_derived}α = {alpha:.4f}"
            for strip, _ in row
            for span, alpha in _under(strip, self.time_at(event.pos()), 0)
        ]
        self.setToolTip(plain_tooltip(*tips[-1:]))


class AttentionLane(TitledRowsLane):
    """A row of bars for each source, each up to its own peak, and a legend."""

    row_px = 18

    def __init__(self) -> None:
        super().__init__()
        self.series: Sequence[TimeSeries] = ()
        self.unseen: list[list[Span]] = []
        self.legend = ""

    def show_series(self, strips: Sequence[TimeSeries], span: Span, legend: str) -> None:
        self.series = strips
        self.unseen = [strip.uncovered_spans(span) for strip in strips]
        self.legend = legend + ". Hatched was not seen" * any(self.unseen)
        titles = [f"{SOURCE_LABELS[s.name].capitalize()} {s.values.sum():.1%}" for s in strips]
        self.show_titles(titles + ["Attention"] * bool(legend))

    def draw(self, painter: QPainter, view: LaneViewport) -> None:
        height = self.row_px - 2
        for number, (strip, unseen) in enumerate(zip(self.series, self.unseen, strict=True)):
            top, peak = number * self.row_px, max(float(strip.values.max()), 1e-12)
            for span in unseen:
                left, right = (min(max(view.x(t), 0), view.width) for t in vars(span).values())
                painter.fillRect(QRectF(left, top, right - left, height), _hatching())
            for box, weight in _boxes(strip, view, top, height):
                painter.fillRect(box, theme.current.selection)
                painter.fillRect(
                    box.adjusted(0, height * (1 - weight / peak), 0, 0), theme.current.blue
                )
        painter.setFont(small_font())
        painter.setPen(theme.current.muted)
        painter.drawText(
            QRectF(2, len(self.series) * self.row_px, view.width, self.row_px), _LEFT, self.legend
        )

    def hoverEvent(self, event: Any) -> None:
        number = -1 if event.isExit() else int(event.pos().y() // self.row_px)
        tips = [
            f"{span}: attention weight {weight:.4f}"
            for strip in (self.series[number : number + 1] if number >= 0 else ())
            for span, weight in _under(
                strip,
                self.time_at(event.pos()),
                self.viewport.us_per_pixel * _INSTANT_PX / 2 * (strip.name == KEY_FRAME_SOURCE),
            )
        ]
        self.setToolTip("".join(tips[:1]))


def _boxes(
    strip: TimeSeries, view: LaneViewport, top: float, height: float
) -> Iterator[tuple[QRectF, float]]:
    xs = view.x(strip.spans_us)
    if strip.name == KEY_FRAME_SOURCE:
        xs = xs + np.array([-0.5, 0.5]) * _INSTANT_PX
    shown = (xs[:, 1] > 0) & (xs[:, 0] < view.width)
    edges = xs[shown].clip(-1, view.width + 1).tolist()
    for (left, right), value in zip(edges, strip.values[shown].tolist(), strict=True):
        yield QRectF(left, top, max(right - left, 1), height), value


def _under(strip: TimeSeries, time_us: int, reach_us: float) -> Iterator[tuple[Span, float]]:
    near = (strip.spans_us[:, 0] - reach_us <= time_us) & (
        time_us < strip.spans_us[:, 1] + reach_us
    )
    return (
        (Span(*strip.spans_us[n].tolist()), float(strip.values[n])) for n in np.flatnonzero(near)
    )


def _hatching() -> QBrush:
    return QBrush(theme.current.muted, Qt.BrushStyle.BDiagPattern)
