"""The data of a figure that shows one whole video: its references against models' captions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.annotation.records import Caption


@dataclass(frozen=True)
class StripRow:
    """The captions of one annotator or one model, in start order."""

    title: str
    captions: Sequence[Caption]


@dataclass(frozen=True, eq=False)
class VideoStrip:
    """A video's frames, over a timeline with one row for each source of captions."""

    title: str
    duration_us: int
    frames: Sequence[tuple[int, NDArray[np.uint8]]]  # each with its time in microseconds
    rows: Sequence[StripRow]
    notes: Sequence[str]
