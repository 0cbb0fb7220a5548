"""Values along a video's time: a word's attention, and α at moments."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.annotation.records import Draft
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import FRAMES, Detail, Look
from dvcapp.core.traces.words import Word

SOURCES = {FRAMES: "key frames", "visual": "picture", "audio": "sound"}
_GAP_US = 50_000  # features and spans need not end together


@dataclass(frozen=True)
class Focus:
    """Whose attention is shown. None stands for the mean over all layers, or all heads."""

    word: Word
    layer: str | None = None
    head: int | None = None


@dataclass(frozen=True, eq=False)
class Strip:
    name: str  # of its source, or its layer
    spans_us: NDArray[np.int64]  # [rows, 2]
    values: NDArray[np.float32]  # [rows]
    derived: bool = False  # α of words, spread over time by their attention

    def unseen(self, span: Span) -> list[Span]:
        """Return the parts of a span that no row stands for. Key frames are only instants."""
        if self.name == FRAMES:
            return []
        starts = [span.start_us, *self.spans_us[:, 1].tolist()]
        ends = [*self.spans_us[:, 0].tolist(), span.end_us]
        return [Span(a, b) for a, b in zip(starts, ends, strict=True) if b - a > _GAP_US]


def attention_of(detail: Detail, focus: Focus) -> list[Strip]:
    """Return a strip for each source. A key frame's value is the sum over its patches."""
    return [
        Strip(
            source, looks[0].spans_us, (each := _mean(looks, focus)).reshape(len(each), -1).sum(1)
        )
        for source in SOURCES
        if (looks := _looks(detail, source, focus))
    ]


def patches_of(detail: Detail, focus: Focus) -> NDArray[np.float32] | None:
    """Return attention within the key frames, [frames, down, across], if the model has any."""
    return _mean(looks, focus) if (looks := _looks(detail, FRAMES, focus)) else None


def _looks(detail: Detail, source: str, focus: Focus) -> list[Look]:
    return [k for k in detail.looks if k.source == source and focus.layer in (None, k.layer)]


def _mean(looks: list[Look], focus: Focus) -> NDArray[np.float32]:
    weights = np.stack([look.weights[focus.word.part] for look in looks])
    chosen = weights if focus.head is None else weights[:, :, [focus.head]]
    mean: NDArray[np.float32] = chosen.mean(axis=(0, 1, 2))
    return mean


def heads_of(detail: Detail) -> int:
    """Return how many can be chosen among."""
    return 0 if detail.heads_averaged or not detail.looks else detail.looks[0].weights.shape[1]


def moments_of(detail: Detail) -> list[Strip]:
    return [Strip(each.layer, each.spans_us, each.alpha) for each in detail.moments]


def derived_of(draft: Draft, detail: Detail) -> list[Strip]:
    """Give each row the mean α of the tokens, weighted by their attention to that row."""
    alphas = {layer.name: np.array(layer.alpha, np.float32) for layer in draft.trace.layers}
    strips = []
    for look in (look for look in detail.looks if look.source != FRAMES):
        weights = look.weights.mean(axis=1) + 1e-12
        values = alphas[look.layer] @ weights / weights.sum(axis=0)
        strips.append(Strip(look.layer, look.spans_us, values, derived=True))
    return strips


def described(focus: Focus, detail: Detail) -> str:
    layer = focus.layer or "mean of layers"
    head = "mean of heads" if focus.head is None else f"head {focus.head}"
    return "; ".join(
        filter(None, (f"Attention of “{focus.word.text}”: {layer}, {head}", detail.loss))
    )
