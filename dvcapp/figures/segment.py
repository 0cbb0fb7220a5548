"""Draw the figure of one segment: its frames, captions, α values and attention."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike, NDArray

from dvcapp.core.time import Span, format_timestamp
from dvcapp.core.traces.attention import KEY_FRAME_SOURCE
from dvcapp.core.traces.charts import SegmentFigure
from dvcapp.core.traces.heatmaps import AlphaMatrix, ColourScale, short_layer_names
from dvcapp.core.traces.time_series import SOURCE_LABELS, TimeSeries
from dvcapp.figures.page import (
    FONT_PT,
    GREY,
    POINTS_PER_INCH,
    SMALL_FONT_PT,
    text_width_pt,
    wrap_text,
)

# All lengths in this module are in points.
_MARGIN = 3
_ROW_HEIGHT = 10
_BASELINE = 7.2  # from the top of a row
_SECTION_GAP = 4
_GAP = 2
_TEXT_PADDING = 3
_CELL_GAP = 0.4
_STRIPES_HEIGHT = 32  # of all the layers together, where there are too many for a row each
_MAX_FRAME_HEIGHT = 90
_ATTENTION_HEIGHT = 20
_KEY_FRAME_BAR_WIDTH = 2  # A key frame is an instant, so its bar has no width of its own.
_COLOUR_BAR_WIDTH = 70
_COLOUR_BAR_LABEL_WIDTH = 18
_FOOTNOTE_FONT_PT = SMALL_FONT_PT - 0.5

_LINE_SPACING = 1.3
# Text is measured in the regular weight, and wrapped as if it were this much wider.
_REGULAR_WIDTH_FACTOR = 1.02
_BOLD_WIDTH_FACTOR = 1.15

_BLUE = "#0072b2"  # Both colours are based on Okabe and Ito's colour-blind-safe palette.
_VERMILION = "#b84a00"
_COLOUR_BAR_STEPS = 64
_MAX_SHADE_OPACITY = 0.8  # over the patches of a frame that got no attention
_LUMA_WEIGHTS = (0.299, 0.587, 0.114)  # of red, green and blue, from ITU-R BT.601
_EPSILON = 1e-12

_Rgba = tuple[float, float, float, float]


def draw_segment_figure(segment: SegmentFigure, width_inches: float) -> Figure:
    """Draw a segment into a new figure, which is as tall as its content needs."""
    page = _Page(POINTS_PER_INCH * width_inches)
    page.add_paragraph(segment.title, bold=True)
    _add_frames(page, segment)
    if len(segment.references) == 1:
        page.add_paragraph(f"Reference: {segment.references[0]}")
    elif segment.references:
        page.add_paragraph(f"Reference (1 of {len(segment.references)}): {segment.references[0]}")

    # Each caption has a matrix and a list of time series. Any further matrix is a difference.
    caption_count = len(segment.temporal_alpha)
    for matrix, all_series in zip(segment.matrices, segment.temporal_alpha, strict=False):
        _add_alpha_matrix(page, matrix, segment.scale)
        if all_series:
            _add_temporal_alpha(page, all_series, segment.span, segment.scale)
    _add_colour_bar(page, "α", segment.scale)
    for matrix in segment.matrices[caption_count:]:
        _add_alpha_matrix(page, matrix, segment.difference_scale)
        _add_colour_bar(page, "Difference", segment.difference_scale)
    if segment.attention:
        _add_attention(page, segment)

    notes = list(segment.notes)
    if any(matrix.changed_words for matrix in segment.matrices):
        notes.insert(0, "Underlined words differ between the captions.")
    page.y += _SECTION_GAP
    page.add_paragraph(" ".join(notes), size=_FOOTNOTE_FONT_PT, colour=GREY)
    return page.finish()


class _Page:
    """A canvas that is filled from the top down. Its unit is the point, and y grows downwards."""

    def __init__(self, figure_width: float) -> None:
        self._figure = Figure()
        self.axes = self._figure.add_axes((0, 0, 1, 1))
        self.axes.set_axis_off()
        self.width = figure_width - 2 * _MARGIN
        self.y = 0.0  # where the next content starts

    def finish(self) -> Figure:
        """Fit the figure's height to its content, and return the figure."""
        self.axes.set(xlim=(-_MARGIN, self.width + _MARGIN), ylim=(self.y + _MARGIN, -_MARGIN))
        self._figure.set_size_inches(
            (self.width + 2 * _MARGIN) / POINTS_PER_INCH, (self.y + 2 * _MARGIN) / POINTS_PER_INCH
        )
        return self._figure

    def add_paragraph(
        self, text: str, *, size: float = FONT_PT, bold: bool = False, colour: str = "black"
    ) -> None:
        """Write wrapped text across the page, and move down past it."""
        width_factor = _BOLD_WIDTH_FACTOR if bold else _REGULAR_WIDTH_FACTOR
        weight = "bold" if bold else "normal"
        for line in wrap_text(text, self.width / width_factor, size):
            self.axes.text(0, self.y + size, line, size=size, weight=weight, color=colour)
            self.y += _LINE_SPACING * size
        self.y += 1

    def draw_label(
        self,
        x: float,
        top: float,
        text: str,
        *,
        align: str = "left",
        size: float = SMALL_FONT_PT,
        colour: str = GREY,
    ) -> None:
        """Write one line of text in the row that starts at `top`."""
        self.axes.text(x, top + _BASELINE, text, ha=align, size=size, color=colour)

    def draw_box(
        self, x: float, y: float, *, width: float, height: float, fill: str | _Rgba, **style: Any
    ) -> None:
        self.axes.add_artist(Rectangle((x, y), width, height, facecolor=fill, linewidth=0, **style))


