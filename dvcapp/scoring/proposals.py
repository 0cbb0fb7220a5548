"""Precision, recall and F1 of event spans, by the rules of the ActivityNet Captions evaluator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from dvcapp.core.time import Span
from dvcapp.scoring.sheet import f1_score

SpanSeconds = tuple[float, float]  # a start and an end
IOU_THRESHOLDS = (0.3, 0.5, 0.7, 0.9)


@dataclass(frozen=True)
class ProposalScores:
    precision: float
    recall: float

    @property
    def f1(self) -> float:
        return f1_score(self.precision, self.recall)


def temporal_iou(first: SpanSeconds, second: SpanSeconds) -> float:
    """Unlike `Span.iou`, this has the evaluator's epsilon, which decides ties at a threshold."""
    (a, b), (c, d) = first, second
    shared = max(0, min(b, d) - max(a, c))
    return shared and shared / (max(b, d) - min(a, c) + 1e-8)


def precision_recall(
    spans: Sequence[SpanSeconds], truths: Sequence[SpanSeconds], threshold: float
) -> tuple[float, float]:
    """Return the shares of `spans` and of `truths` that have a partner above the threshold."""
    if not spans or not truths:
        return 0.0, 0.0
    paired = [[temporal_iou(span, truth) > threshold for truth in truths] for span in spans]
    return fmean(map(any, paired)), fmean(map(any, zip(*paired, strict=True)))


def score_proposals(
    predictions: Mapping[str, Sequence[Span]],
    references: Mapping[str, Sequence[Span]],
    thresholds: Sequence[float] = IOU_THRESHOLDS,
) -> ProposalScores:
    """Average over thresholds and over the videos of `references`; unpredicted ones score 0."""
    shares = [
        precision_recall(
            [s.exact_seconds for s in predictions.get(name, ())],
            [t.exact_seconds for t in truths],
            threshold,
        )
        for name, truths in references.items()
        for threshold in thresholds
    ]
    return ProposalScores(*map(fmean, zip(*shares, strict=True)))


def even_split(duration_us: int, count: int) -> list[Span]:
    """Return the blind baseline, which every score should be read beside."""
    return [Span(duration_us * n // count, duration_us * (n + 1) // count) for n in range(count)]
