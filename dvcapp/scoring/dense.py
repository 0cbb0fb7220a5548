"""The dense protocol, which follows the ActivityNet Captions evaluator as BMT's authors ran it."""

from collections.abc import Mapping, Sequence
from itertools import islice

from dvcapp.core.annotation.records import Caption
from dvcapp.scoring import java
from dvcapp.scoring.metrics import METRICS, ScoringCorpus, score_corpora
from dvcapp.scoring.proposals import IOU_THRESHOLDS, precision_recall, temporal_iou
from dvcapp.scoring.score_table import (
    CaptionsByVideo,
    ScoreTable,
    column_means,
    f1_score,
    reference_videos,
)

MAX_PROPOSALS = 1000

# The reference for a prediction that matches no event. The evaluator draws random letters, and any
# letters that spell no word give the same scores. PDVC's "abc123!@#" does not: it lowers METEOR.
_UNMATCHED_REFERENCE = "qzxwvkjhqzxwvkj"

_VideoAtThreshold = tuple[str, float]
_CaptionPair = tuple[str, str]  # a predicted caption and a reference caption


def score_dense(
    predictions: CaptionsByVideo,
    references: Sequence[CaptionsByVideo],
    thresholds: Sequence[float] = IOU_THRESHOLDS,
    max_proposals: int = MAX_PROPOSALS,
    *,
    with_java: bool,
) -> ScoreTable:
    """Score predicted events against one or more reference files, at each tIoU threshold.

    Each video is a corpus of its own, and the scores are means over videos and thresholds. The
    tokeniser needs Java, so without Java only the spans are scored.
    """
    videos = reference_videos(references)
    predicted = {name: predictions.get(name, ())[:max_proposals] for name in videos}
    rows = {
        (name, threshold): _score_spans(name, predicted[name], references, threshold)
        for name in videos
        for threshold in thresholds
    }
    if with_java:
        caption_scores = _score_captions(_pair_captions(predicted, references, thresholds))
        rows = {key: caption_scores[key] | span_scores for key, span_scores in rows.items()}
    by_threshold = {
        threshold: _with_f1(column_means([rows[name, threshold] for name in videos]))
        for threshold in thresholds
    }
    by_video = {
        name: column_means([rows[name, threshold] for threshold in thresholds]) for name in videos
    }
    return ScoreTable(
        scores=_with_f1(column_means(list(by_video.values()))),
        by_video=by_video,
        missing=() if with_java else METRICS,
        by_threshold=by_threshold,
    )


def _score_spans(
    video_name: str,
    predicted: Sequence[Caption],
    references: Sequence[CaptionsByVideo],
    threshold: float,
) -> dict[str, float]:
    """Return one video's precision and recall. Each uses the reference file that suits it best."""
    predicted_spans = [caption.exact_seconds for caption in predicted]
    precisions = []
    recalls = []
    for reference_file in references:
        if video_name not in reference_file:
            continue
        reference_spans = [caption.exact_seconds for caption in reference_file[video_name]]
        precision, recall = precision_recall(predicted_spans, reference_spans, threshold)
        precisions.append(precision)
        recalls.append(recall)
    return {"Precision": max(precisions), "Recall": max(recalls)}


def _pair_captions(
    predictions: CaptionsByVideo, references: Sequence[CaptionsByVideo], thresholds: Sequence[float]
) -> dict[_VideoAtThreshold, list[_CaptionPair]]:
    """Pair each prediction with every reference, of any file, that reaches the threshold."""
    overlaps = {
        name: _overlapping_references(name, predicted, references)
        for name, predicted in predictions.items()
    }
    pairs_by_key = {}
    for threshold in thresholds:  # the evaluator's order, which can affect the tokeniser
        for name, predicted in predictions.items():
            pairs = []
            for prediction, candidates in zip(predicted, overlaps[name], strict=True):
                matched = [text for iou, text in candidates if iou >= threshold]
                if not matched:
                    matched = [_UNMATCHED_REFERENCE]
                pairs += [(prediction.text, text) for text in matched]
            pairs_by_key[name, threshold] = pairs
    return pairs_by_key


def _overlapping_references(
    video_name: str, predicted: Sequence[Caption], references: Sequence[CaptionsByVideo]
) -> list[list[tuple[float, str]]]:
    """Return, for each prediction, the tIoU and the text of each of the video's references."""
    pooled = [
        (caption.exact_seconds, caption.text)
        for reference_file in references
        for caption in reference_file.get(video_name, ())
    ]
    return [
        [(temporal_iou(prediction.exact_seconds, seconds), text) for seconds, text in pooled]
        for prediction in predicted
    ]


def _score_captions(
    pairs_by_key: Mapping[_VideoAtThreshold, Sequence[_CaptionPair]],
) -> dict[_VideoAtThreshold, dict[str, float]]:
    """Score each list of pairs as one corpus. An empty list scores 0 on every metric."""
    all_pairs = [pair for pairs in pairs_by_key.values() for pair in pairs]
    predicted_texts = [predicted for predicted, _ in all_pairs]
    reference_texts = [reference for _, reference in all_pairs]
    tokenised = java.ptb_tokenise(predicted_texts + reference_texts)  # Java starts only once
    tokenised_pairs = zip(tokenised[: len(all_pairs)], tokenised[len(all_pairs) :], strict=True)

    corpora: dict[_VideoAtThreshold, ScoringCorpus] = {}
    for key, pairs in pairs_by_key.items():
        own_pairs = islice(tokenised_pairs, len(pairs))
        corpora[key] = tuple((predicted, (reference,)) for predicted, reference in own_pairs)
    scored = score_corpora([corpus for corpus in corpora.values() if corpus], meteor=True)

    scores_by_key = {}
    for key, corpus in corpora.items():
        if corpus:
            overall = scored[corpus].overall
            scores_by_key[key] = {metric: overall[metric] for metric in METRICS}
        else:
            scores_by_key[key] = dict.fromkeys(METRICS, 0.0)
    return scores_by_key


def _with_f1(scores: dict[str, float]) -> dict[str, float]:
    return scores | {"F1": f1_score(scores["Precision"], scores["Recall"])}
