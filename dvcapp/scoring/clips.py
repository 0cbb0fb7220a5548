"""The clips protocol: one caption a clip, scored against all of that clip's references."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dvcapp.scoring.java import ScoringSample
from dvcapp.scoring.metrics import cider_per_sample, score_samples
from dvcapp.scoring.sheet import ScoreTable


@dataclass(frozen=True)
class ClipScores:
    clips: int
    cider: float  # unscaled
    cider_error: float  # standard error over clips
    distinct: float  # share of different captions
    words: float  # mean length


def tokenise_clip_caption(text: str) -> list[str]:
    return re.findall(r"[a-z0-9']+", text.lower())


def cider_per_clip(predictions: Sequence[str], references: Sequence[Sequence[str]]) -> list[float]:
    """Return each prediction's CIDEr, with all of them scored as one corpus."""
    return cider_per_sample([_sample(*pair) for pair in zip(predictions, references, strict=True)])


def _sample(prediction: str, references: Sequence[str]) -> ScoringSample:
    return " ".join(tokenise_clip_caption(prediction)), tuple(
        " ".join(tokenise_clip_caption(text)) for text in references
    )


def clips_score_table(
    predictions: Mapping[str, str], references: Mapping[str, Sequence[str]], *, with_java: bool
) -> ScoreTable:
    """Return every metric, where `score_clips` has CIDEr alone."""
    samples = {
        name: _sample(predictions.get(name, ""), texts) for name, texts in references.items()
    }
    sheet = score_samples(samples, with_java=with_java)
    distinct, length = _variety([text for text, _ in samples.values()])
    sheet.scores.update({"Distinct": distinct, "Words": length})
    return sheet


def _variety(texts: Sequence[str]) -> tuple[float, float]:
    """Return the share of different captions, and their mean length."""
    split = [tuple(tokenise_clip_caption(text)) for text in texts]
    return len(set(split)) / len(split), sum(map(len, split)) / len(split)


def score_clips(
    predictions: Mapping[str, str], references: Mapping[str, Sequence[str]]
) -> ClipScores:
    """Score every clip of `references`; one without a prediction counts as an empty caption."""
    texts = [predictions.get(name, "") for name in references]
    scores = np.array(cider_per_clip(texts, list(references.values())))
    error = scores.std() / np.sqrt(len(texts))
    return ClipScores(len(texts), float(scores.mean()), float(error), *_variety(texts))
