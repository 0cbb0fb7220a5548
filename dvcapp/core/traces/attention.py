"""The bulky part of a trace: attention, α at moments of the video, and runners-up."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.limits import MAX_ARRAY_BYTES

DETAIL_BUDGET_BYTES = 42_000  # bytes; with the rest of its trace, a draft stays under 50 kB
RUNNER_UP_COUNT = 3
KEY_FRAME_SOURCE = "frames"  # the source whose keys are patches of key frames
_LEVELS = 255


@dataclass(frozen=True, eq=False)
class AttentionMap:
    """One layer's attention to one source. What is missing from 1 went elsewhere."""

    layer: str
    source: str  # "visual", "audio" or FRAMES
    spans_us: NDArray[np.int64]  # [rows, 2]; for FRAMES, a row is a frame
    weights: NDArray[np.float32]  # [tokens, heads, rows], and for FRAMES [..., down, across]


@dataclass(frozen=True, eq=False)
class TemporalAlpha:
    """α of a layer whose queries are rows of the video."""

    layer: str
    spans_us: NDArray[np.int64]  # [rows, 2]
    alpha: NDArray[np.float32]  # [rows]


@dataclass(frozen=True, eq=False)
class TraceDetail:
    attention_maps: tuple[AttentionMap, ...] = ()
    temporal_alpha: tuple[TemporalAlpha, ...] = ()
    runners_up: tuple[tuple[tuple[str, float], ...], ...] = ()  # for each token, best first
    heads_averaged: bool = False
    rows_joined: int = 1

    @property
    def compression_note(self) -> str:
        """What was given up to fit the budget, beyond the precision of attention."""
        parts = ["heads averaged"] * self.heads_averaged
        return ", ".join(parts + [f"every {self.rows_joined} rows joined"] * (self.rows_joined > 1))


def pack_detail(detail: TraceDetail, *, full_resolution: bool = False) -> bytes:
    """Return the finest form that fits the budget. With `full_resolution`, all heads and rows stay anyway."""
    for form, small in _forms(detail):
        if len(packed := _written(form, small=small)) <= DETAIL_BUDGET_BYTES or (
            full_resolution and small
        ):
            break
    return packed


def _forms(detail: TraceDetail) -> Iterator[tuple[TraceDetail, bool]]:
    yield from ((detail, False), (detail, True))
    looks = (
        replace(k, weights=k.weights.mean(axis=1, keepdims=True)) for k in detail.attention_maps
    )
    yield (detail := replace(detail, attention_maps=tuple(looks), heads_averaged=True)), True
    for power in range(1, 16):
        yield _joined(detail, 2**power), True


def _joined(detail: TraceDetail, count: int) -> TraceDetail:
    def firsts(spans_us: NDArray[np.int64]) -> NDArray[np.intp]:
        return np.arange(0, len(spans_us), count)

    def spans(spans_us: NDArray[np.int64]) -> NDArray[np.int64]:
        at = firsts(spans_us)
        return np.stack([spans_us[at, 0], np.maximum.reduceat(spans_us[:, 1], at)], axis=1)

    looks = (
        AttentionMap(
            k.layer, k.source, spans(k.spans_us), np.add.reduceat(k.weights, firsts(k.spans_us), 2)
        )
        if k.source != KEY_FRAME_SOURCE
        else k
        for k in detail.attention_maps
    )
    moments = (
        TemporalAlpha(
            m.layer,
            spans(m.spans_us),
            np.array([m.alpha[n : n + count].mean() for n in firsts(m.spans_us)]),
        )
        for m in detail.temporal_alpha
    )
    return replace(
        detail, attention_maps=tuple(looks), temporal_alpha=tuple(moments), rows_joined=count
    )


def _written(detail: TraceDetail, *, small: bool) -> bytes:
    """Write an NPZ. A `small` weight is one byte: the root of its share of its head's peak."""
    header = {
        "looks": [(look.layer, look.source) for look in detail.attention_maps],
        "moments": [each.layer for each in detail.temporal_alpha],
        "runners_up": detail.runners_up,
        "heads_averaged": detail.heads_averaged,
        "rows_joined": detail.rows_joined,
    }
    arrays: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    timed: list[AttentionMap | TemporalAlpha] = [*detail.attention_maps, *detail.temporal_alpha]
    for n, each in enumerate(timed):
        arrays[f"steps{n}"] = np.diff(each.spans_us.ravel(), prepend=0)
        if isinstance(each, TemporalAlpha):
            arrays[f"values{n}"] = each.alpha
        elif small:
            peaks = each.weights.max(axis=tuple(range(2, each.weights.ndim)), keepdims=True)
            roots = np.sqrt(each.weights / np.maximum(peaks, 1e-30))
            arrays[f"values{n}"] = (_LEVELS * roots).round().astype(np.uint8)
            arrays[f"peaks{n}"] = peaks.astype(np.float16)
        else:
            arrays[f"values{n}"] = each.weights.astype(np.float16)
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


def unpack_detail(packed: bytes) -> TraceDetail:
    with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
        if (
            4 * sum(part.file_size for part in arrays.zip.infolist()) > MAX_ARRAY_BYTES
        ):  # as float32
            raise ValueError(
                f"it unpacks to over {MAX_ARRAY_BYTES // 10**6:,} MB, which is the limit"
            )
        header = json.loads(arrays["header"].tobytes())

        def timed(n: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
            values = arrays[f"values{n}"].astype(np.float32)
            if f"peaks{n}" in arrays:
                values = (values / _LEVELS) ** 2 * arrays[f"peaks{n}"]
            return arrays[f"steps{n}"].cumsum().reshape(-1, 2), values

        looks = [
            AttentionMap(layer, source, *timed(n))
            for n, (layer, source) in enumerate(header["looks"])
        ]
        moments = [
            TemporalAlpha(name, *timed(n)) for n, name in enumerate(header["moments"], len(looks))
        ]
    runners_up = tuple(tuple((text, p) for text, p in each) for each in header["runners_up"])
    return TraceDetail(
        tuple(looks), tuple(moments), runners_up, header["heads_averaged"], header["rows_joined"]
    )
