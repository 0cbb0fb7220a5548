"""The dense protocol, by the rules of the ActivityNet Captions evaluator as BMT ran it."""

from collections.abc import Mapping, Sequence
from itertools import islice

from dvcapp.core.annotation.records import Caption
from dvcapp.scoring import java
from dvcapp.scoring.metrics import METRICS, Corpus, measure
from dvcapp.scoring.proposals import THRESHOLDS, found_shares, temporal_iou
from dvcapp.scoring.sheet import Events, Sheet, harmonic, means, videos_in

MOST_PROPOSALS = 1000
# What a prediction without a partner is scored against. The evaluator draws random letters, and
# any that make no word give the same. PDVC's "abc123!@#" does not: it lowers METEOR.
_NONSENSE = "qzxwvkjhqzxwvkj"


def score_dense(
    predictions: Events,
    references: Sequence[Events],
    thresholds: Sequence[float] = THRESHOLDS,
    most: int = MOST_PROPOSALS,
    *,
    with_java: bool,
) -> Sheet:
    """Each video is a corpus of its own. Without Java there are no tokens, and only spans count."""
    guesses = {name: predictions.get(name, ())[:most] for name in videos_in(references)}
    truths = {name: [each[name] for each in references if name in each] for name in guesses}
    rows = {(n, t): _coverage(guesses[n], truths[n], t) for n in guesses for t in thresholds}
    if with_java:
        for key, scores in _wording(guesses, truths, thresholds).items():
            rows[key] = scores | rows[key]
    by_threshold = {t: _with_f1(means([rows[name, t] for name in guesses])) for t in thresholds}
    by_video = {name: means([rows[name, t] for t in thresholds]) for name in guesses}
    scores = _with_f1(means(list(by_video.values())))
    return Sheet(scores, by_video, () if with_java else METRICS, by_threshold)


def _coverage(
    guesses: Sequence[Caption], truths: Sequence[Sequence[Caption]], threshold: float
) -> dict[str, float]:
    """Precision and recall each take the file of references that suits them best."""
    spans = [guess.exact for guess in guesses]
    shares = [found_shares(spans, [truth.exact for truth in each], threshold) for each in truths]
    return {"Precision": max(p for p, _ in shares), "Recall": max(r for _, r in shares)}


def _wording(
    guesses: Events, truths: Mapping[str, Sequence[Sequence[Caption]]], thresholds: Sequence[float]
) -> dict[tuple[str, float], dict[str, float]]:
    pooled = {name: [truth for each in files for truth in each] for name, files in truths.items()}
    overlaps = {
        name: [[(temporal_iou(g.exact, t.exact), t.text) for t in pooled[name]] for g in own]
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
    tokens = java.tokenised([p[side] for side in (0, 1) for own in pairs.values() for p in own])
    samples = zip(tokens, tokens[len(tokens) // 2 :], strict=False)
    corpora: dict[tuple[str, float], Corpus] = {
        key: tuple((guess, (truth,)) for guess, truth in islice(samples, len(own)))
        for key, own in pairs.items()
    }
    measured = measure([corpus for corpus in corpora.values() if corpus], meteor=True)
    return {
        key: {metric: measured[corpus].whole[metric] if corpus else 0.0 for metric in METRICS}
        for key, corpus in corpora.items()
    }


def _with_f1(scores: dict[str, float]) -> dict[str, float]:
    return scores | {"F1": harmonic(scores["Precision"], scores["Recall"])}
