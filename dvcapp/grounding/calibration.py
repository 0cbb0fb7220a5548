"""Turn SigLIP 2's embeddings into scores that mean the same for every sentence and video.

Raw cosines favour vague sentences and bland frames, which are a little like everything. Taking half
of the mean embedding away from each side removes most of that. A logistic function then gives a
score from 0 to 1. benchmarks/grounding/calibrate.py fits the means and the function.
"""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dvcapp.system.paths import resource_path

Floats = NDArray[np.floating[Any]]

CALIBRATION_FILE = "siglip_calibration.json"
_MEAN_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Calibration:
    """Gives the log-odds that a frame shows a sentence, or a single word."""

    text_mean: Floats
    image_mean: Floats
    scale: float
    bias: float
    word_scale: float
    word_bias: float

    def sentence_logits(self, sentence: Floats, frames: Floats) -> Floats:
        """Compare one sentence's embedding with those of [frames, width]."""
        query = self._centre(sentence)
        offset = _MEAN_SHARE * float(self.image_mean @ query)
        logits: Floats = self.scale * (frames.astype(np.float32, copy=False) @ query - offset)
        return logits + self.bias

    def word_logits(self, word: Floats, frames: Floats) -> Floats:
        """Compare the embedding of a `word_prompt` with those of [frames, width].

        The frames are not centred here. That would count against common words such as "man", which
        the mean frame shows too.
        """
        logits: Floats = self.word_scale * (frames.astype(np.float32) @ self._centre(word))
        return logits + self.word_bias

    def _centre(self, text: Floats) -> Floats:
        return unit_length(text - _MEAN_SHARE * self.text_mean)


@cache
def load_calibration() -> Calibration:
    values = json.loads(resource_path(CALIBRATION_FILE).read_bytes())
    for name in ("text_mean", "image_mean"):
        values[name] = np.array(values[name], np.float32)
    return Calibration(**values)


def unit_length(embeddings: Floats) -> Floats:
    scaled: Floats = embeddings / np.linalg.norm(embeddings, axis=-1, keepdims=True)
    return scaled


def pool_frames(logits: Floats) -> float:
    """Return a span's log-odds, from the mean of its frames' odds.

    A caption need not be true of every frame, so the best frames count the most. Unlike the
    maximum, the result does not grow with the length of the span.
    """
    best = logits.max()
    return float(best + np.log(np.mean(np.exp(logits - best))))


def probability(logit: float) -> float:
    return float(0.5 + 0.5 * np.tanh(logit / 2))  # the logistic function, without overflow
