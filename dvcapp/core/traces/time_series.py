"""Values along a video's time: a word's attention, and α at moments."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.annotation.records import Draft
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import KEY_FRAME_SOURCE, AttentionMap, TraceDetail
from dvcapp.core.traces.words import TracedWord

SOURCE_LABELS = {KEY_FRAME_SOURCE: "key frames", "visual": "picture", "audio": "sound"}
_GAP_US = 50_000  # features and spans need not end together


@dataclass(frozen=True)
class AttentionSelection:
    """Whose attention is shown. None stands for the mean over all layers, or all heads."""

    word: TracedWord
    layer: str | None = None
    head: int | None = None


@dataclass(frozen=True, eq=False)
class TimeSeries:
    name: str  # of its source, or its layer
    spans_us: NDArray[np.int64]  # [rows, 2]
    values: NDArray[np.float32]  # [rows]
    is_derived: bool = False  # α of words, spread over time by their attention

    def uncovered_spans(self, span: Span) -> list[Span]:
        """Return the parts of a span that no row stands for. Key frames are only instants."""
        if self.name == KEY_FRAME_SOURCE:
            return []
        starts = [span.start_us, *self.spans_us[:, 1].tolist()]
        ends = [*self.spans_us[:, 0].tolist(), span.end_us]
        return [Span(a, b) for a, b in zip(starts, ends, strict=True) if b - a > _GAP_US]


def attention_series(detail: TraceDetail, focus: AttentionSelection) -> list[TimeSeries]:
    """Return a strip for each source. A key frame's value is the sum over its patches."""
    return [
        TimeSeries(
            source, looks[0].spans_us, (each := _mean(looks, focus)).reshape(len(each), -1).sum(1)
        )
        for source in SOURCE_LABELS
        if (looks := _looks(detail, source, focus))
    ]


def patch_attention(detail: TraceDetail, focus: AttentionSelection) -> NDArray[np.float32] | None:
    """Return attention within the key frames, [frames, down, across], if the model has any."""
    return _mean(looks, focus) if (looks := _looks(detail, KEY_FRAME_SOURCE, focus)) else None


def _looks(detail: TraceDetail, source: str, focus: AttentionSelection) -> list[AttentionMap]:
    return [
        k for k in detail.attention_maps if k.source == source and focus.layer in (None, k.layer)
    ]


def _mean(looks: list[AttentionMap], focus: AttentionSelection) -> NDArray[np.float32]:
    weights = np.stack([look.weights[focus.word.token_slice] for look in looks])
    chosen = weights if focus.head is None else weights[:, :, [focus.head]]
    mean: NDArray[np.float32] = chosen.mean(axis=(0, 1, 2))
    return mean


def head_count(detail: TraceDetail) -> int:
    """Return how many can be chosen among."""
    return (
        0
        if detail.heads_averaged or not detail.attention_maps
        else detail.attention_maps[0].weights.shape[1]
    )


def temporal_alpha_series(detail: TraceDetail) -> list[TimeSeries]:
    return [TimeSeries(each.layer, each.spans_us, each.alpha) for each in detail.temporal_alpha]


def derived_alpha_series(draft: Draft, detail: TraceDetail) -> list[TimeSeries]:
    """Give each row the mean α of the tokens, weighted by their attention to that row."""
    alphas = {layer.name: np.array(layer.alpha, np.float32) for layer in draft.trace.layers}
    strips = []
    for look in (look for look in detail.attention_maps if look.source != KEY_FRAME_SOURCE):
        weights = look.weights.mean(axis=1) + 1e-12
        values = alphas[look.layer] @ weights / weights.sum(axis=0)
        strips.append(TimeSeries(look.layer, look.spans_us, values, is_derived=True))
    return strips


def describe_selection(focus: AttentionSelection, detail: TraceDetail) -> str:
    layer = focus.layer or "mean of layers"
    head = "mean of heads" if focus.head is None else f"head {focus.head}"
    return "; ".join(
        filter(
            None, (f"Attention of “{focus.word.text}”: {layer}, {head}", detail.compression_note)
        )
    )
