"""Precision, recall and F1 of proposed spans, by the ActivityNet Captions evaluator's rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from dvcapp.core.time import Span
from dvcapp.scoring.score_table import f1_score

SpanSeconds = tuple[float, float]  # a start and an end
IOU_THRESHOLDS = (0.3, 0.5, 0.7, 0.9)

_EVALUATOR_EPSILON = 1e-8


@dataclass(frozen=True)
class ProposalScores:
    """Precision and recall, each averaged over videos and tIoU thresholds."""

    precision: float
    recall: float

    @property
    def f1(self) -> float:
        return f1_score(self.precision, self.recall)


def temporal_iou(first: SpanSeconds, second: SpanSeconds) -> float:
    """Return the tIoU as the evaluator computes it.

    Unlike `Span.iou`, it adds an epsilon to the union, and that decides ties at a threshold.
    """
    first_start, first_end = first
    second_start, second_end = second
    intersection = min(first_end, second_end) - max(first_start, second_start)
    if intersection <= 0:
        return 0.0
    union = max(first_end, second_end) - min(first_start, second_start)
    return intersection / (union + _EVALUATOR_EPSILON)


def precision_recall(
    predicted: Sequence[SpanSeconds], references: Sequence[SpanSeconds], threshold: float
) -> tuple[float, float]:
    """Return the shares of the predictions, and of the references, that have a match.

    A match has a tIoU above the threshold. It need not be one-to-one.
    """
    if not predicted or not references:
        return 0.0, 0.0
    matches = [  # [predictions][references]
        [temporal_iou(prediction, reference) > threshold for reference in references]
        for prediction in predicted
    ]
    precision = fmean([any(row) for row in matches])
    recall = fmean([any(column) for column in zip(*matches, strict=True)])
    return precision, recall


def score_proposals(
    predictions: Mapping[str, Sequence[Span]],
    references: Mapping[str, Sequence[Span]],
    thresholds: Sequence[float] = IOU_THRESHOLDS,
) -> ProposalScores:
    """Score the proposals for the videos of `references`. A video with no proposals scores 0."""
    precisions = []
    recalls = []
    for name, reference_spans in references.items():
        predicted_seconds = [span.exact_seconds for span in predictions.get(name, ())]
        reference_seconds = [span.exact_seconds for span in reference_spans]
        for threshold in thresholds:
            precision, recall = precision_recall(predicted_seconds, reference_seconds, threshold)
            precisions.append(precision)
            recalls.append(recall)
    return ProposalScores(precision=fmean(precisions), recall=fmean(recalls))


def one_to_one_score(predicted: Sequence[Span], references: Sequence[Span]) -> float:
    """Return how well one video's proposals fit its events when each is used once: 0 to 1.

    Spans are paired greedily by tIoU. The score is twice the pairs' summed tIoU, divided by the
    number of spans on both sides. Unlike the evaluator's F1, it falls with every extra proposal.
    """
    pairs = [
        (prediction.iou(reference), prediction_index, reference_index)
        for prediction_index, prediction in enumerate(predicted)
        for reference_index, reference in enumerate(references)
    ]
    paired_predictions = set()
    paired_references = set()
    total_iou = 0.0
    for iou, prediction_index, reference_index in sorted(pairs, reverse=True):
        if prediction_index not in paired_predictions and reference_index not in paired_references:
            paired_predictions.add(prediction_index)
            paired_references.add(reference_index)
            total_iou += iou
    return 2 * total_iou / max(len(predicted) + len(references), 1)


def even_split(duration_us: int, count: int) -> list[Span]:
    """Cut a video into equal spans.

    This baseline never looks at the video, so a proposer's score should be compared with it.
    """
    return [
        Span(duration_us * index // count, duration_us * (index + 1) // count)
        for index in range(count)
    ]
