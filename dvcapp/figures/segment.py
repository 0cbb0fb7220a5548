"""Draw the figure of one segment: its frames, captions, α values and attention."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from dvcapp.core.time import Span
from dvcapp.core.traces.attention import KEY_FRAME_SOURCE
from dvcapp.core.traces.charts import SegmentFigure
from dvcapp.core.traces.heatmaps import AlphaMatrix, ColourScale, EvidenceRow, evidence_rows
from dvcapp.core.traces.time_series import SOURCE_LABELS, TimeSeries
from dvcapp.figures.canvas import (
    EPSILON,
    FOOTNOTE_FONT_PT,
    GAP,
    ROW_HEIGHT,
    SECTION_GAP,
    Canvas,
    Rgba,
    TimeAxis,
)
from dvcapp.figures.page import (
    FONT_PT,
    GREY,
    POINTS_PER_INCH,
    SMALL_FONT_PT,
    text_width_pt,
)

# All lengths in this module are in points.
_TEXT_PADDING = 3
_CELL_GAP = 0.4
_EVIDENCE_GAP = 1.5  # sets the rows of probabilities and drops apart from α
_STRIPES_HEIGHT = 32  # of all the layers together, where there are too many for a row each
_ATTENTION_HEIGHT = 20
_KEY_FRAME_BAR_WIDTH = 2  # A key frame is an instant, so its bar has no width of its own.
_COLOUR_BAR_WIDTH = 70
_COLOUR_BAR_LABEL_WIDTH = 18


_BLUE = "#0072b2"  # Both colours are based on Okabe and Ito's colour-blind-safe palette.
_VERMILION = "#b84a00"
_COLOUR_BAR_STEPS = 64
_LUMA_WEIGHTS = (0.299, 0.587, 0.114)  # of red, green and blue, from ITU-R BT.601


def draw_segment_figure(segment: SegmentFigure, width_inches: float) -> Figure:
    """Draw a segment into a new figure, which is as tall as its content needs."""
    page = Canvas(POINTS_PER_INCH * width_inches)
    page.add_paragraph(segment.title, bold=True)
    page.add_frames(segment.frames, segment.patches)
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
    page.y += SECTION_GAP
    page.add_paragraph(" ".join(notes), size=FOOTNOTE_FONT_PT, colour=GREY)
    return page.finish()


def _add_alpha_matrix(page: Canvas, matrix: AlphaMatrix, scale: ColourScale) -> None:
    """Add a caption with a column of α values under each word, wrapped to the page's width.

    If its drops are known, they follow below α, with each word's probability.
    """
    title = matrix.title
    if matrix.is_stale:
        title += " (stale: the event was edited after this trace)"
    page.y += SECTION_GAP
    page.add_paragraph(title, bold=True)

    labels = matrix.layers
    evidence = evidence_rows(matrix) if matrix.drops else []
    left = _label_column_width([*labels, *(row.label for row in evidence)])
    row_labels = ["mean"] if matrix.is_striped else labels
    rows_height = (1 + len(row_labels)) * ROW_HEIGHT  # the words, and a row for each layer
    alpha_height = rows_height + _STRIPES_HEIGHT if matrix.is_striped else rows_height
    block_height: float = alpha_height
    if evidence:
        block_height += _EVIDENCE_GAP + len(evidence) * ROW_HEIGHT
    widths = _word_widths(matrix, evidence)
    x = left
    for index, (word, width) in enumerate(zip(matrix.words, widths, strict=True)):
        is_before_last = index == len(widths) - 2  # the full stop must not be alone on its line
        needed = width + widths[-1] if is_before_last else width
        if x > left and x + needed > page.width:
            x = left
            page.y += block_height + GAP
        _draw_word(page, x, width, word.text, is_changed=index in matrix.changed_words)
        numbered = word.alphas
        if matrix.is_striped:
            numbered = (fmean(word.alphas),)
            _draw_stripes(page, x, page.y + rows_height, width, word.alphas, scale)
            if x == left:
                page.draw_label(0, page.y + rows_height - GAP, labels[0])
                page.draw_label(0, page.y + alpha_height - ROW_HEIGHT + GAP, labels[-1])
        for row, (label, alpha) in enumerate(zip(row_labels, numbered, strict=True), start=1):
            top = page.y + row * ROW_HEIGHT
            _draw_cell(page, x, top, width, scale.format(alpha), _colour_of(alpha, scale))
            if x == left:
                page.draw_label(0, top, label)
        for row, (label, texts, strengths) in enumerate(evidence):
            top = page.y + alpha_height + _EVIDENCE_GAP + row * ROW_HEIGHT
            _draw_cell(page, x, top, width, texts[index], _evidence_colour(strengths[index]))
            if x == left:
                page.draw_label(0, top, label)
        x += width
    page.y += block_height + GAP


def _word_widths(matrix: AlphaMatrix, evidence: Sequence[EvidenceRow]) -> list[float]:
    widths = []
    for index, word in enumerate(matrix.words):
        values = ["-0.00", *(row.texts[index] for row in evidence)]
        value_width = max(text_width_pt(text, SMALL_FONT_PT) for text in values)
        widths.append(max(text_width_pt(word.text), value_width) + _TEXT_PADDING)
    return widths


def _draw_word(page: Canvas, x: float, width: float, text: str, *, is_changed: bool) -> None:
    colour = _VERMILION if is_changed else "black"
    page.draw_label(x + width / 2, page.y, text, align="center", size=FONT_PT, colour=colour)
    if is_changed:
        underline_y = page.y + ROW_HEIGHT - 1.4
        page.draw_box(
            x + _TEXT_PADDING / 2, underline_y, width=width - _TEXT_PADDING, height=0.5, fill=colour
        )


def _draw_cell(page: Canvas, x: float, top: float, width: float, text: str, fill: Rgba) -> None:
    page.draw_box(x, top, width=width - _CELL_GAP, height=ROW_HEIGHT - _CELL_GAP, fill=fill)
    is_light = np.dot(fill[:3], _LUMA_WEIGHTS) > 0.5
    text_colour = "black" if is_light else "white"
    page.draw_label(x + width / 2, top, text, align="center", colour=text_colour)


def _draw_stripes(
    page: Canvas, x: float, top: float, width: float, alphas: Sequence[float], scale: ColourScale
) -> None:
    """Draw one word's α as a thin stripe for each layer, with the first layer at the top."""
    colours = [[_colour_of(alpha, scale)] for alpha in alphas]
    extent = (x, x + width - _CELL_GAP, top + _STRIPES_HEIGHT, top)
    page.axes.imshow(colours, extent=extent, aspect="auto", interpolation="none")


