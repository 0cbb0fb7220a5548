"""Draw a team's progress, its pace, and what became of the drafts, over time."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import accumulate

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dvcapp.core.quality.overview import PERIODS, TeamOverview, WorkSeries, WorkTotals
from dvcapp.figures.page import GREY

_Measure = Callable[[WorkTotals], float | None]

_SIZE_IN = 9.0, 5.2
_COLOURS = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"  # Okabe and Ito's
_MODEL_COLOURS = "#332288", "#999933", "#882255", "#44aa99"  # Paul Tol's
_MARKERS = "osD^vPX"
_FATE_LINES = {"Accepted": "-", "Rejected": ":"}
_MAX_NAME_CHARS = 24


def draw_overview(overview: TeamOverview) -> Figure:
    """Return a figure of four plots that share their time axis. Call it in `figure_style`."""
    figure = Figure(figsize=_SIZE_IN, layout="constrained")
    (progress, pace), (by_person, by_model) = figure.subplots(2, 2, sharex=True)
    people = _styles(overview.annotators, _COLOURS)
    models = _styles(overview.models, _MODEL_COLOURS)

    _draw_progress(progress, overview, people)
    pace.set_title(f"Events an hour, by {overview.period}", loc="left")
    for name, series in overview.annotators.items():
        _plot(pace, overview, series, lambda totals: totals.events_per_hour, people[name])
    pace.set_ylim(0, 1.1 * pace.get_ylim()[1])
    _draw_fates(by_person, overview, overview.annotators, people, "person")
    _draw_fates(by_model, overview, overview.models, models, "model")

    for axes in (progress, pace, by_person, by_model):
        axes.grid(axis="y", color="#e6e6e6")
        if not any(len(np.asarray(line.get_xdata())) for line in axes.lines):
            axes.text(0.5, 0.5, "Nothing to show yet", ha="center", transform=axes.transAxes)
    _set_time_axis([by_person, by_model], overview)
    team = Line2D([], [], color="black", label="Anyone")
    fates = [
        Line2D([], [], color=GREY, ls=style, label=fate) for fate, style in _FATE_LINES.items()
    ]
    handles = [team, *people.values(), *models.values(), *fates]
    # Matplotlib would leave out a handle whose own label begins with an underscore.
    labels = [str(handle.get_label()) for handle in handles]
    figure.legend(handles, labels, loc="outside right upper", frameon=False)
    return figure


def _styles(series_by_name: Mapping[str, WorkSeries], colours: Sequence[str]) -> dict[str, Line2D]:
    """Return a line for each name, which has its style and stands for it in the legend."""
    return {
        name: Line2D(
            [],
            [],
            color=colours[index % len(colours)],
            marker=_MARKERS[index % len(_MARKERS)],
            markersize=3,
            label="\n".join(textwrap.wrap(name, _MAX_NAME_CHARS, max_lines=3)),
        )
        for index, name in enumerate(series_by_name)
    }


def _draw_progress(axes: Axes, overview: TeamOverview, styles: Mapping[str, Line2D]) -> None:
    axes.set_title(overview.summary.rstrip("."), loc="left")
    length = PERIODS[overview.period]
    for name, series in overview.annotators.items():
        starts = list(series.by_period)
        times = [starts[0], *(start + length for start in starts)]
        counts = [0, *accumulate(totals.videos for totals in series.by_period.values())]
        _draw_line(axes, times, counts, styles[name])
    if overview.done_times:
        imported_count = overview.done_count - len(overview.done_times)
        done_counts = range(imported_count + 1, overview.done_count + 1)
        axes.step(
            np.array(overview.done_times), done_counts, where="post", color="black", linewidth=1
        )
    axes.set_ylim(0, 1.05 * max(overview.video_count, 1))
    axes.yaxis.set_major_locator(MaxNLocator(nbins=5, integer=True))


def _draw_fates(
    axes: Axes,
    overview: TeamOverview,
    series_by_name: Mapping[str, WorkSeries],
    styles: Mapping[str, Line2D],
    subject: str,
) -> None:
    axes.set_title(f"Drafts accepted and rejected, by {subject}", loc="left")
    for name, series in series_by_name.items():
        for fate, line_style in _FATE_LINES.items():
            _plot(axes, overview, series, _share_of(fate), styles[name], line_style)
    axes.set_ylim(-0.03, 1.03)
    axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))


def _share_of(fate: str) -> _Measure:
    return lambda totals: totals.drafts.values[fate]


def _plot(
    axes: Axes,
    overview: TeamOverview,
    series: WorkSeries,
    measure: _Measure,
    style: Line2D,
    line_style: str = "-",
) -> None:
    """Draw a point in the middle of each period that has a value."""
    half_period = PERIODS[overview.period] / 2
    values = {start + half_period: measure(totals) for start, totals in series.by_period.items()}
    points = {time: value for time, value in values.items() if value is not None}
    _draw_line(axes, list(points), list(points.values()), style, line_style)


def _draw_line(
    axes: Axes,
    times: Sequence[datetime],
    values: Sequence[float],
    style: Line2D,
    line_style: str = "-",
) -> None:
    if times:
        [line] = axes.plot(np.array(times), values)
        line.update_from(style)
        line.set(transform=axes.transData, linestyle=line_style, linewidth=1)
        if line_style != "-":
            line.set_markerfacecolor("white")


def _set_time_axis(bottom_axes: Sequence[Axes], overview: TeamOverview) -> None:
    starts = [start for series in overview.annotators.values() for start in series.by_period]
    for axes in bottom_axes:
        if starts:
            locator = AutoDateLocator(tz=UTC, minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_locator(locator)
            formatter = ConciseDateFormatter(locator, tz=UTC)  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_formatter(formatter)
            axes.set_xlim(np.array([min(starts), max(starts) + PERIODS[overview.period]]).tolist())
            axes.set_xlabel("Time (UTC)", color=GREY)
        else:
            axes.set_xticks([])
