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
        first = int(np.searchsorted(self.spans_us[:, 1], span.start_us, side="right"))
        first = min(first, len(self.rows) - 1)
        stop = max(int(np.searchsorted(self.spans_us[:, 0], span.end_us)), first + 1)
        return Features(self.rows[first:stop], self.spans_us[first:stop])


@dataclass(frozen=True, eq=False)
class Stream:
    """One kind of features as the papers' models take them: a row for each stride."""

    rows: NDArray[np.float32]  # [n, width]
    stride_us: int  # 0 where there is a row for each event instead
    duration_us: int
    origin: Literal["extracted", "published", "silence"]


FEATURE_KINDS = "dinov2", "whisper", "vggish", "i3d", "app-mot", "coot"
SOUND_KINDS = "whisper", "vggish"
STRIDES_US = {"dinov2": SECOND_US, "whisper": SECOND_US, "vggish": 960_000, "i3d": 2_560_000}


def strided_spans(count: int, stride_us: int) -> NDArray[np.int64]:
    return (np.arange(count, dtype=np.int64)[:, None] + (0, 1)) * stride_us


def second_spans(duration_us: int) -> NDArray[np.int64]:
    """Cut a video into seconds, [n, 2]. The last one takes up the remainder."""
    edges = np.arange(max(1, round(duration_us / SECOND_US)) + 1, dtype=np.int64) * SECOND_US
    edges[-1] = duration_us
    return np.stack([edges[:-1], edges[1:]], axis=1)
