"""Quicker matrix products for frozen networks."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

_LEAST_ROWS = 32  # below this, reading the weights is the cost
_BLOCK = 32  # channels that are mixed before rounding, so that no outlier takes the whole range
_NORMED_LIMIT = 8.0  # of a normalised row's entries, once mixed
_WEIGHT_LEVELS = 63  # without VNNI, the processor's 16-bit sums overflow on any more
_GELU_FLOOR = 0.17


@cache
def _has_onednn() -> bool:
    wide = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return wide and hasattr(torch.ops.mkldnn, "_linear_pointwise")


@cache
def _has_fbgemm() -> bool:
    there = hasattr(torch.ops.quantized, "linear_prepack_fp16")
    return there and _has_onednn() and torch.backends.quantized.engine in ("x86", "fbgemm")


def weight_dtype(device: torch.device) -> torch.dtype:
    """Half precision on GPUs, as bfloat16: the decoder's largest values overflow float16."""
    half = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if half else torch.float32


def vision_precision(device: torch.device) -> str:
    """Name the arithmetic in which pictures are encoded on a device."""
    if device.type == "cpu" and _has_onednn() and hasattr(torch.ops.onednn, "qlinear_pointwise"):
        return "int8"
    return str(weight_dtype(device)).removeprefix("torch.")


def fast_linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `functional.linear`, which multiplies with MKL: slower than oneDNN on AMD processors."""
    if rows.requires_grad or not (rows.is_cpu and rows.dtype == torch.float32 and _has_onednn()):
        return functional.linear(rows, weight, bias)
    if rows.numel() < _LEAST_ROWS * rows.shape[-1]:
        return _shared_out(rows, weight) if bias is None else functional.linear(rows, weight, bias)
    output: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return output


def _shared_out(rows: Tensor, weight: Tensor) -> Tensor:
    """Give each thread a slice of the weights. On a few rows, MKL leaves all to one."""
    parts, width = math.gcd(torch.get_num_threads(), len(weight)), weight.shape[1]
    slices = torch.bmm(
        rows.reshape(-1, width).expand(parts, -1, -1), weight.view(parts, -1, width).mT
    )
    return slices.transpose(0, 1).reshape(*rows.shape[:-1], -1)


class Fp16Linear:
    """A frozen matrix, also kept in 16 bits where that loses nothing. Sums stay in float32.

    A decoding step spends its time reading weights, and SmolVLM2's are bfloat16 stored as float32.
    """

    def __init__(self, weight: Tensor) -> None:
        self._weight, self._packed = weight, None
        suits, sample = weight.is_cpu and weight.dtype == torch.float32, weight[-1]
        if suits and _has_fbgemm() and torch.equal(sample.bfloat16().float(), sample):
            self._packed = torch.ops.quantized.linear_prepack_fp16(weight, None)

    def __call__(self, rows: Tensor) -> Tensor:
        if self._packed is None or rows.requires_grad:
            return fast_linear(rows, self._weight)
        output: Tensor = torch.ops.quantized.linear_dynamic_fp16(rows, self._packed)
        return output


def pack_fp16_layers(weights: Sequence[Tensor]) -> list[Fp16Linear]:
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # packing one takes one thread
        return list(pool.map(Fp16Linear, weights))


class FrozenLinear:
    """A frozen linear layer, perhaps followed by GELU: `gelu` is "none" or "tanh", as in torch."""

    def __init__(self, weight: Tensor, bias: Tensor, gelu: str | None = None) -> None:
        self._weight, self._bias, self._gelu = weight, bias, gelu

    def __call__(self, rows: Tensor) -> Tensor:
        output = fast_linear(rows, self._weight, self._bias)
        return functional.gelu(output, approximate=self._gelu) if self._gelu else output


class _Int8:
    """Each row is rounded on its own, so its result does not depend on the rest of the batch."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._steps = weight.abs().amax(dim=1).clamp(min=1e-12) / _WEIGHT_LEVELS
        levels = (weight / self._steps[:, None]).round_()
        self._sums = levels.sum(dim=1) * self._steps
        self._packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._bias = bias

    def _product(
        self, levels: Tensor, step: float, zero: int, bias: Tensor | None, gelu: str | None = None
    ) -> Tensor:
        inputs = levels.to(torch.uint8), step, zero, self._packed, self._steps, self._zeros, bias
        after: tuple[object, ...] = ("gelu", [], gelu) if gelu else ("none", [], "")
        output: Tensor = torch.ops.onednn.qlinear_pointwise(*inputs, 1.0, 0, torch.float32, *after)
        return output


class Int8LinearAfterNorm(_Int8):
    """Normalised rows all have one size, so one step serves, and GELU joins the product."""

    def __init__(self, weight: Tensor, bias: Tensor, gelu: str | None = None) -> None:
        super().__init__(_mixed(weight), bias)
        self._gelu = gelu

    def __call__(self, rows: Tensor) -> Tensor:
        step = _NORMED_LIMIT / 128
        levels = _mixed(rows, 1 / step).add_(128.5).clamp_(0, 255)
        return self._product(levels, step, 128, self._bias, self._gelu)


class Int8LinearAfterAttention(_Int8):
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__(_mixed(weight), bias)

    def __call__(self, rows: Tensor) -> Tensor:
        rows = _mixed(rows)
        steps = rows.abs().amax(dim=1, keepdim=True).clamp_(min=1e-12) / 127
        output = self._product(rows.div_(steps).add_(128.5), 1.0, 128, None)
        return torch.addcmul(self._bias, output, steps, out=output)


class Int8LinearAfterGelu(_Int8):
    """GELU's output is hardly ever negative, so nearly all levels lie above zero. Spoils `rows`."""

    def __call__(self, rows: Tensor) -> Tensor:
        steps = (rows.amax(dim=1, keepdim=True).clamp_(min=0) + _GELU_FLOOR) / 254
        zeros = (_GELU_FLOOR / steps).ceil_()
        output = self._product(torch.addcdiv(zeros + 0.5, rows, steps, out=rows), 1.0, 0, None)
        return torch.addcmul(
            self._bias, output.addcmul_(zeros, self._sums, value=-1), steps, out=output
        )


def _mixed(rows: Tensor, gain: float = 1.0) -> Tensor:
    """Rotate each block of channels. Done to both factors, it leaves their product unchanged."""
    return (rows.reshape(-1, _BLOCK) @ (gain * _hadamard())).view(rows.shape)


@cache
def _hadamard() -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < _BLOCK:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / math.sqrt(_BLOCK)


def fits_int8(*widths: int) -> bool:
    return all(width % _BLOCK == 0 for width in widths)
