"""The dense protocol, by the rules of the ActivityNet Captions evaluator as BMT ran it."""

from collections.abc import Mapping, Sequence
from itertools import islice

from dvcapp.core.annotation.records import Caption
from dvcapp.scoring import java
from dvcapp.scoring.metrics import METRICS, ScoringCorpus, score_corpora
from dvcapp.scoring.proposals import IOU_THRESHOLDS, precision_recall, temporal_iou
from dvcapp.scoring.sheet import (
    CaptionsByVideo,
    ScoreTable,
    column_means,
    f1_score,
    reference_videos,
)

MAX_PROPOSALS = 1000
# What a prediction without a partner is scored against. The evaluator draws random letters, and
# any that make no word give the same. PDVC's "abc123!@#" does not: it lowers METEOR.
_NONSENSE = "qzxwvkjhqzxwvkj"


def score_dense(
    predictions: CaptionsByVideo,
    references: Sequence[CaptionsByVideo],
    thresholds: Sequence[float] = IOU_THRESHOLDS,
    max_proposals: int = MAX_PROPOSALS,
    *,
    with_java: bool,
) -> ScoreTable:
    """Each video is a corpus of its own. Without Java there are no tokens, and only spans count."""
    guesses = {
        name: predictions.get(name, ())[:max_proposals] for name in reference_videos(references)
    }
    truths = {name: [each[name] for each in references if name in each] for name in guesses}
    rows = {(n, t): _coverage(guesses[n], truths[n], t) for n in guesses for t in thresholds}
    if with_java:
        for key, scores in _wording(guesses, truths, thresholds).items():
            rows[key] = scores | rows[key]
    by_threshold = {
        t: _with_f1(column_means([rows[name, t] for name in guesses])) for t in thresholds
    }
    by_video = {name: column_means([rows[name, t] for t in thresholds]) for name in guesses}
    scores = _with_f1(column_means(list(by_video.values())))
    return ScoreTable(scores, by_video, () if with_java else METRICS, by_threshold)


def _coverage(
    guesses: Sequence[Caption], truths: Sequence[Sequence[Caption]], threshold: float
) -> dict[str, float]:
    """Precision and recall each take the file of references that suits them best."""
    spans = [guess.exact_seconds for guess in guesses]
    shares = [
        precision_recall(spans, [truth.exact_seconds for truth in each], threshold)
        for each in truths
    ]
    return {"Precision": max(p for p, _ in shares), "Recall": max(r for _, r in shares)}


def _wording(
    guesses: CaptionsByVideo,
    truths: Mapping[str, Sequence[Sequence[Caption]]],
    thresholds: Sequence[float],
) -> dict[tuple[str, float], dict[str, float]]:
    pooled = {name: [truth for each in files for truth in each] for name, files in truths.items()}
    overlaps = {
        name: [
            [(temporal_iou(g.exact_seconds, t.exact_seconds), t.text) for t in pooled[name]]
            for g in own
        ]
        for name, own in guesses.items()
    }
    pairs = {
        (name, threshold): [
            (guess.text, text)
            for guess, row in zip(own, overlaps[name], strict=True)
            for text in [text for overlap, text in row if overlap >= threshold] or [_NONSENSE]
        ]
        for threshold in thresholds
        for name, own in guesses.items()
    }
    tokens = java.ptb_tokenise([p[side] for side in (0, 1) for own in pairs.values() for p in own])
    samples = zip(tokens, tokens[len(tokens) // 2 :], strict=False)
    corpora: dict[tuple[str, float], ScoringCorpus] = {
        key: tuple((guess, (truth,)) for guess, truth in islice(samples, len(own)))
        for key, own in pairs.items()
    }
    measured = score_corpora([corpus for corpus in corpora.values() if corpus], meteor=True)
    return {
        key: {metric: measured[corpus].overall[metric] if corpus else 0.0 for metric in METRICS}
        for key, corpus in corpora.items()
    }


def _with_f1(scores: dict[str, float]) -> dict[str, float]:
    return scores | {"F1": f1_score(scores["Precision"], scores["Recall"])}
