"""The fast linear layers, and what happens when torch's private operators change."""

import pytest
import torch
from helpers import span
from toys import Notices

from dvcapp.captioners.registry import checkpoint_ref
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.engine.nn import quantized
from dvcapp.engine.pipeline import CaptionPipeline
from dvcapp.media.probe import probe
from dvcapp.system.paths import checkpoint_path

CPU = torch.device("cpu")
PRIVATE_OPERATORS = [
    "mkldnn._linear_pointwise",
    "quantized.linear_prepack_fp16",
    "quantized.linear_dynamic_fp16",
    "onednn.qlinear_prepack",
    "onednn.qlinear_pointwise",
]
needs_avx2 = pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"),
    reason="this processor uses none of the private operators",
)


def forget_which_operators_work():
    for value in vars(quantized).values():
        if hasattr(value, "cache_clear"):
            value.cache_clear()


@pytest.fixture
def change_operator(monkeypatch):
    """Wrap one of torch's operators, as if a new release of torch had changed it."""

    def change(qualified_name, wrapper):
        namespace_name, name = qualified_name.split(".")
        namespace = getattr(torch.ops, namespace_name)
        monkeypatch.setattr(namespace, name, wrapper(getattr(namespace, name)))
        forget_which_operators_work()

    yield change
    forget_which_operators_work()


def with_another_signature(operator):
    return lambda *arguments: operator(*arguments[:-1], "a new argument", "and another", 0)


def with_another_meaning(operator):
    return lambda *arguments: 2 * operator(*arguments)


def assert_all_layers_are_right():
    generator = torch.Generator().manual_seed(0)
    weight = torch.randn(48, 64, generator=generator).bfloat16().float()
    inputs = torch.randn(40, 64, generator=generator)
    expected = inputs @ weight.T
    torch.testing.assert_close(quantized.fast_linear(inputs, weight), expected, atol=1e-3, rtol=0)
    torch.testing.assert_close(quantized.Fp16Linear([weight])(inputs), expected, atol=1e-3, rtol=0)
    if quantized.vision_precision(CPU) == "int8":
        layer = quantized.Int8LinearAfterNorm(weight, torch.zeros(48))
        assert (layer(inputs) - expected).norm() < 0.05 * expected.norm()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_packing_weights_in_16_bits_changes_neither_products_nor_gradients(dtype):
    generator = torch.Generator().manual_seed(0)
    weight = torch.randn(48, 64, generator=generator).to(dtype).float()
    inputs = 1e5 * torch.randn(2, 3, 64, generator=generator)  # beyond the range of float16
    [layer] = quantized.pack_fp16_layers([weight.split([32, 16])])
    torch.testing.assert_close(layer(inputs), inputs @ weight.T, atol=1, rtol=1e-5)
    layer(inputs.requires_grad_()).sum().backward()
    torch.testing.assert_close(inputs.grad[0, 0], weight.sum(dim=0))


@needs_avx2
@pytest.mark.parametrize(
    "layer_class",
    [
        quantized.Int8LinearAfterNorm,
        quantized.Int8LinearAfterAttention,
        quantized.Int8LinearAfterGelu,
    ],
)
def test_a_large_row_does_not_coarsen_the_rounding_of_the_others(layer_class):
    generator = torch.Generator().manual_seed(0)
    layer = layer_class(torch.randn(48, 64, generator=generator), torch.zeros(48))
    rows = torch.rand(8, 64, generator=generator)
    beside_a_large_row = layer(torch.cat([rows, 1000 * rows[:1]]))[:-1]
    alone = layer(rows)
    assert (beside_a_large_row - alone).norm() < 0.02 * alone.norm()


@needs_avx2
def test_the_installed_torch_needs_no_fallback():
    assert_all_layers_are_right()
    assert quantized.vision_precision(CPU) == "int8"
    assert quantized.fallback_notice(CPU) is None


@needs_avx2
@pytest.mark.parametrize("name", PRIVATE_OPERATORS)
def test_an_operator_with_a_new_signature_is_replaced_by_float32(change_operator, name):
    change_operator(name, with_another_signature)
    assert_all_layers_are_right()
    assert torch.__version__ in quantized.fallback_notice(CPU)
    assert quantized.fallback_notice(torch.device("cuda")) is None


@needs_avx2
@pytest.mark.parametrize("name", [name for name in PRIVATE_OPERATORS if "prepack" not in name])
def test_an_operator_that_gives_wrong_numbers_is_replaced_by_float32(change_operator, name):
    change_operator(name, with_another_meaning)
    assert_all_layers_are_right()
    assert "float32" in quantized.fallback_notice(CPU)


@needs_avx2
@pytest.mark.model
def test_drafting_goes_on_with_a_notice_when_every_operator_has_changed(change_operator, clip):
    for name in PRIVATE_OPERATORS:
        change_operator(name, with_another_signature)
    reporter = Notices()
    pipeline = CaptionPipeline(
        checkpoint_ref(checkpoint_path("fast")), RuntimeConfig("cpu"), reporter
    )
    [draft] = pipeline.caption(probe(clip), [span(0, 4)], reporter)
    assert draft.text.endswith(".")
    assert pipeline.captioner.provenance["precision"] == "float32"
    [notice] = reporter.texts
    assert "slower" in notice
