"""What an extractor makes of a video."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.time import SECOND_US, Span


@dataclass(frozen=True, eq=False)
class Features:
    """Vectors in time order, each with the span that it stands for."""

    rows: NDArray[np.float32]  # [n, ...]
    spans_us: NDArray[np.int64]  # [n, 2]

    def during(self, span: Span) -> "Features":
        """Return the rows that overlap `span`, or the nearest row if none does."""
        return self.take(row_indices_during(self.spans_us, span))

    def take(self, numbers: NDArray[np.intp]) -> "Features":
        return Features(self.rows[numbers], self.spans_us[numbers])


def row_indices_during(
    spans_us: NDArray[np.int64], span: Span, max_rows: int = 0
) -> NDArray[np.intp]:
    """Return the numbers of the rows that `Features.during` gives, evenly thinned to `max_rows`."""
    first = min(int(np.searchsorted(spans_us[:, 1], span.start_us, "right")), len(spans_us) - 1)
    count = max(int(np.searchsorted(spans_us[:, 0], span.end_us)) - first, 1)
    return first + np.linspace(0, count - 1, min(count, max_rows or count)).round().astype(np.intp)


@dataclass(frozen=True, eq=False)
class StridedFeatures:
    """One kind of features as the papers' models take them: a row for each stride."""

    rows: NDArray[np.float32]  # [n, width]
    stride_us: int  # 0 where there is a row for each event instead
    duration_us: int
    origin: Literal["extracted", "published", "silence"]


FEATURE_KINDS = "dinov2", "whisper", "vggish", "i3d", "app-mot", "coot"
AUDIO_FEATURE_KINDS = "whisper", "vggish"
STRIDES_US = {"dinov2": SECOND_US, "whisper": SECOND_US, "vggish": 960_000, "i3d": 2_560_000}


def strided_spans(count: int, stride_us: int) -> NDArray[np.int64]:
    return (np.arange(count, dtype=np.int64)[:, None] + (0, 1)) * stride_us


def second_spans(duration_us: int) -> NDArray[np.int64]:
    """Cut a video into seconds, [n, 2]. The last one takes up the remainder."""
    edges = np.arange(max(1, round(duration_us / SECOND_US)) + 1, dtype=np.int64) * SECOND_US
    edges[-1] = duration_us
    return np.stack([edges[:-1], edges[1:]], axis=1)
