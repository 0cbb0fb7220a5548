"""Count a dataset's videos, events and words, for each of its splits."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.core.text import split_words
from dvcapp.workflows.research.evaluation_inputs import read_references


@dataclass(frozen=True)
class SplitStatistics:
    """The size of one split. The field names are the keys of `dvcapp statistics --json`."""

    dataset: str
    split: str  # empty for the videos that are in none
    videos: int
    events: int  # of all annotators
    events_per_video: float  # the mean for one annotator
    words_per_caption: float


def split_statistics(path: Path, warn: Callable[[str], None]) -> list[SplitStatistics]:
    """Describe each split of an annotation file, a folder of them, or a project's labels."""
    videos_by_split = defaultdict(list)
    for caption_set in read_references(path, annotators=(), warn=warn):
        for video in caption_set.videos.values():
            for split in video.splits or ("",):
                videos_by_split[split].append(video)
    return [_describe(path.name, split, videos) for split, videos in videos_by_split.items()]


def _describe(dataset: str, split: str, videos: Sequence[CaptionedVideo]) -> SplitStatistics:
    """`videos` holds a video once for each of its annotators."""
    word_counts = [len(split_words(caption.text)) for each in videos for caption in each.captions]
    return SplitStatistics(
        dataset=dataset,
        split=split,
        videos=len({video.name for video in videos}),
        events=len(word_counts),
        events_per_video=len(word_counts) / len(videos),
        words_per_caption=sum(word_counts) / max(len(word_counts), 1),
    )
