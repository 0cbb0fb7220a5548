"""Draw a plot of a whole project: a point for each segment, and means with error bars.

The x values of a chart are either all numbers or all category names. Categories that do not fit
under the plot are listed down its left side, and the two axes then swap places.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dvcapp.core.traces.charts import Chart, ChartMean, ChartPoint
from dvcapp.figures.page import (
    COLOURS,
    GREY,
    POINTS_PER_INCH,
    SMALL_FONT_PT,
    text_width_pt,
    wrap_text,
)

# Each series has its own marker, so that colour is never the only cue.
_MARKERS = "os^DvPX<>"

_LINE_HEIGHT_PT = 1.35 * SMALL_FONT_PT
_TEXT_WIDTH_FRACTION = 0.95  # of the figure's width, for the notes and the legend
_LEGEND_HANDLE_PT = 30  # the width of a legend entry apart from its text
_CATEGORY_LABEL_PT_PER_INCH = 24  # A category's label may take a third of the figure's width.
_PLOT_HEIGHT_PT_PER_INCH = 50
_TITLE_AND_AXIS_HEIGHT_PT = 50

_MAX_BOTTOM_CATEGORIES = 6  # With more categories or longer names, they are listed down the side.
_MAX_BOTTOM_NAME_CHARS = 9
_MAX_SPARSE_POINTS = 30  # More points than this are drawn smaller and fainter.
_CATEGORY_WIDTH = 0.7  # what a category's series occupy together; categories are 1 apart
_GOLDEN_RATIO_FRACTION = 0.618
_VALUE_MARGIN_FRACTION = 0.05


@dataclass(frozen=True)
class _Layout:
    """The arrangement of a chart at a given width."""

    series_names: list[str]
    categories: list[str]  # empty if the x values are numbers
    is_horizontal: bool  # whether the categories are listed down the side
    category_label_width_pt: float
    note_lines: list[str]
    legend_columns: int
    plot_height_pt: float
    legend_height_pt: float  # 0 if there is no legend
    notes_height_pt: float


def draw_chart(chart: Chart, width_inches: float, figure: Figure | None = None) -> Figure:
    """Draw a chart into `figure`, or into a new figure that is as tall as the chart needs.

    Each scatter artist has its `ChartPoint`s in the attribute `dots`, so that the window can tell
    which segment was clicked.
    """
    layout = _plan_layout(chart, width_inches)
    if figure is None:
        height_pt = layout.plot_height_pt + layout.legend_height_pt + layout.notes_height_pt
        figure = Figure(figsize=(width_inches, height_pt / POINTS_PER_INCH))

    # From the bottom up come the notes, the legend and the plot, in fractions of the height.
    notes_top = layout.notes_height_pt / POINTS_PER_INCH / figure.get_figheight()
    legend_top = notes_top + layout.legend_height_pt / POINTS_PER_INCH / figure.get_figheight()
    figure.set_layout_engine("constrained", rect=(0, legend_top, 1, 1 - legend_top))

    axes = figure.add_subplot()
    for series_index in range(len(layout.series_names)):
        _draw_series(axes, chart, layout, series_index)
    if chart.has_log_x:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
    _label_axes(axes, chart, layout)
    _limit_value_axis(axes, chart, layout)
    axes.set_axisbelow(True)

    figure.suptitle(chart.title, size="medium", weight="bold")
    if layout.legend_height_pt:
        figure.legend(
            loc="lower center",
            bbox_to_anchor=(0.5, notes_top),
            ncols=layout.legend_columns,
            frameon=False,
            fontsize=SMALL_FONT_PT,
            borderaxespad=0,
            borderpad=0,
            columnspacing=1,
            handletextpad=0.2,
        )
    notes = "\n".join(layout.note_lines)
    figure.text(0.015, 0.005, notes, size=SMALL_FONT_PT, color=GREY, va="bottom")
    return figure


def _plan_layout(chart: Chart, width_inches: float) -> _Layout:
    series_names = list(dict.fromkeys(mean.series for mean in chart.means))
    categories = list(dict.fromkeys(mean.x for mean in chart.means if isinstance(mean.x, str)))
    has_long_names = any(len(name) > _MAX_BOTTOM_NAME_CHARS for name in categories)
    is_horizontal = has_long_names or len(categories) > _MAX_BOTTOM_CATEGORIES

    usable_width_pt = POINTS_PER_INCH * width_inches * _TEXT_WIDTH_FRACTION
    note_lines = wrap_text(" ".join(chart.notes), usable_width_pt, SMALL_FONT_PT)

    widest_name_pt = max(text_width_pt(name, SMALL_FONT_PT) for name in series_names)
    legend_columns = max(1, int(usable_width_pt // (widest_name_pt + _LEGEND_HANDLE_PT)))
    legend_rows = 0
    if any(series_names):  # A single series without a name needs no legend.
        legend_rows = math.ceil(len(series_names) / legend_columns)

    label_width_pt = _CATEGORY_LABEL_PT_PER_INCH * width_inches
    if is_horizontal:
        label_lines = max(len(wrap_text(name, label_width_pt)) for name in categories)
        label_height_pt = 9 * label_lines + 6
        markers_height_pt = 3.5 * len(series_names) + 4
        row_height_pt = max(label_height_pt, markers_height_pt)
        plot_height_pt = _TITLE_AND_AXIS_HEIGHT_PT + len(categories) * row_height_pt
    else:
        plot_height_pt = _PLOT_HEIGHT_PT_PER_INCH * width_inches

    return _Layout(
        series_names=series_names,
        categories=categories,
        is_horizontal=is_horizontal,
        category_label_width_pt=label_width_pt,
        note_lines=note_lines,
        legend_columns=legend_columns,
        plot_height_pt=plot_height_pt,
        legend_height_pt=(_LINE_HEIGHT_PT + 2) * legend_rows,
        notes_height_pt=_LINE_HEIGHT_PT * len(note_lines) + 4,
    )


def _draw_series(axes: Axes, chart: Chart, layout: _Layout, series_index: int) -> None:
    """Draw the points of one series, and its means with their confidence intervals."""
    name = layout.series_names[series_index]
    colour = COLOURS[series_index % len(COLOURS)]
    marker = _MARKERS[series_index % len(_MARKERS)]

    # Within a category, the series stand side by side.
    series_count = len(layout.series_names)
    offset = _CATEGORY_WIDTH * ((series_index + 0.5) / series_count - 0.5)
    category_positions = {
        category: index + offset for index, category in enumerate(layout.categories)
    }

    def position_of(item: ChartPoint | ChartMean) -> float:
        return category_positions[item.x] if isinstance(item.x, str) else item.x

    points = [point for point in chart.points if point.series == name]
    positions = np.array([position_of(point) for point in points], dtype=float)
    if layout.categories:
        # Steps of the golden ratio jitter the points evenly, and the same way every time.
        jitter = np.arange(len(points)) * _GOLDEN_RATIO_FRACTION % 1 - 0.5
        positions += _CATEGORY_WIDTH / 2 / series_count * jitter
    _draw_points(axes, layout, points, positions.tolist(), colour=colour, marker=marker)

    means = sorted((mean for mean in chart.means if mean.series == name), key=position_of)
    mean_positions = [position_of(mean) for mean in means]
    _draw_means(axes, layout, means, mean_positions, name=name, colour=colour, marker=marker)


def _draw_points(
    axes: Axes,
    layout: _Layout,
    points: list[ChartPoint],
    positions: Sequence[float],
    *,
    colour: str,
    marker: str,
) -> None:
    values = [point.y for point in points]
    is_dense = len(points) > _MAX_SPARSE_POINTS
    scatter = axes.scatter(
        x=values if layout.is_horizontal else positions,
        y=positions if layout.is_horizontal else values,
        s=5 if is_dense else 10,
        c=colour,
        marker=marker,
        alpha=0.3 if is_dense else 0.55,
        linewidths=0,
        picker=True,
        pickradius=4,
    )
    vars(scatter)["dots"] = points


def _draw_means(
    axes: Axes,
    layout: _Layout,
    means: Sequence[ChartMean],
    positions: Sequence[float],
    *,
    name: str,
    colour: str,
    marker: str,
) -> None:
    values = np.array([mean.y.value for mean in means])
    # The mean of a single value has no interval. Its bounds become NaN, and its error bars 0.
    bounds = np.array([[mean.y.low, mean.y.high] for mean in means], dtype=float).T  # [2, means]
    errors = np.nan_to_num(abs(bounds - values))
    axes.errorbar(
        x=values if layout.is_horizontal else positions,
        y=positions if layout.is_horizontal else values,
        xerr=errors if layout.is_horizontal else None,
        yerr=None if layout.is_horizontal else errors,
        color=colour,
        marker=marker,
        markersize=3.5,
        markeredgecolor="black",
        ecolor="black" if layout.categories else colour,
        capsize=1.5,
        zorder=3,
        markeredgewidth=0.5,
        linewidth=0.9,
        linestyle="none" if layout.categories else "-",
        label=f" {name}",  # Without the space, the legend would omit a name that starts with "_".
    )


def _label_axes(axes: Axes, chart: Chart, layout: _Layout) -> None:
    categories = layout.categories
    ticks = range(len(categories))
    labels = [_category_label(chart, layout, category) for category in categories]
    if layout.is_horizontal:
        axes.set_xlabel(chart.y_label)
        axes.xaxis.grid(True, linewidth=0.3)
        axes.set_yticks(ticks, labels)
        axes.set_ylim(len(categories) - 0.5, -0.5)  # The first category is at the top.
    else:
        axes.set_xlabel(chart.x_label)
        axes.set_ylabel(chart.y_label)
        axes.yaxis.grid(True, linewidth=0.3)
        if categories:
            axes.set_xticks(ticks, labels)
            axes.set_xlim(-0.5, len(categories) - 0.5)


def _category_label(chart: Chart, layout: _Layout, category: str) -> str:
    """Return a category's name, followed by the distinct sample sizes of its series."""
    name = "\n".join(wrap_text(category, layout.category_label_width_pt))
    sizes = sorted({mean.y.count for mean in chart.means if mean.x == category})
    separator = " " if layout.is_horizontal else "\n"
    return f"{name}{separator}(n = {'/'.join(map(str, sizes))})"


def _limit_value_axis(axes: Axes, chart: Chart, layout: _Layout) -> None:
    """Fit the value axis of a dense chart to its points.

    The confidence interval of two or three values can be far wider than all the data. Such an
    interval then runs off the edge, instead of squeezing everything else.
    """
    values = [point.y for point in chart.points]
    margin = (max(values) - min(values)) * _VALUE_MARGIN_FRACTION
    if margin == 0 or len(values) <= _MAX_SPARSE_POINTS:
        return
    low, high = axes.get_xlim() if layout.is_horizontal else axes.get_ylim()
    low = max(low, min(values) - margin)
    high = min(high, max(values) + margin)
    if layout.is_horizontal:
        axes.set_xlim(low, high)
    else:
        axes.set_ylim(low, high)
