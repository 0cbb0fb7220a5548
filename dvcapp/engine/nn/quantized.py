"""Faster linear layers for frozen networks on x86 processors, in 32, 16 and 8 bits.

They call torch's private oneDNN and FBGEMM operators. Elsewhere, and wherever a gradient is needed,
the float layers compute `functional.linear`.

Any release of torch may change a private operator. So each is tried once on a small product before
it is first used, and one that fails or gives wrong numbers is replaced by plain float32.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from dvcapp.engine.devices import supports_bfloat16

_MIN_ONEDNN_ROWS = 32  # with fewer input rows, reading the weights costs more than the arithmetic
_TYPICAL_ROWS = 1024  # oneDNN lays packed weights out for about this many input rows
# The channels that are rotated together before rounding, so that no outlier takes the whole range.
_ROTATION_BLOCK = 32
_NORMALISED_LIMIT = 8.0  # the largest entry that a normalised row is taken to have, once rotated
_MAX_WEIGHT_LEVEL = 63  # without VNNI, the processor's 16-bit sums overflow with any more
_UINT8_MIDPOINT = 128
_GELU_FLOOR = 0.17  # GELU's output is never below the negative of this
_MIN_SCALE = 1e-12
# The largest relative errors with which an operator passes its self-test.
_FLOAT_TOLERANCE = 1e-3
_BFLOAT16_TOLERANCE = 0.02
_INT8_TOLERANCE = 0.1


def weight_dtype(device: torch.device) -> torch.dtype:
    """Return the type in which to load weights: bfloat16 on a GPU that has it, or else float32.

    Float16 will not do, because the decoder's largest activations overflow it.
    """
    if supports_bfloat16(device):
        return torch.bfloat16
    return torch.float32


def vision_precision(device: torch.device) -> str:
    """Return the arithmetic in which key frames are encoded: "int8", "bfloat16" or "float32"."""
    if device.type == "cpu" and _int8_works():
        return "int8"
    return str(weight_dtype(device)).removeprefix("torch.")


def fast_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute `functional.linear`, with oneDNN where that is possible.

    `functional.linear` itself multiplies with MKL, which is slower on AMD processors.
    """
    is_cpu_float32 = inputs.is_cpu and inputs.dtype == torch.float32
    if inputs.requires_grad or not is_cpu_float32 or not _onednn_works():
        return functional.linear(inputs, weight, bias)
    if inputs.numel() >= _MIN_ONEDNN_ROWS * inputs.shape[-1]:
        return _onednn_linear(inputs, weight, bias)
    if bias is None:
        return _linear_split_over_threads(inputs, weight)
    return functional.linear(inputs, weight, bias)


def _onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    # The last three arguments name an activation to fuse, with its scalars and its algorithm.
    output: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return output


def _linear_split_over_threads(inputs: Tensor, weight: Tensor) -> Tensor:
    """Give each thread a slice of the weights. For a few rows, MKL would use only one thread."""
    out_features, in_features = weight.shape
    slice_count = math.gcd(torch.get_num_threads(), out_features)
    repeated_inputs = inputs.reshape(-1, in_features).expand(slice_count, -1, -1)
    weight_slices = weight.view(slice_count, -1, in_features).mT
    output_slices = torch.bmm(repeated_inputs, weight_slices)  # [slices, rows, outputs per slice]
    return output_slices.transpose(0, 1).reshape(*inputs.shape[:-1], -1)


class Fp16Linear:
    """A frozen linear layer without bias, which keeps a 16-bit copy of its weights if it can.

    A decoding step spends most of its time reading weights. SmolVLM2's are bfloat16 values stored
    as float32, so 16 bits lose nothing. Inputs and sums stay in float32.

    Given several matrices that read the same input, it returns their outputs concatenated.
    """

    def __init__(self, weights: Sequence[Tensor]) -> None:
        self._weights = weights
        self._packed_weight = None
        if all(_fits_fp16(weight) for weight in weights):
            self._packed_weight = torch.ops.quantized.linear_prepack_fp16(_join(weights, 0), None)

    def __call__(self, inputs: Tensor) -> Tensor:
        if self._packed_weight is None or inputs.requires_grad:
            return _join([fast_linear(inputs, weight) for weight in self._weights], -1)
        return _fp16_linear(inputs, self._packed_weight)


def _fp16_linear(inputs: Tensor, packed_weight: object) -> Tensor:
    # Asking packed weights for `__torch_function__` throws and catches a C++ exception, which takes
    # about a tenth of a decoding step.
    with torch._C.DisableTorchFunction():
        output: Tensor = torch.ops.quantized.linear_dynamic_fp16(inputs, packed_weight)
    return output


def _fits_fp16(weight: Tensor) -> bool:
    if not weight.is_cpu or weight.dtype != torch.float32 or not _fp16_works():
        return False
    # One row is enough to tell which type the weights were trained in.
    return torch.equal(weight[-1].bfloat16().float(), weight[-1])


