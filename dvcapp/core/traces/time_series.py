"""Values along a video's time axis: the attention of a word, and α by feature row."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.annotation.records import Draft
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import KEY_FRAME_SOURCE, AttentionMap, TraceDetail
from dvcapp.core.traces.words import TracedWord

SOURCE_LABELS = {KEY_FRAME_SOURCE: "key frames", "visual": "picture", "audio": "sound"}

_IGNORED_GAP_US = 50_000  # feature rows and spans need not end at exactly the same time
_EPSILON = 1e-12  # keeps a weighted mean defined for a row that got no attention


@dataclass(frozen=True)
class AttentionSelection:
    """The word, layer and head whose attention is shown."""

    word: TracedWord
    layer: str | None = None  # None for the mean over all layers
    head: int | None = None  # None for the mean over all heads


@dataclass(frozen=True, eq=False)
class TimeSeries:
    """One value for each of a sequence of spans."""

    name: str  # the source for attention, or the layer for α
    spans_us: NDArray[np.int64]  # [rows, 2]
    values: NDArray[np.float32]  # [rows]
    is_derived: bool = False  # the result of `derived_alpha_series`, which the model never computed

    def uncovered_spans(self, span: Span) -> list[Span]:
        """Return the parts of a span that no row covers, and that the model therefore never saw.

        Key frames are single instants, so the time between them does not count as uncovered.
        """
        if self.name == KEY_FRAME_SOURCE:
            return []
        gap_starts_us = [span.start_us, *self.spans_us[:, 1].tolist()]
        gap_ends_us = [*self.spans_us[:, 0].tolist(), span.end_us]
        return [
            Span(start_us, end_us)
            for start_us, end_us in zip(gap_starts_us, gap_ends_us, strict=True)
            if end_us - start_us > _IGNORED_GAP_US
        ]


@dataclass(frozen=True, eq=False)
class KeyFrameAttention:
    """Where in the key frames a model attended when it wrote a word."""

    word: str
    times_us: tuple[int, ...]
    patches: NDArray[np.float32]  # [frames, height, width]

    @property
    def shares(self) -> NDArray[np.float32]:
        """Each key frame's share of the attention."""
        shares: NDArray[np.float32] = self.patches.sum(axis=(1, 2))
        return shares


def attention_series(detail: TraceDetail, selection: AttentionSelection) -> list[TimeSeries]:
    """Return the selected attention over time, with one series for each source.

    A key frame's value is the sum over its patches.
    """
    series = []
    for source in SOURCE_LABELS:
        maps = _selected_maps(detail, source, selection)
        if maps:
            weights = _mean_weights(maps, selection)
            per_row = weights.reshape(len(weights), -1).sum(axis=1)
            series.append(TimeSeries(source, maps[0].spans_us, per_row))
    return series


def patch_attention(
    detail: TraceDetail, selection: AttentionSelection
) -> NDArray[np.float32] | None:
    """Return the selected attention within the key frames, [frames, height, width].

    The result is None for a model that does not attend to key frames.
    """
    maps = _selected_maps(detail, KEY_FRAME_SOURCE, selection)
    return _mean_weights(maps, selection) if maps else None


def head_count(detail: TraceDetail) -> int:
    """Return the number of heads that can be selected, which is 0 if they were averaged."""
    if detail.heads_averaged or not detail.attention_maps:
        return 0
    return int(detail.attention_maps[0].weights.shape[1])


def temporal_alpha_series(detail: TraceDetail) -> list[TimeSeries]:
    """Return α over time for each layer whose queries are feature rows."""
    return [TimeSeries(each.layer, each.spans_us, each.alpha) for each in detail.temporal_alpha]


def derived_alpha_series(draft: Draft, detail: TraceDetail) -> list[TimeSeries]:
    """Spread the tokens' α over time, for layers whose queries are words.

    Each row gets the mean α of the tokens, weighted by their attention to that row.
    """
    alpha_by_layer = {layer.name: np.array(layer.alpha, np.float32) for layer in draft.trace.layers}
    series = []
    for attention in detail.attention_maps:
        if attention.source == KEY_FRAME_SOURCE:
            continue
        weights = attention.weights.mean(axis=1) + _EPSILON  # [tokens, rows]
        values = alpha_by_layer[attention.layer] @ weights / weights.sum(axis=0)
        series.append(TimeSeries(attention.layer, attention.spans_us, values, is_derived=True))
    return series


def describe_selection(selection: AttentionSelection, detail: TraceDetail) -> str:
    """Return a title for the selected attention, which also says how it was compressed."""
    layer = selection.layer or "mean of layers"
    head = "mean of heads" if selection.head is None else f"head {selection.head}"
    title = f"Attention of “{selection.word.text}”: {layer}, {head}"
    if detail.compression_note:
        title += f"; {detail.compression_note}"
    return title


def _selected_maps(
    detail: TraceDetail, source: str, selection: AttentionSelection
) -> list[AttentionMap]:
    maps = [attention for attention in detail.attention_maps if attention.source == source]
    if selection.layer is None:
        return maps
    return [attention for attention in maps if attention.layer == selection.layer]


def _mean_weights(maps: list[AttentionMap], selection: AttentionSelection) -> NDArray[np.float32]:
    """Average over the layers, the word's tokens and the selected heads."""
    tokens = selection.word.token_slice
    weights = np.stack([each.weights[tokens] for each in maps])  # [layers, tokens, heads, rows...]
    if selection.head is not None:
        weights = weights[:, :, [selection.head]]
    mean: NDArray[np.float32] = weights.mean(axis=(0, 1, 2))
    return mean
