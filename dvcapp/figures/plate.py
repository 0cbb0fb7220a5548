"""One segment's figure: frames, captions, α and attention."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from dvcapp.core.time import Span, format_timestamp
from dvcapp.core.traces.attention import KEY_FRAME_SOURCE
from dvcapp.core.traces.charts import SegmentFigure
from dvcapp.core.traces.heatmaps import AlphaMatrix, ColourScale, short_layer_names
from dvcapp.core.traces.time_series import SOURCE_LABELS, TimeSeries
from dvcapp.figures.page import FONT_PT, GREY, SMALL_FONT_PT, text_width_pt, wrap_text

_MARGIN, _ROW, _GAP = 3, 10, 4  # points
_BARS = 20
_TALLEST_FRAME = 90
_BLUE, _VERMILION = "#0072b2", "#b84a00"  # after Okabe and Ito


def draw_segment_figure(plate: SegmentFigure, inches: float) -> Figure:
    page = _Page(72 * inches)
    page.write(plate.title, weight="bold")
    page.frames(plate)
    if plate.references:
        more = f" (1 of {len(plate.references)})" * (len(plate.references) > 1)
        page.write(f"Reference{more}: {plate.references[0]}")
    for grid, moments in zip(plate.matrices, plate.temporal_alpha, strict=False):
        page.grid(grid, plate.scale)
        if moments:
            page.moments(moments, plate.span, plate.scale)
    page.colour_bar("α", plate.scale)
    for grid in plate.matrices[len(plate.temporal_alpha) :]:
        page.grid(grid, plate.difference_scale)
        page.colour_bar("Difference", plate.difference_scale)
    if plate.attention:
        page.attention(plate)
    page.y += _GAP
    marks = ["Underlined words differ."] * any(grid.changed_words for grid in plate.matrices)
    page.write(" ".join([*marks, *plate.notes]), SMALL_FONT_PT - 0.5, color=GREY)
    return page.finished()


class _Page:
    """Draws from the top down, in points."""

    def __init__(self, width: float) -> None:
        self.figure = Figure()
        self.axes = self.figure.add_axes((0, 0, 1, 1))
        self.axes.set_axis_off()
        self.room, self.y = width - 2 * _MARGIN, 0.0

    def finished(self) -> Figure:
        self.axes.set(xlim=(-_MARGIN, self.room + _MARGIN), ylim=(self.y + _MARGIN, -_MARGIN))
        self.figure.set_size_inches((self.room + 2 * _MARGIN) / 72, (self.y + 2 * _MARGIN) / 72)
        return self.figure

    def write(self, text: str, size: float = FONT_PT, **look: Any) -> None:
        for line in wrap_text(text, self.room / (1.15 if "weight" in look else 1.02), size):
            self.axes.text(0, self.y + size, line, size=size, **look)
            self.y += 1.3 * size
        self.y += 1

    def frames(self, plate: SegmentFigure) -> None:
        if not plate.frames:
            return
        count, (rows, columns, _) = len(plate.frames), plate.frames[0][1].shape
        width = min((self.room - 2 * (count - 1)) / count, _TALLEST_FRAME * columns / rows)
        bottom = self.y + width * rows / columns
        for n, (time_us, picture) in enumerate(plate.frames):
            left = n * (width + 2)
            place = left, left + width, bottom, self.y
            self.axes.imshow(picture, extent=place, aspect="auto")
            if plate.patches is not None:
                shade = np.zeros((*plate.patches[n].shape, 4))
                shade[..., 3] = 0.8 * (1 - plate.patches[n] / max(plate.patches.max(), 1e-12))
                self.axes.imshow(shade, extent=place, aspect="auto", interpolation="nearest")
            self._label(left + width / 2, bottom, format_timestamp(time_us), ha="center")
        self.y = bottom + _ROW + 2

    def grid(self, grid: AlphaMatrix, scale: ColourScale) -> None:
        self.y += _GAP
        self.write(
            grid.title + " (stale: the event has changed since)" * grid.is_stale, weight="bold"
        )
        labels = _labels(grid.layers)
        left = max(text_width_pt(label, SMALL_FONT_PT) for label in ("", *labels)) + 3
        x, top, height = left, self.y, (1 + len(labels)) * _ROW
        for number, word in enumerate(grid.words):
            width = max(text_width_pt(word.text), text_width_pt("-0.00", SMALL_FONT_PT)) + 3
            if x > left and x + width > self.room:
                x, top = left, top + height + 2
            ink = _VERMILION if number in grid.changed_words else "black"
            self._label(x + width / 2, top, word.text, size=FONT_PT, ha="center", color=ink)
            if number in grid.changed_words:
                self._box(x + 1.5, top + _ROW - 1.4, width - 3, 0.5, ink)
            for row, (label, alpha) in enumerate(zip(labels, word.alphas, strict=True), 1):
                y, colour = top + row * _ROW, _colour(scale, alpha)
                self._box(x, y, width - 0.4, _ROW - 0.4, colour)
                light = np.dot(colour[:3], (0.299, 0.587, 0.114)) > 0.5
                self._label(
                    x + width / 2,
                    y,
                    f"{alpha:.2f}",
                    ha="center",
                    color="black" if light else "white",
                )
                if x == left:
                    self._label(0, y, label)
            x += width
        self.y = top + height + 2

    def moments(self, strips: Sequence[TimeSeries], span: Span, scale: ColourScale) -> None:
        self.write(
            "α where the queries are moments; hatched ones were not seen", SMALL_FONT_PT, color=GREY
        )
        labels = [strip.name for strip in strips]
        left = max(text_width_pt(label, SMALL_FONT_PT) for label in labels) + 3
        for label, strip in zip(labels, strips, strict=True):
            self._label(0, self.y, label)
            self._hatch(strip, span, left, _ROW - 0.4)
            for (a, b), alpha in zip(
                self._xs(strip.spans_us, span, left), strip.values, strict=True
            ):
                self._box(a, self.y, b - a, _ROW - 0.4, _colour(scale, alpha))
            self.y += _ROW
        self._times(span, left)

    def attention(self, plate: SegmentFigure) -> None:
        self.y += _GAP
        self.write(plate.attention_title, weight="bold")
        labels = [f"{SOURCE_LABELS[s.name]}, {s.values.sum():.0%}" for s in plate.attention]
        left, hatched = max(text_width_pt(label, SMALL_FONT_PT) for label in labels) + 3, False
        for label, strip in zip(labels, plate.attention, strict=True):
            peak, bottom = max(float(strip.values.max()), 1e-12), self.y + _BARS
            self._label(0, self.y, label)
            self._label(0, self.y + _ROW - 2, f"peak {peak:.3f}")
            hatched |= self._hatch(strip, plate.span, left, _BARS)
            for (a, b), value in zip(
                self._xs(strip.spans_us, plate.span, left), strip.values, strict=True
            ):
                width = 2 if strip.name == KEY_FRAME_SOURCE else b - a
                self._box(a, bottom, width, -_BARS * value / peak, _BLUE)
            self._box(left, bottom, self.room - left, 0.3, GREY)
            self.y = bottom + 2
        self._times(plate.span, left)
        notes = [
            "Each percentage is a share of the attention that reads that source.",
            *["Hatched parts were not seen."] * hatched,
        ]
        notes += ["Frames are brighter where it looked."] * (plate.patches is not None)
        self.write(" ".join(notes), SMALL_FONT_PT, color=GREY)

    def colour_bar(self, what: str, scale: ColourScale) -> None:
        self.y += 2
        start = f"{what}, {scale.name}:  {scale.low:.2f}"
        left = text_width_pt(start, SMALL_FONT_PT) + 3
        right = min(left + 70, self.room - 18)
        self._label(0, self.y, start)
        self._label(right + 3, self.y, f"{scale.high:.2f}")
        colours = [[_colour(scale, value) for value in np.linspace(scale.low, scale.high, 64)]]
        self.axes.imshow(colours, extent=(left, right, self.y + 7.5, self.y + 2), aspect="auto")
        self.y += _ROW

    def _hatch(self, strip: TimeSeries, span: Span, left: float, height: float) -> bool:
        """Mark what the model did not see, and return whether there is any."""
        unseen = [(each.start_us, each.end_us) for each in strip.uncovered_spans(span)]
        for a, b in self._xs(unseen, span, left):
            self._box(a, self.y, b - a, height, "none", hatch="//////", edgecolor="#999999")
        return bool(unseen)

    def _xs(self, spans_us: Any, span: Span, left: float) -> Any:
        shares = (np.reshape(spans_us, (-1, 2)) - span.start_us) / span.length_us
        return left + (self.room - left) * shares.clip(0, 1)

    def _times(self, span: Span, left: float) -> None:
        self._label(left, self.y, format_timestamp(span.start_us))
        self._label(
            (left + self.room) / 2, self.y, format_timestamp(span.centres(1)[0]), ha="center"
        )
        self._label(self.room, self.y, format_timestamp(span.end_us), ha="right")
        self.y += _ROW

    def _label(self, x: float, top: float, text: str, **look: Any) -> None:
        self.axes.text(x, top + 7.2, text, {"size": SMALL_FONT_PT, "color": GREY} | look)

    def _box(
        self, x: float, y: float, width: float, height: float, colour: Any, **look: Any
    ) -> None:
        self.axes.add_artist(
            Rectangle((x, y), width, height, facecolor=colour, linewidth=0, **look)
        )


def _labels(layers: Sequence[str]) -> list[str]:
    return [f"layer {part}" if part.isdigit() else part for part in short_layer_names(layers)]


def _colour(scale: ColourScale, value: float) -> tuple[float, float, float, float]:
    return colormaps["RdBu_r" if scale.is_diverging else "viridis"](float(scale.normalize(value)))
