"""A plot of a whole project: a dot for each segment, and means with their intervals."""

import math
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dvcapp.core.traces.charts import Chart, ChartMean, ChartPoint
from dvcapp.figures.page import GREY, SMALL_FONT_PT, text_width_pt, wrap_text

# Okabe and Ito's colours, and a shape for each, so that neither is the only sign.
_COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"
_SHAPES = "os^DvPX<>"
_LINE_PT = 1.35 * SMALL_FONT_PT
_FEW = 30  # dots
_MOST_UPRIGHT = 3  # long names, or any more, are listed down the side


def draw_chart(chart: Chart, inches: float, figure: Figure | None = None) -> Figure:
    """Draw into a figure of a given size, or else make one. A dot's artist has it in `points`."""
    series = list(dict.fromkeys(mean.series for mean in chart.means))
    names = list(dict.fromkeys(mean.x for mean in chart.means if isinstance(mean.x, str)))
    sideways = any(len(name) > 9 for name in names) or len(names) > 2 * _MOST_UPRIGHT
    notes = wrap_text(" ".join(chart.notes), 72 * inches * 0.95, SMALL_FONT_PT)
    widest = max(text_width_pt(name, SMALL_FONT_PT) for name in series) + 30
    columns = max(1, int(72 * inches * 0.95 // widest))
    legend_pt = (_LINE_PT + 2) * math.ceil(len(series) / columns) * any(series)
    notes_pt = _LINE_PT * len(notes) + 4
    row_pt = 6 + 9 * max((len(wrap_text(name, 24 * inches)) for name in names), default=0)
    plot_pt = 50 + len(names) * max(row_pt, 3.5 * len(series) + 4) if sideways else 50 * inches
    if figure is None:
        figure = Figure((inches, (plot_pt + legend_pt + notes_pt) / 72))
    share = notes_pt / 72 / figure.get_figheight()
    figure.set_layout_engine("constrained", rect=(0, share, 1, 1 - share))
    axes = figure.add_subplot()
    for number, look in enumerate(zip(series, cycle(_COLOURS), cycle(_SHAPES), strict=False)):
        shift = 0.7 * ((number + 0.5) / len(series) - 0.5)
        _draw_series(
            axes,
            chart,
            *look,
            {n: k + shift for k, n in enumerate(names)},
            sideways,
            0.35 / len(series),
        )
    along, across = (axes.yaxis, axes.xaxis) if sideways else (axes.xaxis, axes.yaxis)
    along.set_label_text("" if sideways else chart.x_label)
    across.set_label_text(chart.y_label)
    across.grid(True, linewidth=0.3)
    if names:
        counts = [sorted({m.y.count for m in chart.means if m.x == name}) for name in names]
        gap = " " if sideways else "\n"
        labels = [
            "\n".join(wrap_text(name, 24 * inches)) + f"{gap}(n = {'/'.join(map(str, own))})"
            for name, own in zip(names, counts, strict=True)
        ]
        along.set_ticks(range(len(names)), labels)
        axes.set(
            **{"ylim": (len(names) - 0.5, -0.5)} if sideways else {"xlim": (-0.5, len(names) - 0.5)}
        )
    # The interval of two or three values can dwarf all else. It then runs off the edge.
    values = [dot.y for dot in chart.points]
    room, (low, high) = (max(values) - min(values)) * 0.05, across.get_view_interval()
    if room and len(values) > _FEW:
        limits = max(low, min(values) - room), min(high, max(values) + room)
        axes.set(**{"xlim" if sideways else "ylim": limits})
    axes.set_axisbelow(True)
    figure.suptitle(chart.title, size="medium", weight="bold")
    if any(series):
        figure.legend(
            loc="lower center",
            bbox_to_anchor=(0.5, share),
            ncols=columns,
            frameon=False,
            fontsize=SMALL_FONT_PT,
            borderaxespad=0,
            borderpad=0,
            columnspacing=1,
            handletextpad=0.2,
        )
        below = share + legend_pt / 72 / figure.get_figheight()
        figure.set_layout_engine("constrained", rect=(0, below, 1, 1 - below))
    figure.text(0.015, 0.005, "\n".join(notes), size=SMALL_FONT_PT, color=GREY, va="bottom")
    return figure


def _draw_series(
    axes: Axes,
    chart: Chart,
    series: str,
    colour: str,
    shape: str,
    places: dict[str, float],
    sideways: bool,
    room: float,
) -> None:
    def xs(points: list[ChartPoint] | list[ChartMean]) -> list[float]:
        return [places[p.x] if isinstance(p.x, str) else p.x for p in points]

    dots = [dot for dot in chart.points if dot.series == series]
    means = sorted((m for m in chart.means if m.series == series), key=lambda m: xs([m]))
    along, across = "yx" if sideways else "xy"
    # Dots of one name are spread a little, by the golden ratio so that each time is the same.
    spread_by = room * (np.arange(len(dots)) * 0.618 % 1 - 0.5) * bool(places)
    spread: dict[str, Any] = {along: xs(dots) + spread_by, across: [dot.y for dot in dots]}
    cloud = axes.scatter(
        **spread,
        s=5 if len(dots) > _FEW else 10,
        c=colour,
        marker=shape,
        alpha=0.3 if len(dots) > _FEW else 0.55,
        linewidths=0,
        picker=True,
        pickradius=4,
    )
    vars(cloud)["dots"] = dots
    values = np.array([mean.y.value for mean in means])
    ends = np.array([[m.y.low, m.y.high] for m in means], float).T
    reach = np.nan_to_num(abs(ends - values))
    bars: dict[str, Any] = {along: xs(means), across: values, f"{across}err": reach}
    axes.errorbar(
        **bars,
        color=colour,
        marker=shape,
        markersize=3.5,
        markeredgecolor="black",
        ecolor="black" if places else colour,
        capsize=1.5,
        zorder=3,
        markeredgewidth=0.5,
        linewidth=0.9,
        linestyle="none" if places else "-",
        label=f" {series}",  # a name that begins with "_" would be left out
    )
