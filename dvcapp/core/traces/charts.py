"""The data that figures show, kept apart from the code that draws them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.statistics import IntervalEstimate
from dvcapp.core.time import Span
from dvcapp.core.traces.heatmaps import AlphaMatrix, ColourScale
from dvcapp.core.traces.time_series import TimeSeries

FIGURE_SUFFIXES = ".pdf", ".svg", ".png"
PLOT_TITLES = {
    "layers": "α by layer",
    "score": "α against CIDEr",
    "edits": "α against the size of the human edit",
    "margins": "α against the margin",
    "seeds": "CIDEr across seeds",
    "categories": "CIDEr by category and modality",
}
ALPHA_PLOTS = ("layers", "score", "edits", "margins")  # those that show α


@dataclass(frozen=True)
class ChartPoint:
    """One point of a scatter plot. The last three fields are set if it stands for one segment."""

    series: str
    x: float | str  # text for a categorical axis
    y: float
    video: str = ""
    span: Span | None = None
    draft_id: str = ""


@dataclass(frozen=True)
class ChartMean:
    """The mean of a group of points, which is drawn with its confidence interval."""

    series: str
    x: float | str
    y: IntervalEstimate


@dataclass
class Chart:
    """A plot over the segments of a whole project."""

    title: str
    x_label: str
    y_label: str
    points: list[ChartPoint] = field(default_factory=list)
    means: list[ChartMean] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    model_keys: Sequence[str] = ()  # of the models that it shows
    omission_warning: str = ""  # names the models that it leaves out
    has_log_x: bool = False


@dataclass(frozen=True, eq=False)
class SegmentFigure:
    """The figure of one segment: its frames, α heatmaps and attention."""

    title: str
    span: Span
    frames: Sequence[tuple[int, NDArray[np.uint8]]]  # each with its time in microseconds
    references: Sequence[str]
    matrices: Sequence[AlphaMatrix]
    temporal_alpha: Sequence[Sequence[TimeSeries]]  # for each matrix, except a difference
    scale: ColourScale
    difference_scale: ColourScale
    attention: Sequence[TimeSeries]
    attention_title: str
    patches: NDArray[np.float32] | None  # attention within `frames`, [frames, height, width]
    notes: Sequence[str]
