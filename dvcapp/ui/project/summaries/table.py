"""The summaries of a project's videos, with totals that follow each change."""

from collections import Counter
from collections.abc import Iterator, Mapping

from dvcapp.core.quality.review_progress import PROGRESS_NOT_LOADED, ReviewProgress, ReviewStage
from dvcapp.store.videos import VideoCatalog


class SummaryTable(Mapping[str, ReviewProgress]):
    """Each video's summary by its id, which is `PROGRESS_NOT_LOADED` until it has been put here.

    The totals count the summaries that have been put, and an edit never has to go through all.
    """

    def __init__(self, videos: VideoCatalog) -> None:
        self._videos = videos
        self._loaded: dict[str, ReviewProgress] = {}
        self.stage_counts: Counter[ReviewStage] = Counter()
        self.flagged_count = 0  # of videos
        self.concluded_ids: set[str] = set()

    def __getitem__(self, video_id: str) -> ReviewProgress:
        if video_id in self._videos:
            return self._loaded.get(video_id, PROGRESS_NOT_LOADED)
        return self._loaded[video_id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._videos)

    def __len__(self) -> int:
        return len(self._videos)

    @property
    def is_complete(self) -> bool:
        """Whether no summary is `PROGRESS_NOT_LOADED`."""
        return len(self._loaded) >= len(self._videos)

    def is_loaded(self, video_id: str) -> bool:
        return video_id in self._loaded

    def put(self, video_id: str, summary: ReviewProgress) -> None:
        """Set a video's summary, and update the totals."""
        if video_id in self._loaded:
            self._count(self._loaded[video_id], -1)
        self._loaded[video_id] = summary
        self._count(summary, 1)
        if summary.is_concluded:
            self.concluded_ids.add(video_id)
        else:
            self.concluded_ids.discard(video_id)

    def _count(self, summary: ReviewProgress, step: int) -> None:
        self.stage_counts[summary.stage] += step
        if summary.flagged:
            self.flagged_count += step
