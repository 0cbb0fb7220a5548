"""The clips protocol: one caption a clip, scored against all of that clip's references."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dvcapp.scoring.java import Sample
from dvcapp.scoring.metrics import cider_of, sheet_of
from dvcapp.scoring.sheet import Sheet


@dataclass(frozen=True)
class ClipScores:
    clips: int
    cider: float  # unscaled
    cider_error: float  # standard error over clips
    distinct: float  # share of different captions
    words: float  # mean length


def words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9']+", text.lower())


def cider_each(predictions: Sequence[str], references: Sequence[Sequence[str]]) -> list[float]:
    """Return each prediction's CIDEr, with all of them scored as one corpus."""
    return cider_of([_sample(*pair) for pair in zip(predictions, references, strict=True)])


def _sample(prediction: str, references: Sequence[str]) -> Sample:
    return " ".join(words(prediction)), tuple(" ".join(words(text)) for text in references)


def clips_sheet(
    predictions: Mapping[str, str], references: Mapping[str, Sequence[str]], *, with_java: bool
) -> Sheet:
    """Return every metric, where `score_clips` has CIDEr alone."""
    samples = {
        name: _sample(predictions.get(name, ""), texts) for name, texts in references.items()
    }
    sheet = sheet_of(samples, with_java=with_java)
    distinct, length = _variety([text for text, _ in samples.values()])
    sheet.scores.update({"Distinct": distinct, "Words": length})
    return sheet


def _variety(texts: Sequence[str]) -> tuple[float, float]:
    """Return the share of different captions, and their mean length."""
    split = [tuple(words(text)) for text in texts]
    return len(set(split)) / len(split), sum(map(len, split)) / len(split)


def score_clips(
    predictions: Mapping[str, str], references: Mapping[str, Sequence[str]]
) -> ClipScores:
    """Score every clip of `references`; one without a prediction counts as an empty caption."""
    texts = [predictions.get(name, "") for name in references]
    scores = np.array(cider_each(texts, list(references.values())))
    error = scores.std() / np.sqrt(len(texts))
    return ClipScores(len(texts), float(scores.mean()), float(error), *_variety(texts))