def _add_temporal_alpha(
    page: Canvas, all_series: Sequence[TimeSeries], span: Span, scale: ColourScale
) -> None:
    """Add a coloured strip for each layer whose queries are time steps rather than words."""
    page.add_paragraph(
        "α in the layers whose queries are time steps. The model did not see hatched times.",
        size=SMALL_FONT_PT,
        colour=GREY,
    )
    axis = TimeAxis(page, span, left=_label_column_width([series.name for series in all_series]))
    height = ROW_HEIGHT - _CELL_GAP
    for series in all_series:
        page.draw_label(0, page.y, series.name)
        axis.hatch_uncovered(series, height)
        for (start_x, end_x), alpha in zip(axis.to_x(series.spans_us), series.values, strict=True):
            fill = _colour_of(alpha, scale)
            page.draw_box(start_x, page.y, width=end_x - start_x, height=height, fill=fill)
        page.y += ROW_HEIGHT
    axis.add_tick_labels()


def _add_attention(page: Canvas, segment: SegmentFigure) -> None:
    """Add a bar chart of one word's attention over time, for each input that it attends to."""
    page.y += SECTION_GAP
    page.add_paragraph(segment.attention_title, bold=True)
    labels = [
        f"{SOURCE_LABELS[series.name]}, {series.values.sum():.0%}" for series in segment.attention
    ]
    left = _label_column_width(labels)
    axis = TimeAxis(page, segment.span, left)
    for label, series in zip(labels, segment.attention, strict=True):
        peak = max(float(series.values.max()), EPSILON)
        bottom = page.y + _ATTENTION_HEIGHT
        page.draw_label(0, page.y, label)
        page.draw_label(0, page.y + ROW_HEIGHT - GAP, f"peak {peak:.3f}")
        axis.hatch_uncovered(series, _ATTENTION_HEIGHT)
        for (start_x, end_x), weight in zip(axis.to_x(series.spans_us), series.values, strict=True):
            width = _KEY_FRAME_BAR_WIDTH if series.name == KEY_FRAME_SOURCE else end_x - start_x
            height = _ATTENTION_HEIGHT * weight / peak
            page.draw_box(start_x, bottom, width=width, height=-height, fill=_BLUE)  # upwards
        page.draw_box(left, bottom, width=page.width - left, height=0.3, fill=GREY)  # the baseline
        page.y = bottom + GAP
    axis.add_tick_labels()

    notes = ["Each percentage is that input's share of the attention in the layers that read it."]
    if any(series.uncovered_spans(segment.span) for series in segment.attention):
        notes.append("The model did not see hatched times.")
    if segment.patches is not None:
        notes.append("The frames are brighter where the attention is higher.")
    page.add_paragraph(" ".join(notes), size=SMALL_FONT_PT, colour=GREY)


def _add_colour_bar(page: Canvas, quantity: str, scale: ColourScale) -> None:
    page.y += GAP
    label = f"{quantity}, {scale.name}:  {scale.format(scale.low)}"
    left = _label_column_width([label])
    right = min(left + _COLOUR_BAR_WIDTH, page.width - _COLOUR_BAR_LABEL_WIDTH)
    page.draw_label(0, page.y, label)
    page.draw_label(right + _TEXT_PADDING, page.y, scale.format(scale.high))
    values = np.linspace(scale.low, scale.high, _COLOUR_BAR_STEPS)
    gradient = [[_colour_of(value, scale) for value in values]]
    top = page.y + 2
    bottom = page.y + 7.5
    page.axes.imshow(gradient, extent=(left, right, bottom, top), aspect="auto")
    page.y += ROW_HEIGHT


def _label_column_width(labels: Sequence[str]) -> float:
    widest = max((text_width_pt(label, SMALL_FONT_PT) for label in labels), default=0)
    return widest + _TEXT_PADDING


def _colour_of(value: float, scale: ColourScale) -> Rgba:
    colormap = colormaps["RdBu_r" if scale.is_diverging else "viridis"]
    return colormap(float(scale.normalize(value)))


def _evidence_colour(strength: float) -> Rgba:
    """Return white at 0, and ever more blue towards 1, or vermilion towards -1."""
    hue = to_rgb(_BLUE if strength >= 0 else _VERMILION)
    red, green, blue = (1 - abs(strength) * (1 - channel) for channel in hue)
    return red, green, blue, 1