class _TimeAxis:
    """Maps the times of a segment to the part of the page that lies right of the row labels."""

    def __init__(self, page: _Page, span: Span, left: float) -> None:
        self._page = page
        self._span = span
        self._left = left

    def to_x(self, spans_us: ArrayLike) -> NDArray[np.float64]:
        """Return the left and right edge of each (start, end) pair, clipped to the segment."""
        offsets_us = np.reshape(spans_us, (-1, 2)) - self._span.start_us
        fractions = (offsets_us / self._span.length_us).clip(0, 1)
        edges: NDArray[np.float64] = self._left + (self._page.width - self._left) * fractions
        return edges

    def hatch_uncovered(self, series: TimeSeries, height: float) -> None:
        """Hatch the times in the current row that the model did not see."""
        uncovered = [(span.start_us, span.end_us) for span in series.uncovered_spans(self._span)]
        for start_x, end_x in self.to_x(uncovered):
            self._page.draw_box(
                start_x,
                self._page.y,
                width=end_x - start_x,
                height=height,
                fill="none",
                hatch="//////",
                edgecolor="#999999",
            )

    def add_tick_labels(self) -> None:
        """Add a row with the segment's start, middle and end times."""
        page = self._page
        [middle_us] = self._span.centres(1)
        middle_x = (self._left + page.width) / 2
        page.draw_label(self._left, page.y, format_timestamp(self._span.start_us))
        page.draw_label(middle_x, page.y, format_timestamp(middle_us), align="center")
        page.draw_label(page.width, page.y, format_timestamp(self._span.end_us), align="right")
        page.y += _ROW_HEIGHT


def _add_frames(page: _Page, segment: SegmentFigure) -> None:
    """Add a row of frames with their times. Patches that got less attention are darker."""
    if not segment.frames:
        return
    count = len(segment.frames)
    _, first_image = segment.frames[0]
    height_px, width_px, _ = first_image.shape
    available_width = (page.width - _GAP * (count - 1)) / count
    width = min(available_width, _MAX_FRAME_HEIGHT * width_px / height_px)
    bottom = page.y + width * height_px / width_px
    for index, (time_us, image) in enumerate(segment.frames):
        left = index * (width + _GAP)
        extent = (left, left + width, bottom, page.y)
        page.axes.imshow(image, extent=extent, aspect="auto")
        if segment.patches is not None:
            relative_attention = segment.patches[index] / max(segment.patches.max(), _EPSILON)
            shade = np.zeros((*relative_attention.shape, 4))  # black RGBA
            shade[..., 3] = _MAX_SHADE_OPACITY * (1 - relative_attention)
            page.axes.imshow(shade, extent=extent, aspect="auto", interpolation="nearest")
        page.draw_label(left + width / 2, bottom, format_timestamp(time_us), align="center")
    page.y = bottom + _ROW_HEIGHT + _GAP


