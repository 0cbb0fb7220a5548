"""SODA_c (Fujita et al., 2020), which scores how well a video's captions tell its story.

Predictions are matched one-to-one with references, in temporal order, so redundant captions lower
the score.
"""

from collections.abc import Iterable, Mapping, Sequence

from dvcapp.core.annotation.records import Caption
from dvcapp.scoring import java
from dvcapp.scoring.proposals import temporal_iou
from dvcapp.scoring.score_table import (
    CaptionsByVideo,
    ScoreTable,
    column_means,
    f1_score,
    reference_videos,
)

_VideoCaptions = tuple[list[Caption], list[Caption]]  # the predictions and the references
_MeteorByPair = Mapping[tuple[str, str], float]  # by the predicted text and the reference text


def score_soda(predictions: CaptionsByVideo, references: Sequence[CaptionsByVideo]) -> ScoreTable:
    """Return SODA_c with its precision and recall. It needs Java.

    As in the authors' code, videos without predictions are skipped, and the references of all the
    files are pooled.
    """
    videos: dict[str, _VideoCaptions] = {}
    for name in reference_videos(references):
        if name in predictions:
            pooled = [caption for file in references for caption in file.get(name, ())]
            videos[name] = _sorted_by_start(predictions[name]), _sorted_by_start(pooled)
    meteor_by_pair = _meteor_of_overlapping_pairs(list(videos.values()))
    by_video = {
        name: _score_video(predicted, reference_captions, meteor_by_pair)
        for name, (predicted, reference_captions) in videos.items()
    }
    return ScoreTable(scores=column_means(list(by_video.values())), by_video=by_video)


def _sorted_by_start(captions: Iterable[Caption]) -> list[Caption]:
    return sorted(captions, key=lambda caption: caption.span.start_us)


def _meteor_of_overlapping_pairs(videos: Sequence[_VideoCaptions]) -> _MeteorByPair:
    """Return METEOR for each prediction and reference that overlap. Other pairs cannot score."""
    texts = [caption.text for predicted, references in videos for caption in predicted + references]
    tokenised = dict(zip(texts, java.ptb_tokenise(texts), strict=True))
    overlapping = [
        (prediction.text, reference.text)
        for predicted, references in videos
        for prediction in predicted
        for reference in references
        if prediction.span.overlap_us(reference.span) > 0
    ]
    pairs = list(dict.fromkeys(overlapping))
    # The authors' code swaps the roles: it gives METEOR the prediction as its reference. Published
    # scores were computed that way, so this does the same.
    corpora = [
        [(tokenised[reference], (tokenised[prediction],))] for prediction, reference in pairs
    ]
    return dict(zip(pairs, java.meteor(corpora), strict=True))


def _score_video(
    predicted: Sequence[Caption], references: Sequence[Caption], meteor_by_pair: _MeteorByPair
) -> dict[str, float]:
    def weight(prediction: Caption, reference: Caption) -> float:
        iou = temporal_iou(prediction.exact_seconds, reference.exact_seconds)
        return iou * meteor_by_pair.get((prediction.text, reference.text), 0)

    weights = [
        [weight(prediction, reference) for reference in references] for prediction in predicted
    ]
    total = _best_ordered_matching(weights)
    precision = total / max(len(predicted), 1)
    recall = total / max(len(references), 1)
    return {"SODA_c": f1_score(precision, recall), "Precision": precision, "Recall": recall}


def _best_ordered_matching(weights: list[list[float]]) -> float:
    """Return the largest total weight of a one-to-one matching of rows to columns, in order."""
    if not weights:
        return 0.0
    # best[n] is the largest total for the rows so far and the first n columns.
    best = [0.0] * (len(weights[0]) + 1)
    for row in weights:
        previous = best.copy()
        for column, weight in enumerate(row):
            without_row = previous[column + 1]
            without_column = best[column]
            matched = previous[column] + weight
            best[column + 1] = max(without_row, without_column, matched)
    return best[-1]
