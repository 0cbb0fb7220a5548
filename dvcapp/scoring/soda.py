"""SODA_c (Fujita et al., 2020): how well the predictions tell the story, in order and once each."""

from collections.abc import Iterable, Sequence

from dvcapp.core.annotation.records import Caption
from dvcapp.scoring import java
from dvcapp.scoring.proposals import temporal_iou
from dvcapp.scoring.sheet import (
    CaptionsByVideo,
    ScoreTable,
    column_means,
    f1_score,
    reference_videos,
)


def score_soda(predictions: CaptionsByVideo, references: Sequence[CaptionsByVideo]) -> ScoreTable:
    """As in the authors' code, unpredicted videos are skipped and reference files are pooled."""
    videos = {
        name: (
            _by_start(predictions[name]),
            _by_start(c for each in references for c in each.get(name, ())),
        )
        for name in reference_videos(references)
        if name in predictions
    }
    texts = [c.text for both in videos.values() for side in both for c in side]
    tokens = dict(zip(texts, java.ptb_tokenise(texts), strict=True))
    pairs = list(
        {
            (guess.text, truth.text): None
            for guesses, truths in videos.values()
            for guess in guesses
            for truth in truths
            if guess.span.overlap_us(truth.span)
        }
    )
    # The authors' code gives METEOR the prediction as its reference, and published scores follow.
    scores = java.meteor([[(tokens[truth], (tokens[guess],))] for guess, truth in pairs])
    likeness = dict(zip(pairs, scores, strict=True))
    by_video = {}
    for name, (guesses, truths) in videos.items():
        total = _best_matching(
            [
                [
                    temporal_iou(g.exact_seconds, t.exact_seconds)
                    * likeness.get((g.text, t.text), 0)
                    for t in truths
                ]
                for g in guesses
            ]
        )
        precision, recall = total / max(len(guesses), 1), total / max(len(truths), 1)
        by_video[name] = {
            "SODA_c": f1_score(precision, recall),
            "Precision": precision,
            "Recall": recall,
        }
    return ScoreTable(column_means(list(by_video.values())), by_video)


def _by_start(captions: Iterable[Caption]) -> list[Caption]:
    return sorted(captions, key=lambda caption: caption.span.start_us)


def _best_matching(weights: list[list[float]]) -> float:
    """Return the greatest total of a one-to-one matching that keeps both orders."""
    best = [0.0] * (len(weights[0]) + 1 if weights else 1)
    for row in weights:
        above = best[:]
        for n, weight in enumerate(row):
            best[n + 1] = max(above[n + 1], best[n], above[n] + weight)
    return best[-1]