def _add_alpha_matrix(page: _Page, matrix: AlphaMatrix, scale: ColourScale) -> None:
    """Add a caption with a column of α values under each word, wrapped to the page's width."""
    title = matrix.title
    if matrix.is_stale:
        title += " (stale: the event was edited after this trace)"
    page.y += _SECTION_GAP
    page.add_paragraph(title, bold=True)

    labels = [
        f"layer {name}" if name.isdigit() else name for name in short_layer_names(matrix.layers)
    ]
    left = _label_column_width(labels)
    row_labels = ["mean"] if matrix.is_striped else labels
    rows_height = (1 + len(row_labels)) * _ROW_HEIGHT  # the words, and a row for each layer
    block_height = rows_height + _STRIPES_HEIGHT if matrix.is_striped else rows_height
    min_text_width = text_width_pt("-0.00", SMALL_FONT_PT)
    x = left
    for index, word in enumerate(matrix.words):
        width = max(text_width_pt(word.text), min_text_width) + _TEXT_PADDING
        if x > left and x + width > page.width:
            x = left
            page.y += block_height + _GAP
        _draw_word(page, x, width, word.text, is_changed=index in matrix.changed_words)
        numbered = word.alphas
        if matrix.is_striped:
            numbered = (fmean(word.alphas),)
            _draw_stripes(page, x, page.y + rows_height, width, word.alphas, scale)
            if x == left:
                page.draw_label(0, page.y + rows_height - _GAP, labels[0])
                page.draw_label(0, page.y + block_height - _ROW_HEIGHT + _GAP, labels[-1])
        for row, (label, alpha) in enumerate(zip(row_labels, numbered, strict=True), start=1):
            top = page.y + row * _ROW_HEIGHT
            _draw_alpha_cell(page, x, top, width, alpha, scale)
            if x == left:
                page.draw_label(0, top, label)
        x += width
    page.y += block_height + _GAP


def _draw_word(page: _Page, x: float, width: float, text: str, *, is_changed: bool) -> None:
    colour = _VERMILION if is_changed else "black"
    page.draw_label(x + width / 2, page.y, text, align="center", size=FONT_PT, colour=colour)
    if is_changed:
        underline_y = page.y + _ROW_HEIGHT - 1.4
        page.draw_box(
            x + _TEXT_PADDING / 2, underline_y, width=width - _TEXT_PADDING, height=0.5, fill=colour
        )


def _draw_alpha_cell(
    page: _Page, x: float, top: float, width: float, alpha: float, scale: ColourScale
) -> None:
    fill = _colour_of(alpha, scale)
    page.draw_box(x, top, width=width - _CELL_GAP, height=_ROW_HEIGHT - _CELL_GAP, fill=fill)
    is_light = np.dot(fill[:3], _LUMA_WEIGHTS) > 0.5
    text_colour = "black" if is_light else "white"
    page.draw_label(x + width / 2, top, f"{alpha:.2f}", align="center", colour=text_colour)


def _draw_stripes(
    page: _Page, x: float, top: float, width: float, alphas: Sequence[float], scale: ColourScale
) -> None:
    """Draw one word's α as a thin stripe for each layer, with the first layer at the top."""
    colours = [[_colour_of(alpha, scale)] for alpha in alphas]
    extent = (x, x + width - _CELL_GAP, top + _STRIPES_HEIGHT, top)
    page.axes.imshow(colours, extent=extent, aspect="auto", interpolation="none")


