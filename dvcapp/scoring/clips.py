"""The clips protocol: one caption a clip, scored against all of that clip's references."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pycocoevalcap.cider.cider import Cider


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
    _, scores = Cider().compute_score(
        {n: [" ".join(words(text)) for text in texts] for n, texts in enumerate(references)},
        {n: [" ".join(words(text))] for n, text in enumerate(predictions)},
    )
    return [float(score) for score in scores]


def score_clips(
    predictions: Mapping[str, str], references: Mapping[str, Sequence[str]]
) -> ClipScores:
    """Score every clip of `references`; one without a prediction counts as an empty caption."""
    texts = [predictions.get(name, "") for name in references]
    scores = np.array(cider_each(texts, list(references.values())))
    return ClipScores(
        clips=len(texts),
        cider=float(scores.mean()),
        cider_error=float(scores.std() / np.sqrt(len(texts))),
        distinct=len({tuple(words(text)) for text in texts}) / len(texts),
        words=float(np.mean([len(words(text)) for text in texts])),
    )
