"""What a figure shows, apart from how it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.statistics import IntervalEstimate
from dvcapp.core.time import Span
from dvcapp.core.traces.heatmaps import AlphaMatrix, ColourScale
from dvcapp.core.traces.time_series import TimeSeries

FIGURE_SUFFIXES = ".pdf", ".svg", ".png"  # of a figure's file
PLOT_TITLES = {
    "layers": "α by layer",
    "score": "α against CIDEr",
    "edits": "α against the size of the human edit",
    "margins": "α against the margin",
    "seeds": "CIDEr across seeds",
    "categories": "CIDEr by category and modality",
}


@dataclass(frozen=True)
class ChartPoint:
    series: str
    x: float | str
    y: float
    video: str = ""  # with `span`, where it is one segment's
    span: Span | None = None
    draft_id: str = ""


@dataclass(frozen=True)
class ChartMean:
    series: str
    x: float | str
    y: IntervalEstimate


@dataclass
class Chart:
    """A plot of the whole project."""

    title: str
    x_label: str
    y_label: str
    points: list[ChartPoint] = field(default_factory=list)
    means: list[ChartMean] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    model_keys: Sequence[str] = ()  # the keys of the models that it shows
    omission_warning: str = ""  # a warning about those that it does not


@dataclass(frozen=True, eq=False)
class SegmentFigure:
    """One segment."""

    title: str
    span: Span
    frames: Sequence[tuple[int, NDArray[np.uint8]]]  # each with its time
    references: Sequence[str]
    matrices: Sequence[AlphaMatrix]
    temporal_alpha: Sequence[Sequence[TimeSeries]]  # for each grid that is no difference
    scale: ColourScale
    difference_scale: ColourScale
    attention: Sequence[TimeSeries]
    attention_title: str
    patches: NDArray[np.float32] | None  # within `frames`
    notes: Sequence[str]
