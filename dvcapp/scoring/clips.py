"""The clips protocol: one caption per clip, scored against all of that clip's references."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dvcapp.scoring.java import ScoringSample
from dvcapp.scoring.metrics import cider_per_sample, score_samples
from dvcapp.scoring.score_table import ScoreTable

_PROTOCOL_WORD = re.compile(r"[a-z0-9']+")


@dataclass(frozen=True)
class ClipScores:
    """The CIDEr and the diversity of the captions of some clips."""

    clips: int
    cider: float  # not multiplied by 100
    cider_error: float  # the standard error over clips
    distinct: float  # the number of different captions, as a share of all captions
    words: float  # the mean length of a caption


def tokenise_clip_caption(text: str) -> list[str]:
    """Split a caption by the protocol's rule, which keeps only ASCII letters, digits and `'`."""
    return _PROTOCOL_WORD.findall(text.lower())


def cider_per_clip(predictions: Sequence[str], references: Sequence[Sequence[str]]) -> list[float]:
    """Return each prediction's CIDEr. All the clips together are the corpus."""
    samples = [
        _tokenised_sample(prediction, clip_references)
        for prediction, clip_references in zip(predictions, references, strict=True)
    ]
    return cider_per_sample(samples)


def score_clips(
    predictions: Mapping[str, str], references: Mapping[str, Sequence[str]]
) -> ClipScores:
    """Score every clip of `references` with CIDEr. A clip with no prediction gets an empty one."""
    captions = [predictions.get(name, "") for name in references]
    scores = np.array(cider_per_clip(captions, list(references.values())))
    distinct_share, mean_length = _diversity(captions)
    return ClipScores(
        clips=len(captions),
        cider=float(scores.mean()),
        cider_error=float(scores.std() / np.sqrt(len(captions))),
        distinct=distinct_share,
        words=mean_length,
    )


def clips_score_table(
    predictions: Mapping[str, str], references: Mapping[str, Sequence[str]], *, with_java: bool
) -> ScoreTable:
    """Score the clips as `score_clips` does, but with every metric."""
    samples = {
        name: _tokenised_sample(predictions.get(name, ""), clip_references)
        for name, clip_references in references.items()
    }
    table = score_samples(samples, with_java=with_java)
    distinct_share, mean_length = _diversity([caption for caption, _ in samples.values()])
    table.scores["Distinct"] = distinct_share
    table.scores["Words"] = mean_length
    return table


def _tokenised_sample(prediction: str, references: Sequence[str]) -> ScoringSample:
    tokenised_references = tuple(" ".join(tokenise_clip_caption(text)) for text in references)
    return " ".join(tokenise_clip_caption(prediction)), tokenised_references


def _diversity(captions: Sequence[str]) -> tuple[float, float]:
    """Return the share of different captions, and the mean number of words in a caption."""
    tokenised = [tuple(tokenise_clip_caption(caption)) for caption in captions]
    word_count = sum(len(words) for words in tokenised)
    return len(set(tokenised)) / len(captions), word_count / len(captions)
