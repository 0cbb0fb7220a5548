"""What a figure shows, apart from how it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.statistics import Estimate
from dvcapp.core.time import Span
from dvcapp.core.traces.heatmaps import Grid, Scale
from dvcapp.core.traces.time_series import Strip

SUFFIXES = ".pdf", ".svg", ".png"  # of a figure's file
PLOTS = {
    "layers": "α by layer",
    "score": "α against CIDEr",
    "edits": "α against the size of the human edit",
    "margins": "α against the margin",
    "seeds": "CIDEr across seeds",
    "categories": "CIDEr by category and modality",
}


@dataclass(frozen=True)
class Dot:
    series: str
    x: float | str
    y: float
    video: str = ""  # with `span`, where it is one segment's
    span: Span | None = None
    draft_id: str = ""


@dataclass(frozen=True)
class Mean:
    series: str
    x: float | str
    y: Estimate


@dataclass
class Chart:
    """A plot of the whole project."""

    title: str
    x_label: str
    y_label: str
    dots: list[Dot] = field(default_factory=list)
    means: list[Mean] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    systems: Sequence[str] = ()  # the keys of the models that it shows
    left_out: str = ""  # a warning about those that it does not


@dataclass(frozen=True, eq=False)
class Plate:
    """One segment."""

    title: str
    span: Span
    frames: Sequence[tuple[int, NDArray[np.uint8]]]  # each with its time
    references: Sequence[str]
    grids: Sequence[Grid]
    moments: Sequence[Sequence[Strip]]  # for each grid that is no difference
    scale: Scale
    difference_scale: Scale
    attention: Sequence[Strip]
    attention_title: str
    patches: NDArray[np.float32] | None  # within `frames`
    notes: Sequence[str]