def _add_temporal_alpha(
    page: _Page, all_series: Sequence[TimeSeries], span: Span, scale: ColourScale
) -> None:
    """Add a coloured strip for each layer whose queries are time steps rather than words."""
    page.add_paragraph(
        "α in the layers whose queries are time steps. The model did not see hatched times.",
        size=SMALL_FONT_PT,
        colour=GREY,
    )
    axis = _TimeAxis(page, span, left=_label_column_width([series.name for series in all_series]))
    height = _ROW_HEIGHT - _CELL_GAP
    for series in all_series:
        page.draw_label(0, page.y, series.name)
        axis.hatch_uncovered(series, height)
        for (start_x, end_x), alpha in zip(axis.to_x(series.spans_us), series.values, strict=True):
            fill = _colour_of(alpha, scale)
            page.draw_box(start_x, page.y, width=end_x - start_x, height=height, fill=fill)
        page.y += _ROW_HEIGHT
    axis.add_tick_labels()


def _add_attention(page: _Page, segment: SegmentFigure) -> None:
    """Add a bar chart of one word's attention over time, for each input that it attends to."""
    page.y += _SECTION_GAP
    page.add_paragraph(segment.attention_title, bold=True)
    labels = [
        f"{SOURCE_LABELS[series.name]}, {series.values.sum():.0%}" for series in segment.attention
    ]
    left = _label_column_width(labels)
    axis = _TimeAxis(page, segment.span, left)
    for label, series in zip(labels, segment.attention, strict=True):
        peak = max(float(series.values.max()), _EPSILON)
        bottom = page.y + _ATTENTION_HEIGHT
        page.draw_label(0, page.y, label)
        page.draw_label(0, page.y + _ROW_HEIGHT - _GAP, f"peak {peak:.3f}")
        axis.hatch_uncovered(series, _ATTENTION_HEIGHT)
        for (start_x, end_x), weight in zip(axis.to_x(series.spans_us), series.values, strict=True):
            width = _KEY_FRAME_BAR_WIDTH if series.name == KEY_FRAME_SOURCE else end_x - start_x
            height = _ATTENTION_HEIGHT * weight / peak
            page.draw_box(start_x, bottom, width=width, height=-height, fill=_BLUE)  # upwards
        page.draw_box(left, bottom, width=page.width - left, height=0.3, fill=GREY)  # the baseline
        page.y = bottom + _GAP
    axis.add_tick_labels()

    notes = ["Each percentage is that input's share of the attention in the layers that read it."]
    if any(series.uncovered_spans(segment.span) for series in segment.attention):
        notes.append("The model did not see hatched times.")
    if segment.patches is not None:
        notes.append("The frames are brighter where the attention is higher.")
    page.add_paragraph(" ".join(notes), size=SMALL_FONT_PT, colour=GREY)


def _add_colour_bar(page: _Page, quantity: str, scale: ColourScale) -> None:
    page.y += _GAP
    label = f"{quantity}, {scale.name}:  {scale.low:.2f}"
    left = _label_column_width([label])
    right = min(left + _COLOUR_BAR_WIDTH, page.width - _COLOUR_BAR_LABEL_WIDTH)
    page.draw_label(0, page.y, label)
    page.draw_label(right + _TEXT_PADDING, page.y, f"{scale.high:.2f}")
    values = np.linspace(scale.low, scale.high, _COLOUR_BAR_STEPS)
    gradient = [[_colour_of(value, scale) for value in values]]
    top = page.y + 2
    bottom = page.y + 7.5
    page.axes.imshow(gradient, extent=(left, right, bottom, top), aspect="auto")
    page.y += _ROW_HEIGHT


def _label_column_width(labels: Sequence[str]) -> float:
    widest = max((text_width_pt(label, SMALL_FONT_PT) for label in labels), default=0)
    return widest + _TEXT_PADDING


def _colour_of(value: float, scale: ColourScale) -> _Rgba:
    colormap = colormaps["RdBu_r" if scale.is_diverging else "viridis"]
    return colormap(float(scale.normalize(value)))
