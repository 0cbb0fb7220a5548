"""The large part of a trace, and its storage format.

It holds attention maps, α along the video, and the runner-up tokens at each decoding step. It is
stored as a compressed NPZ, whose array names and header keys are part of the project format.
"""

import io
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.limits import MAX_ARRAY_BYTES

DETAIL_BUDGET_BYTES = 42_000  # with the rest of its trace, a draft stays under 50 kB
RUNNER_UP_COUNT = 3
KEY_FRAME_SOURCE = "frames"  # the attention source whose keys are the patches of key frames
MEAN_OF_LAYERS = (
    "mean"  # the layer of the one map that is kept if those of all layers are too large
)

_MAX_QUANTIZED = 255
_MIN_PEAK = 1e-30  # avoids dividing by zero for a head that pays no attention to a source
_POOL_SIZES = [2**power for power in range(1, 16)]
_FLOAT32_BYTES = 4


@dataclass(frozen=True, eq=False)
class AttentionMap:
    """One layer's attention weights over one source, for each token of a caption.

    A head's weights may sum to less than 1, in which case the rest went to other keys.
    """

    layer: str
    source: str  # "visual", "audio" or `KEY_FRAME_SOURCE`
    spans_us: NDArray[np.int64]  # [rows, 2]; for key frames, each row is one frame
    weights: NDArray[np.float32]  # [tokens, heads, rows]; for key frames, [..., height, width]


@dataclass(frozen=True, eq=False)
class TemporalAlpha:
    """α along the video, from a layer whose queries are feature rows and not words."""

    layer: str
    spans_us: NDArray[np.int64]  # [rows, 2]
    alpha: NDArray[np.float32]  # [rows]


@dataclass(frozen=True, eq=False)
class LayerVectors:
    """One layer's X, Y and Z at the position that predicted each token, each [tokens, width]."""

    layer: str
    x: NDArray[np.float32]  # the attention's output
    y: NDArray[np.float32]  # its query
    z: NDArray[np.float32]  # what the network goes on with


@dataclass(frozen=True, eq=False)
class TraceDetail:
    """The part of a draft's trace that is stored apart, and loaded only on request."""

    attention_maps: tuple[AttentionMap, ...] = ()
    temporal_alpha: tuple[TemporalAlpha, ...] = ()
    # For each token, the next most likely tokens with their probabilities, best first.
    runners_up: tuple[tuple[tuple[str, float], ...], ...] = ()
    heads_averaged: bool = False
    rows_joined: int = 1  # how many neighbouring rows were pooled into one
    # By "picture" and "sound": how far each token's log probability falls if that input is muted.
    drops: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    vectors: tuple[LayerVectors, ...] = ()  # only a script asks for them, so no project has any

    @property
    def compression_note(self) -> str:
        """What was lost to fit the storage budget, apart from numeric precision. May be empty."""
        losses = []
        if self.heads_averaged:
            losses.append("heads averaged")
        if any(attention.layer == MEAN_OF_LAYERS for attention in self.attention_maps):
            losses.append("layers averaged")
        if self.rows_joined > 1:
            losses.append(f"every {self.rows_joined} rows joined")
        return ", ".join(losses)


def pack_detail(detail: TraceDetail, *, full_resolution: bool = False) -> bytes:
    """Serialize a detail in the most exact form that fits `DETAIL_BUDGET_BYTES`.

    The forms are tried in this order: attention as float16, attention quantized to one byte, heads
    averaged, and more and more rows pooled. With `full_resolution`, every head and row is kept
    even if the result is over the budget.
    """
    packed = _write_npz(detail, quantize=False)
    if len(packed) <= DETAIL_BUDGET_BYTES:
        return packed
    packed = _write_npz(detail, quantize=True)
    if len(packed) <= DETAIL_BUDGET_BYTES or full_resolution:
        return packed
    for coarser in _coarser_versions(detail):
        packed = _write_npz(coarser, quantize=True)
        if len(packed) <= DETAIL_BUDGET_BYTES:
            break
    return packed


def unpack_detail(packed: bytes) -> TraceDetail:
    """Read what `pack_detail` wrote. Raises `ValueError` if it would take too much memory."""
    with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
        stored_bytes = sum(member.file_size for member in arrays.zip.infolist())
        if _FLOAT32_BYTES * stored_bytes > MAX_ARRAY_BYTES:  # each byte may become a float32
            limit_mb = MAX_ARRAY_BYTES // 10**6
            raise ValueError(f"it unpacks to over {limit_mb:,} MB, which is the limit")
        header = json.loads(arrays["header"].tobytes())
        attention_maps = tuple(
            AttentionMap(layer, source, _read_spans(arrays, index), _read_values(arrays, index))
            for index, (layer, source) in enumerate(header["looks"])
        )
        temporal_alpha = tuple(
            TemporalAlpha(layer, _read_spans(arrays, index), _read_values(arrays, index))
            for index, layer in enumerate(header["moments"], start=len(attention_maps))
        )
        vectors = tuple(
            LayerVectors(layer, *arrays[f"vectors{index}"])
            for index, layer in enumerate(header.get("vectors", ()))
        )
    drops = {name: tuple(map(float, values)) for name, values in header.get("drops", {}).items()}
    runners_up = tuple(
        tuple((token, probability) for token, probability in step) for step in header["runners_up"]
    )
    return TraceDetail(
        attention_maps=attention_maps,
        temporal_alpha=temporal_alpha,
        runners_up=runners_up,
        heads_averaged=header["heads_averaged"],
        rows_joined=header["rows_joined"],
        drops=drops,
        vectors=vectors,
    )


