"""MART's paragraph protocol: each video's sentences are scored as one text, and for repetition."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from dvcapp.scoring.metrics import score_samples
from dvcapp.scoring.score_table import ScoreTable, column_means

_REPETITION_NGRAM_LENGTHS = 1, 2, 3, 4
_ASCII_LETTERS = re.compile("[A-Za-z]+")


def score_paragraphs(
    predictions: Mapping[str, Sequence[str]],
    references: Mapping[str, Sequence[str]],
    *,
    with_java: bool,
) -> ScoreTable:
    """Score each video's predicted sentences against its reference paragraphs.

    A video with no prediction counts as an empty paragraph, and is left out of the repetition
    rates R@1 to R@4.
    """
    samples = {}
    for name, paragraphs in references.items():
        predicted_paragraph = " ".join(predictions.get(name, ()))
        samples[name] = _tokenise(predicted_paragraph), tuple(map(_tokenise, paragraphs))
    table = score_samples(samples, with_java=with_java)

    repetition_by_video = {
        name: {f"R@{n}": repetition_rate(predictions[name], n) for n in _REPETITION_NGRAM_LENGTHS}
        for name in references
        if name in predictions
    }
    table.scores.update(column_means(list(repetition_by_video.values())))
    for name, rates in repetition_by_video.items():
        table.by_video[name]["R@4"] = rates["R@4"]
    return table


def repetition_rate(sentences: Sequence[str], n: int) -> float:
    """Return the share of a paragraph's n-grams that repeat an earlier one.

    Case matters, and no n-gram crosses the end of a sentence.
    """
    ngrams = Counter[tuple[str, ...]]()
    for sentence in sentences:
        words = re.split(" +", sentence.removesuffix(".").rstrip(" ").replace(",", " "))
        ngrams.update(tuple(words[start : start + n]) for start in range(len(words) - n + 1))
    if not ngrams:
        return 0.0
    return (ngrams.total() - len(ngrams)) / ngrams.total()


def _tokenise(text: str) -> str:
    """Keep only the runs of ASCII letters, in lower case, as MART's evaluator does."""
    return " ".join(_ASCII_LETTERS.findall(text)).lower()
