"""The paragraph protocol of MART: each video's sentences as one text, and how they repeat."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from dvcapp.scoring.metrics import score_samples
from dvcapp.scoring.sheet import ScoreTable, column_means


def score_paragraphs(
    predictions: Mapping[str, Sequence[str]],
    references: Mapping[str, Sequence[str]],
    *,
    with_java: bool,
) -> ScoreTable:
    """Take each video's sentences, and its reference paragraphs. An unpredicted one is empty."""
    samples = {
        name: (_letters(" ".join(predictions.get(name, ()))), tuple(map(_letters, paragraphs)))
        for name, paragraphs in references.items()
    }
    sheet = score_samples(samples, with_java=with_java)
    repeats = {
        name: {f"R@{n}": repetition_rate(predictions[name], n) for n in (1, 2, 3, 4)}
        for name in references
        if name in predictions
    }
    sheet.scores.update(column_means(list(repeats.values())))
    for name, shares in repeats.items():
        sheet.by_video[name]["R@4"] = shares["R@4"]
    return sheet


def repetition_rate(sentences: Sequence[str], length: int) -> float:
    """Return the share of n-grams that have come before. Case counts, and none spans sentences."""
    grams = Counter[tuple[str, ...]]()
    for sentence in sentences:
        words = re.split(" +", sentence.removesuffix(".").rstrip(" ").replace(",", " "))
        grams.update(zip(*(words[n:] for n in range(length)), strict=False))
    return (grams.total() - len(grams)) / grams.total() if grams else 0.0


def _letters(text: str) -> str:
    return " ".join(re.findall("[a-z]+", re.sub("[^A-Za-z]", " ", text).lower()))
