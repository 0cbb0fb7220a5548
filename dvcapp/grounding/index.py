"""A video's index, which holds the embeddings of evenly spaced frames and is kept in the cache."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.time import SECOND_US, Span
from dvcapp.media import cache

FRAME_INTERVAL_US = 2 * SECOND_US
_MIN_FRAMES = 4
_ENTRY_NAME = "siglip-frames"  # change this with the model or with the choice of frames


@dataclass(frozen=True, eq=False)
class VideoIndex:
    """The video is cut into `frame_count` equal slots, each with the frame at its centre."""

    duration_us: int
    file_size: int  # in bytes, by which a search notices that the file has been replaced
    embeddings: NDArray[np.float16]  # [frames, width]; only the first slots' until it is complete

    @property
    def frame_count(self) -> int:
        return max(_MIN_FRAMES, round(self.duration_us / FRAME_INTERVAL_US))

    @property
    def is_complete(self) -> bool:
        return len(self.embeddings) >= self.frame_count

    def without_embeddings(self) -> "VideoIndex":
        """Return a copy that takes no memory, and still tells the times of slots."""
        return replace(self, embeddings=self.embeddings[:0].copy())

    def frame_times_us(self) -> list[int]:
        return Span(0, self.duration_us).centres(self.frame_count)

    def span_of(self, slots: slice) -> Span:
        """Return the time that a run of slots covers."""
        count = self.frame_count
        return Span(self.duration_us * slots.start // count, self.duration_us * slots.stop // count)

    def slots_in(self, span: Span) -> slice:
        """Return the slots whose frames lie inside a span."""

        def frames_before(time_us: int) -> int:
            count = np.ceil(time_us * self.frame_count / self.duration_us - 0.5)
            return int(np.clip(count, 0, self.frame_count))

        return slice(frames_before(span.start_us), frames_before(span.end_us))


def load_index(fingerprint: str) -> VideoIndex | None:
    """Return as much of a video's index as has been built, or None if there is none."""
    arrays = cache.load(fingerprint, _ENTRY_NAME)
    if arrays is None:
        return None
    duration_us, file_size = arrays["video"].tolist()
    return VideoIndex(duration_us, file_size, arrays["embeddings"])


def store_index(fingerprint: str, index: VideoIndex) -> None:
    """Cache an index, which may be partial, in place of any earlier one."""
    video = np.array([index.duration_us, index.file_size], np.int64)
    cache.store(fingerprint, _ENTRY_NAME, {"video": video, "embeddings": index.embeddings})