def _coarser_versions(detail: TraceDetail) -> Iterator[TraceDetail]:
    """Yield the detail with its heads averaged, and then with ever more rows pooled as well."""
    averaged_maps = tuple(
        replace(attention, weights=attention.weights.mean(axis=1, keepdims=True))
        for attention in detail.attention_maps
    )
    averaged = replace(detail, attention_maps=averaged_maps, heads_averaged=True)
    yield averaged
    for size in _POOL_SIZES:
        yield replace(
            averaged,
            attention_maps=tuple(_pool_attention(each, size) for each in averaged_maps),
            temporal_alpha=tuple(_pool_alpha(each, size) for each in detail.temporal_alpha),
            rows_joined=size,
        )


def _pool_attention(attention: AttentionMap, size: int) -> AttentionMap:
    """Sum the attention over each `size` neighbouring rows. Key frames are never pooled."""
    if attention.source == KEY_FRAME_SOURCE:
        return attention
    starts = np.arange(0, len(attention.spans_us), size)
    return replace(
        attention,
        spans_us=_pool_spans(attention.spans_us, starts),
        weights=np.add.reduceat(attention.weights, starts, axis=2),
    )


def _pool_alpha(series: TemporalAlpha, size: int) -> TemporalAlpha:
    """Average α over each `size` neighbouring rows."""
    starts = np.arange(0, len(series.spans_us), size)
    return replace(
        series,
        spans_us=_pool_spans(series.spans_us, starts),
        alpha=np.array([series.alpha[start : start + size].mean() for start in starts]),
    )


def _pool_spans(spans_us: NDArray[np.int64], starts: NDArray[np.intp]) -> NDArray[np.int64]:
    ends_us = np.maximum.reduceat(spans_us[:, 1], starts)
    return np.stack([spans_us[starts, 0], ends_us], axis=1)


def _write_npz(detail: TraceDetail, *, quantize: bool) -> bytes:
    """Write the arrays, numbered in one sequence: first the attention maps, then the α series.

    A quantized weight is one byte, which holds the square root of its ratio to its head's peak.
    Times are stored as differences, which compress better.
    """
    header = {
        "looks": [(attention.layer, attention.source) for attention in detail.attention_maps],
        "moments": [series.layer for series in detail.temporal_alpha],
        "runners_up": detail.runners_up,
        "heads_averaged": detail.heads_averaged,
        "rows_joined": detail.rows_joined,
        "drops": detail.drops,
        "vectors": [each.layer for each in detail.vectors],
    }
    arrays: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    for index, attention in enumerate(detail.attention_maps):
        arrays[f"steps{index}"] = np.diff(attention.spans_us.ravel(), prepend=0)
        weights = attention.weights
        if quantize:
            key_axes = tuple(range(2, weights.ndim))
            peaks = weights.max(axis=key_axes, keepdims=True)
            roots = np.sqrt(weights / np.maximum(peaks, _MIN_PEAK))
            arrays[f"values{index}"] = (_MAX_QUANTIZED * roots).round().astype(np.uint8)
            arrays[f"peaks{index}"] = peaks.astype(np.float16)
        else:
            arrays[f"values{index}"] = weights.astype(np.float16)
    for index, series in enumerate(detail.temporal_alpha, start=len(detail.attention_maps)):
        arrays[f"steps{index}"] = np.diff(series.spans_us.ravel(), prepend=0)
        arrays[f"values{index}"] = series.alpha
    for index, each in enumerate(detail.vectors):
        arrays[f"vectors{index}"] = np.stack([each.x, each.y, each.z])
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def _read_spans(arrays: Any, index: int) -> NDArray[np.int64]:
    spans_us: NDArray[np.int64] = arrays[f"steps{index}"].cumsum().reshape(-1, 2)
    return spans_us


def _read_values(arrays: Any, index: int) -> NDArray[np.float32]:
    values: NDArray[np.float32] = arrays[f"values{index}"].astype(np.float32)
    if f"peaks{index}" in arrays:  # the values are quantized
        values = (values / _MAX_QUANTIZED) ** 2 * arrays[f"peaks{index}"]
    return values
