"""What every protocol takes and gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from dvcapp.core.annotation.records import Caption

Events = Mapping[str, Sequence[Caption]]  # by video


@dataclass(frozen=True)
class Sheet:
    """Scores are unscaled."""

    scores: dict[str, float]
    by_video: dict[str, dict[str, float]]  # of the scores that are means over videos
    missing: tuple[str, ...] = ()  # for want of Java
    by_threshold: dict[float, dict[str, float]] = field(default_factory=dict)


def means(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {name: fmean(row[name] for row in rows) for name in (rows[0] if rows else ())}


def harmonic(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def videos_in(references: Sequence[Events]) -> list[str]:
    return list(dict.fromkeys(name for each in references for name in each))
