"""The feature vectors that extractors compute from a video, and their place in time."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.time import SECOND_US, Span

FEATURE_KINDS = "dinov2", "whisper", "vggish", "i3d", "app-mot", "coot"
AUDIO_FEATURE_KINDS = "whisper", "vggish"
STRIDES_US = {"dinov2": SECOND_US, "whisper": SECOND_US, "vggish": 960_000, "i3d": 2_560_000}


@dataclass(frozen=True, eq=False)
class Features:
    """Feature vectors in time order, each with the span of the video that it describes."""

    rows: NDArray[np.float32]  # [n, ...]
    spans_us: NDArray[np.int64]  # [n, 2]

    def take(self, indices: NDArray[np.intp]) -> "Features":
        """Return the rows at these indices."""
        return Features(self.rows[indices], self.spans_us[indices])


@dataclass(frozen=True, eq=False)
class StridedFeatures:
    """One kind of features in the form that the papers' models take: one row per stride."""

    rows: NDArray[np.float32]  # [n, width]
    stride_us: int  # 0 if there is one row per event instead
    duration_us: int
    origin: Literal["extracted", "published", "custom", "silence"]


def row_indices_during(
    spans_us: NDArray[np.int64], span: Span, max_rows: int = 0
) -> NDArray[np.intp]:
    """Return the indices of the rows that overlap `span`, or of the nearest row if none does.

    If more than `max_rows` overlap, they are subsampled evenly. A `max_rows` of 0 keeps them all.
    """
    first = int(np.searchsorted(spans_us[:, 1], span.start_us, side="right"))
    first = min(first, len(spans_us) - 1)
    stop = int(np.searchsorted(spans_us[:, 0], span.end_us))
    overlapping = max(stop - first, 1)
    kept = min(overlapping, max_rows) if max_rows else overlapping
    return first + np.linspace(0, overlapping - 1, kept).round().astype(np.intp)


def strided_spans(count: int, stride_us: int) -> NDArray[np.int64]:
    """Return `count` consecutive spans of one stride each, as an array of shape [count, 2]."""
    indices = np.arange(count, dtype=np.int64)
    return np.stack([indices, indices + 1], axis=1) * stride_us


def second_spans(duration_us: int) -> NDArray[np.int64]:
    """Cut a video into spans of one second, [n, 2]. The last span absorbs the remainder."""
    count = max(1, round(duration_us / SECOND_US))
    edges = np.arange(count + 1, dtype=np.int64) * SECOND_US
    edges[-1] = duration_us
    return np.stack([edges[:-1], edges[1:]], axis=1)
