"""What every protocol takes and gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from dvcapp.core.annotation.records import Caption

CaptionsByVideo = Mapping[str, Sequence[Caption]]  # by video


@dataclass(frozen=True)
class ScoreTable:
    """Scores are unscaled."""

    scores: dict[str, float]
    by_video: dict[str, dict[str, float]]  # of the scores that are means over videos
    missing: tuple[str, ...] = ()  # for want of Java
    by_threshold: dict[float, dict[str, float]] = field(default_factory=dict)


def column_means(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {name: fmean(row[name] for row in rows) for name in (rows[0] if rows else ())}


def f1_score(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def reference_videos(references: Sequence[CaptionsByVideo]) -> list[str]:
    return list(dict.fromkeys(name for each in references for name in each))
