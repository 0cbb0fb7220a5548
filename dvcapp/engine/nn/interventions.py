"""Change a network for the length of a trial: switch PAM off, fix α, or knock out heads."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial

from torch import nn

from dvcapp.core.errors import ModelError
from dvcapp.core.traces.layers import matching_layers
from dvcapp.core.traces.trials import InferenceOptions
from dvcapp.engine.nn.pam import PamOutput

_SUBJECT = "The head to knock out"


@dataclass(frozen=True)
class AttentionLayer:
    """The parts of a traced layer on which an intervention acts."""

    post_attention: nn.Module | None  # it returns a `PamOutput`
    output_projection: nn.Module | None  # it mixes the heads, whose outputs lie side by side
    num_heads: int


@contextmanager
def intervene(layers: Mapping[str, AttentionLayer], options: InferenceOptions) -> Iterator[None]:
    """Apply the options to the named layers within the `with` block. α is still measured.

    Raises `ModelError` if a head to knock out does not exist.
    """
    fixed_alphas = dict(options.fix_alpha) | dict.fromkeys(options.off, 0.0)  # Z is X at α = 0
    with ExitStack() as changes:
        for name, alpha in fixed_alphas.items():
            post_attention = layers[name].post_attention
            assert post_attention is not None
            changes.enter_context(post_attention.register_forward_hook(partial(_fix_alpha, alpha)))
        for text, head in options.knock_out:
            for name in _find_layers(text, layers):
                changes.enter_context(_without_head(name, layers[name], head))
        yield


def _fix_alpha(alpha: float, _module: nn.Module, _inputs: object, pam: PamOutput) -> PamOutput:
    return replace(pam, z=(1 - alpha) * pam.x + alpha * pam.y)


def _find_layers(text: str, names: Collection[str]) -> list[str]:
    """Return the layers that a text names. Without PAM, only the loaded model knows its layers."""
    found = matching_layers(text, list(names))
    if not found:
        remedy = f"Choose among: {', '.join(names)}"
        raise ModelError(_SUBJECT, f'the model has no layer "{text}"', remedy)
    return found


@contextmanager
def _without_head(name: str, layer: AttentionLayer, head: int) -> Iterator[None]:
    """Zero the columns of the output projection that read one head.

    A hook would not do, since `nn.MultiheadAttention` reads the projection's weight without calling
    it. The weight is swapped for a copy, so the original is never written to.
    """
    projection = layer.output_projection
    if not isinstance(projection, nn.Linear) or not projection.weight.is_floating_point():
        cause = f"{name} has no plain output projection in which to find its heads"
        raise ModelError(_SUBJECT, cause, "Choose another layer, or another model.")
    if head >= layer.num_heads:
        remedy = f"Choose a head from 0 to {layer.num_heads - 1}."
        raise ModelError(_SUBJECT, f"{name} has no head {head}", remedy)
    original = projection.weight.data
    by_head = original.unflatten(1, (layer.num_heads, -1)).clone()
    by_head[:, head] = 0
    projection.weight.data = by_head.flatten(1)
    try:
        yield
    finally:
        projection.weight.data = original