def _join(tensors: Sequence[Tensor], dim: int) -> Tensor:
    """Concatenate tensors. If there is only one, it is not copied."""
    return tensors[0] if len(tensors) == 1 else torch.cat(list(tensors), dim)


def pack_fp16_layers(weights_by_layer: Sequence[Sequence[Tensor]]) -> list[Fp16Linear]:
    """Make each `Fp16Linear`, in parallel, since packing one uses only one thread."""
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(Fp16Linear, weights_by_layer))


class FrozenLinear:
    """A frozen floating-point linear layer, optionally followed by GELU.

    `gelu` is None for no activation, or else torch's `approximate` argument: "none" or "tanh".
    """

    def __init__(self, weight: Tensor, bias: Tensor, gelu: str | None = None) -> None:
        self._weight = weight
        self._bias = bias
        self._gelu = gelu
        self._is_packed = weight.is_cpu and weight.dtype == torch.bfloat16 and has_fast_bfloat16()
        if self._is_packed:
            self._weight = _pack_bfloat16(weight)

    def __call__(self, inputs: Tensor) -> Tensor:
        if self._is_packed:
            return _packed_linear(inputs, self._weight, self._bias, self._gelu)
        output = fast_linear(inputs, self._weight, self._bias)
        if self._gelu is None:
            return output
        return functional.gelu(output, approximate=self._gelu)


def _pack_bfloat16(weight: Tensor) -> Tensor:
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS)
    return packed


def _packed_linear(inputs: Tensor, weight: Tensor, bias: Tensor, gelu: str | None) -> Tensor:
    """Multiply with oneDNN, and fuse GELU. In bfloat16, torch's own costs more than the product."""
    activation = "none" if gelu is None else "gelu"
    output: Tensor = torch.ops.mkldnn._linear_pointwise(
        inputs, weight, bias, activation, [], gelu or ""
    )
    return output


class _Int8Linear:
    """The base of the int8 layers, whose weights have one scale per output channel.

    The subclasses differ in how they quantise their input, [rows, channels]. Each does so one row
    at a time, so a row's result does not depend on the rest of the batch.
    """

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._weight_scales = weight.abs().amax(dim=1).clamp(min=_MIN_SCALE) / _MAX_WEIGHT_LEVEL
        levels = (weight / self._weight_scales[:, None]).round_()
        self._weight_sums = levels.sum(dim=1) * self._weight_scales
        self._packed_weight = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)
        self._weight_zero_points = torch.zeros(len(weight), dtype=torch.long)
        self._bias = bias

    def _quantized_linear(
        self,
        levels: Tensor,
        *,
        scale: float,
        zero_point: int,
        bias: Tensor | None = None,
        gelu: str | None = None,
    ) -> Tensor:
        """Multiply `(levels - zero_point) * scale` by the weights, and return float32.

        `levels` holds floats from 0 to 255. The cast to uint8 truncates them, so callers add 0.5.
        """
        output: Tensor = torch.ops.onednn.qlinear_pointwise(
            levels.to(torch.int16).to(torch.uint8),  # torch does not vectorise the direct cast
            scale,
            zero_point,
            self._packed_weight,
            self._weight_scales,
            self._weight_zero_points,
            bias,
            1.0,  # the output's scale
            0,  # the output's zero point
            torch.float32,
            "none" if gelu is None else "gelu",  # the activation to fuse
            [],  # its scalars
            gelu or "",  # its algorithm
        )
        return output


class Int8LinearAfterNorm(_Int8Linear):
    """An int8 layer for the output of a layer norm, optionally followed by GELU.

    Normalised rows all have the same size, so one fixed scale serves them all. That lets the bias
    and GELU be fused into the product.
    """

    def __init__(self, weight: Tensor, bias: Tensor, gelu: str | None = None) -> None:
        super().__init__(_hadamard_rotate(weight), bias)
        self._gelu = gelu

    def __call__(self, inputs: Tensor) -> Tensor:
        scale = _NORMALISED_LIMIT / _UINT8_MIDPOINT
        levels = _hadamard_rotate(inputs, gain=1 / scale).add_(_UINT8_MIDPOINT + 0.5).clamp_(0, 255)
        return self._quantized_linear(
            levels, scale=scale, zero_point=_UINT8_MIDPOINT, bias=self._bias, gelu=self._gelu
        )


