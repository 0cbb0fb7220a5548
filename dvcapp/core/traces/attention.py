"""The bulky part of a trace: attention, α at moments of the video, and runners-up."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.limits import ARRAY_BYTES

BUDGET = 42_000  # bytes; with the rest of its trace, a draft stays under 50 kB
RUNNERS_UP = 3
FRAMES = "frames"  # the source whose keys are patches of key frames
_LEVELS = 255


@dataclass(frozen=True, eq=False)
class Look:
    """One layer's attention to one source. What is missing from 1 went elsewhere."""

    layer: str
    source: str  # "visual", "audio" or FRAMES
    spans_us: NDArray[np.int64]  # [rows, 2]; for FRAMES, a row is a frame
    weights: NDArray[np.float32]  # [tokens, heads, rows], and for FRAMES [..., down, across]


@dataclass(frozen=True, eq=False)
class Moments:
    """α of a layer whose queries are rows of the video."""

    layer: str
    spans_us: NDArray[np.int64]  # [rows, 2]
    alpha: NDArray[np.float32]  # [rows]


@dataclass(frozen=True, eq=False)
class Detail:
    looks: tuple[Look, ...] = ()
    moments: tuple[Moments, ...] = ()
    runners_up: tuple[tuple[tuple[str, float], ...], ...] = ()  # for each token, best first
    heads_averaged: bool = False
    rows_joined: int = 1

    @property
    def loss(self) -> str:
        """What was given up to fit the budget, beyond the precision of attention."""
        parts = ["heads averaged"] * self.heads_averaged
        return ", ".join(parts + [f"every {self.rows_joined} rows joined"] * (self.rows_joined > 1))


def pack(detail: Detail, *, whole: bool = False) -> bytes:
    """Return the finest form that fits the budget. With `whole`, all heads and rows stay anyway."""
    for form, small in _forms(detail):
        if len(packed := _written(form, small=small)) <= BUDGET or (whole and small):
            break
    return packed


def _forms(detail: Detail) -> Iterator[tuple[Detail, bool]]:
    yield from ((detail, False), (detail, True))
    looks = (replace(k, weights=k.weights.mean(axis=1, keepdims=True)) for k in detail.looks)
    yield (detail := replace(detail, looks=tuple(looks), heads_averaged=True)), True
    for power in range(1, 16):
        yield _joined(detail, 2**power), True


def _joined(detail: Detail, count: int) -> Detail:
    def firsts(spans_us: NDArray[np.int64]) -> NDArray[np.intp]:
        return np.arange(0, len(spans_us), count)

    def spans(spans_us: NDArray[np.int64]) -> NDArray[np.int64]:
        at = firsts(spans_us)
        return np.stack([spans_us[at, 0], np.maximum.reduceat(spans_us[:, 1], at)], axis=1)

    looks = (
        Look(
            k.layer, k.source, spans(k.spans_us), np.add.reduceat(k.weights, firsts(k.spans_us), 2)
        )
        if k.source != FRAMES
        else k
        for k in detail.looks
    )
    moments = (
        Moments(
            m.layer,
            spans(m.spans_us),
            np.array([m.alpha[n : n + count].mean() for n in firsts(m.spans_us)]),
        )
        for m in detail.moments
    )
    return replace(detail, looks=tuple(looks), moments=tuple(moments), rows_joined=count)


def _written(detail: Detail, *, small: bool) -> bytes:
    """Write an NPZ. A `small` weight is one byte: the root of its share of its head's peak."""
    header = {
        "looks": [(look.layer, look.source) for look in detail.looks],
        "moments": [each.layer for each in detail.moments],
        "runners_up": detail.runners_up,
        "heads_averaged": detail.heads_averaged,
        "rows_joined": detail.rows_joined,
    }
    arrays: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    timed: list[Look | Moments] = [*detail.looks, *detail.moments]
    for n, each in enumerate(timed):
        arrays[f"steps{n}"] = np.diff(each.spans_us.ravel(), prepend=0)
        if isinstance(each, Moments):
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


def unpack(packed: bytes) -> Detail:
    with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
        if 4 * sum(part.file_size for part in arrays.zip.infolist()) > ARRAY_BYTES:  # as float32
            raise ValueError(f"it unpacks to over {ARRAY_BYTES // 10**6:,} MB, which is the limit")
        header = json.loads(arrays["header"].tobytes())

        def timed(n: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
            values = arrays[f"values{n}"].astype(np.float32)
            if f"peaks{n}" in arrays:
                values = (values / _LEVELS) ** 2 * arrays[f"peaks{n}"]
            return arrays[f"steps{n}"].cumsum().reshape(-1, 2), values

        looks = [
            Look(layer, source, *timed(n)) for n, (layer, source) in enumerate(header["looks"])
        ]
        moments = [Moments(name, *timed(n)) for n, name in enumerate(header["moments"], len(looks))]
    runners_up = tuple(tuple((text, p) for text, p in each) for each in header["runners_up"])
    return Detail(
        tuple(looks), tuple(moments), runners_up, header["heads_averaged"], header["rows_joined"]
    )
