"""Precision, recall and F1 of event spans, by the rules of the ActivityNet Captions evaluator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dvcapp.core.time import Span

THRESHOLDS = (0.3, 0.5, 0.7, 0.9)


@dataclass(frozen=True)
class ProposalScores:
    precision: float
    recall: float

    @property
    def f1(self) -> float:
        total = self.precision + self.recall
        return 2 * self.precision * self.recall / total if total else 0.0


def temporal_iou(first: Span, second: Span) -> float:
    """Unlike `Span.iou`, this has the evaluator's epsilon, which decides ties at a threshold."""
    overlap_us = first.overlap_us(second)
    return overlap_us / (first.length_us + second.length_us - overlap_us + 1e-2)


def score_proposals(
    predictions: Mapping[str, Sequence[Span]],
    references: Mapping[str, Sequence[Span]],
    thresholds: Sequence[float] = THRESHOLDS,
) -> ProposalScores:
    """Average over thresholds and over the videos of `references`; unpredicted ones score 0."""
    precision = recall = 0.0
    for name, truths in references.items():
        if truths and (spans := predictions.get(name)):
            overlaps = np.array([[temporal_iou(span, t) for t in truths] for span in spans])
            paired = overlaps > np.array(thresholds)[:, None, None]  # [thresholds, spans, truths]
            precision += paired.any(axis=2).mean()
            recall += paired.any(axis=1).mean()
    return ProposalScores(float(precision / len(references)), float(recall / len(references)))


def even_split(duration_us: int, count: int) -> list[Span]:
    """Return the blind baseline, which every score should be read beside."""
    return [Span(duration_us * n // count, duration_us * (n + 1) // count) for n in range(count)]
