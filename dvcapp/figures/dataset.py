"""The plots of a dataset card."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dvcapp.figures.page import render_figure

_BINS = 30
_COLOUR = "#0072b2"
_SHOWN_PERCENTILE = 99  # a few very large values would squeeze all the others into one bar


def draw_statistics(
    lengths_s: Sequence[float],
    word_counts: Sequence[int],
    event_counts: Sequence[int],
    events_by_origin: Mapping[str, int],
) -> bytes:
    """Return a PNG with three histograms, and a bar for each origin of the events."""
    draw = partial(_draw, lengths_s, word_counts, event_counts, events_by_origin)
    return render_figure(draw, ".png", warn=lambda message: None)  # it has no text of a user's


def _draw(
    lengths_s: Sequence[float],
    word_counts: Sequence[int],
    event_counts: Sequence[int],
    events_by_origin: Mapping[str, int],
) -> Figure:
    figure = Figure(figsize=(5, 3.2), layout="constrained")
    lengths, words, events, origins = figure.subplots(nrows=2, ncols=2).flat
    _draw_histogram(lengths, lengths_s, "Seconds in an event", "Events", whole_numbers=False)
    _draw_histogram(words, word_counts, "Words in a caption", "Captions", whole_numbers=True)
    _draw_histogram(events, event_counts, "Events in a video", "Videos", whole_numbers=True)
    origins.barh(list(events_by_origin), list(events_by_origin.values()), color=_COLOUR)
    origins.invert_yaxis()
    origins.set_xlabel("Events")
    origins.xaxis.set_major_locator(MaxNLocator(nbins=4, integer=True))
    return figure


def _draw_histogram(
    axes: Axes, values: Sequence[float], x_label: str, y_label: str, *, whole_numbers: bool
) -> None:
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.yaxis.set_major_locator(MaxNLocator(nbins=4, integer=True))
    if not values:
        return
    limit = max(1.0, float(np.percentile(values, _SHOWN_PERCENTILE, method="higher")))
    if whole_numbers:
        width = np.ceil((limit + 1) / _BINS)
        edges = np.arange(-0.5, limit + width, width)
        axes.xaxis.set_major_locator(MaxNLocator(nbins=6, integer=True))
    else:
        edges = np.linspace(0, limit, _BINS + 1)
    if max(values) > limit:
        axes.set_xlabel(f"{x_label} (the last bar has all above)")
    axes.hist(np.minimum(values, limit), bins=edges.tolist(), color=_COLOUR, rwidth=0.9)