class Int8LinearAfterAttention(_Int8Linear):
    """An int8 layer for attention's output. It quantises symmetrically, with a scale per row."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__(_hadamard_rotate(weight), bias)

    def __call__(self, inputs: Tensor) -> Tensor:
        rotated = _hadamard_rotate(inputs)
        row_scales = rotated.abs().amax(dim=1, keepdim=True).clamp_(min=_MIN_SCALE) / 127
        levels = rotated.div_(row_scales).add_(_UINT8_MIDPOINT + 0.5)
        output = self._quantized_linear(levels, scale=1.0, zero_point=_UINT8_MIDPOINT)
        return torch.addcmul(self._bias, output, row_scales, out=output)


class Int8LinearAfterGelu(_Int8Linear):
    """An int8 layer for GELU's output. It overwrites its input, to save a copy.

    GELU's output is never far below zero, so each row gets its own scale and zero point, and nearly
    all of the levels go to positive values.
    """

    def __call__(self, inputs: Tensor) -> Tensor:
        row_scales = (inputs.amax(dim=1, keepdim=True).clamp_(min=0) + _GELU_FLOOR) / 254
        row_zero_points = (_GELU_FLOOR / row_scales).ceil_()
        levels = inputs.div_(row_scales).add_(row_zero_points + 0.5)
        output = self._quantized_linear(levels, scale=1.0, zero_point=0)
        # The operator takes one zero point for all rows, so each row's own is taken out here.
        output.addcmul_(row_zero_points, self._weight_sums, value=-1)
        return torch.addcmul(self._bias, output, row_scales, out=output)


def fits_int8(width: int) -> bool:
    """Return whether the int8 layers can take inputs with this many channels."""
    return width % _ROTATION_BLOCK == 0


def _hadamard_rotate(rows: Tensor, gain: float = 1.0) -> Tensor:
    """Rotate each block of channels. Done to both inputs and weights, it keeps their product."""
    blocks = rows.reshape(-1, _ROTATION_BLOCK)
    return (blocks @ (gain * _hadamard_matrix())).view(rows.shape)


@cache
def _hadamard_matrix() -> Tensor:
    """Return the orthonormal Hadamard matrix for one block, by Sylvester's construction."""
    matrix = torch.ones(1, 1)
    while len(matrix) < _ROTATION_BLOCK:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / math.sqrt(_ROTATION_BLOCK)


def fallback_notice(device: torch.device) -> str | None:
    """Return a notice for the user if a fast operator should work on this device, and does not."""
    if device.type != "cpu" or not _has_avx2():
        return None
    fp16_has_failed = _uses_fbgemm() and not _fp16_works()
    if _onednn_works() and _int8_works() and not fp16_has_failed:
        return None
    return (
        f"Some fast CPU operators that dvcapp uses do not work in torch {torch.__version__}, "
        "so it uses plain float32 in their place, and drafting is slower. Updating dvcapp, or "
        "installing an older torch, may bring the speed back."
    )


@cache
def _has_avx2() -> bool:
    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


def _uses_fbgemm() -> bool:
    return torch.backends.quantized.engine in ("x86", "fbgemm")


@cache
def _onednn_works() -> bool:
    return _passes_self_test(_onednn_linear, tolerance=_FLOAT_TOLERANCE)


@cache
def has_fast_bfloat16() -> bool:
    """Return whether the processor multiplies bfloat16 itself, with AVX-512 or AMX."""

    def compute(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        if not torch.cpu._is_avx512_bf16_supported():
            raise NotImplementedError
        packed_weight = _pack_bfloat16(weight.bfloat16())
        return _packed_linear(inputs.bfloat16(), packed_weight, bias.bfloat16(), "tanh")

    is_allowed = torch.backends.cpu.get_cpu_capability() == "AVX512"  # ATEN_CPU_CAPABILITY caps it
    return is_allowed and _passes_self_test(compute, tolerance=_BFLOAT16_TOLERANCE, gelu="tanh")


@cache
def _fp16_works() -> bool:
    def compute(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return _fp16_linear(inputs, torch.ops.quantized.linear_prepack_fp16(weight, None)) + bias

    return _uses_fbgemm() and _passes_self_test(compute, tolerance=_FLOAT_TOLERANCE)


@cache
def _int8_works() -> bool:
    """Try the int8 operator in both ways that it is used: with bias and GELU fused, and without."""

    def compute_fused(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return Int8LinearAfterNorm(weight, bias, gelu="tanh")(inputs)

    def compute_plain(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return Int8LinearAfterAttention(weight, bias)(inputs)

    fused_works = _passes_self_test(compute_fused, tolerance=_INT8_TOLERANCE, gelu="tanh")
    return fused_works and _passes_self_test(compute_plain, tolerance=_INT8_TOLERANCE)


def _passes_self_test(
    compute: Callable[[Tensor, Tensor, Tensor], Tensor],
    *,
    tolerance: float,
    gelu: str | None = None,
) -> bool:
    """Return whether `compute(inputs, weight, bias)` agrees with torch's public linear layer."""
    if not _has_avx2():
        return False
    generator = torch.Generator().manual_seed(0)  # its own, so that seeded training is unaffected
    size = 2 * _ROTATION_BLOCK
    inputs = torch.randn(_MIN_ONEDNN_ROWS, size, generator=generator)
    weight = torch.randn(size, size, generator=generator).bfloat16().float()
    bias = torch.randn(size, generator=generator)
    expected = functional.linear(inputs, weight, bias)
    if gelu is not None:
        expected = functional.gelu(expected, approximate=gelu)
    try:
        error = compute(inputs, weight, bias) - expected
    except Exception:  # an operator that is gone or has changed can fail in any way
        return False
    return bool(error.norm() <= tolerance * expected.norm())
