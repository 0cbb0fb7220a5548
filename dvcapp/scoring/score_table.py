"""The inputs, the result and the arithmetic that all the evaluation protocols share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from statistics import fmean

from dvcapp.core.annotation.records import Caption

CaptionsByVideo = Mapping[str, Sequence[Caption]]  # by the video's name


@dataclass(frozen=True)
class ScoreTable:
    """The result of an evaluation, by metric. Scores are not multiplied by 100."""

    scores: dict[str, float]
    by_video: dict[str, dict[str, float]]  # only the metrics that are means over videos
    missing: tuple[str, ...] = ()  # the metrics that were left out because Java is not installed
    by_threshold: dict[float, dict[str, float]] = field(default_factory=dict)  # by tIoU


def column_means(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Return the mean of each metric over the rows, which must all have the same metrics."""
    if not rows:
        return {}
    return {metric: fmean(row[metric] for row in rows) for metric in rows[0]}


def f1_score(precision: float, recall: float) -> float:
    if precision + recall == 0:
        return 0.0
    return 2 * precision * recall / (precision + recall)


def reference_videos(references: Sequence[CaptionsByVideo]) -> list[str]:
    """Return the names of the videos in any of the reference files, once each and in order."""
    return list(dict.fromkeys(name for reference_file in references for name in reference_file))


def scorer_versions() -> str:
    """Return the versions of the code that computes the scores."""
    return f"dvcapp {version('dvcapp')} on pycocoevalcap {version('pycocoevalcap')}"
