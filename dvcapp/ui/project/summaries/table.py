"""The summaries of a project's videos, with totals that follow each change."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from dvcapp.core.annotation.records import Event, Video
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.quality.review_progress import (
    PROGRESS_NOT_LOADED,
    ReviewProgress,
    ReviewStage,
    ReviewTally,
    summarise_review,
)
from dvcapp.store.project import Project
from dvcapp.store.videos import VideoCatalog
from dvcapp.workflows.videos import is_missing


@dataclass(frozen=True)
class SummaryBatch:
    """What the video list shows about some videos."""

    progress: dict[str, ReviewProgress]  # by video id
    missing_ids: set[str]  # of those that lack their file


def read_summaries(project: Project, videos: Sequence[Video], annotator: str) -> SummaryBatch:
    missing_ids = {video.id for video in videos if is_missing(video)}
    return SummaryBatch(project.load_review_progress(videos, annotator), missing_ids)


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
        self.missing_ids: set[str] = set()  # known for the videos whose summaries are loaded
        self._tally = ReviewTally()  # of the events that `put_edited` was last given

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

    def put_batch(self, batch: SummaryBatch, video_ids: Iterable[str]) -> None:
        """Take these videos' summaries from a batch."""
        for video_id in video_ids:
            self._put(video_id, batch.progress[video_id])
            self._set_missing(video_id, missing=video_id in batch.missing_ids)

    def put_edited(
        self, annotations: VideoAnnotations, annotator: str, events: Sequence[Event], *, blind: bool
    ) -> None:
        """Summarise the video that is being edited. `events` are the annotator's."""
        video, decision = annotations.video, annotations.decisions.get(annotator)
        summary = summarise_review(
            video, annotations.runs, events, decision, blind=blind, tally=self._tally
        )
        self._put(video.id, summary)

    def check_file(self, video: Video) -> None:
        """Look whether a video's file is there, and update `missing_ids`."""
        self._set_missing(video.id, missing=is_missing(video))

    def _set_missing(self, video_id: str, *, missing: bool) -> None:
        if missing:
            self.missing_ids.add(video_id)
        else:
            self.missing_ids.discard(video_id)

    def _put(self, video_id: str, summary: ReviewProgress) -> None:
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
