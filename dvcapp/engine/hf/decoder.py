"""Find the layers of any model's text decoder, and watch or change what passes through them."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from dvcapp.core.models.model_info import measured_layer_name
from dvcapp.engine.nn.interventions import AttentionLayer

# The names under which decoder layers keep the module that attends to earlier tokens.
_ATTENTION_ATTRIBUTES = "self_attn", "attn", "attention"
_LINEAR_ATTENTION_ATTRIBUTE = "linear_attn"
_OUTPUT_PROJECTION_ATTRIBUTES = "o_proj", "out_proj", "dense"
_SDPA_WITH_WEIGHTS = "sdpa_with_last_weights"


def decoder_layers(network: Any) -> nn.ModuleList:
    """Return the layers of the text decoder, from the bottom up. The list may be empty."""
    decoder = network.get_decoder()
    layers = getattr(decoder, "layers", None)
    if isinstance(layers, nn.ModuleList):
        return layers
    if decoder is network or decoder is network.base_model:  # it includes the vision encoder
        return nn.ModuleList()
    lists = [module for module in decoder.modules() if isinstance(module, nn.ModuleList)]
    return max(lists, key=len, default=nn.ModuleList())


def attention_modules(layers: nn.ModuleList) -> Iterator[tuple[str, nn.Module]]:
    """Yield each layer's attention module with its name in traces. A layer may have none."""
    for index, layer in enumerate(layers):
        for attribute, module in layer.named_children():
            is_linear = attribute == _LINEAR_ATTENTION_ATTRIBUTE
            if is_linear or attribute in _ATTENTION_ATTRIBUTES:
                yield measured_layer_name(index, is_linear=is_linear), module


def own_attention_layers(layers: nn.ModuleList, num_heads: int) -> dict[str, AttentionLayer]:
    """Return the decoder's attention layers by name, for knocking out their heads.

    Linear attention has heads of another kind, which no trace shows, so those are not offered.
    """
    found = {}
    for name, module in attention_modules(layers):
        children = dict(module.named_children())
        projections = [children[each] for each in _OUTPUT_PROJECTION_ATTRIBUTES if each in children]
        has_heads = bool(projections) and not name.endswith("linear_attention")
        found[name] = AttentionLayer(None, projections[0] if has_heads else None, num_heads)
    return found


def hook_input(layer: nn.Module, change: Callable[[Tensor], Tensor]) -> RemovableHandle:
    """Pass a layer's hidden states through `change` before each call. Use it in a `with`."""

    def hook(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        if args:
            return (change(args[0]), *args[1:]), kwargs
        return args, {**kwargs, "hidden_states": change(kwargs["hidden_states"])}

    return layer.register_forward_pre_hook(hook, with_kwargs=True)


def hook_attention(
    attention: nn.Module, observe: Callable[[Tensor, Tensor, Tensor | None], None]
) -> RemovableHandle:
    """Give `observe` an attention module's input, output and weights at the last position.

    The first two are [batch, width]. The weights are [batch, heads, keys], or None in a layer that
    has none, as in linear attention. Use the result in a `with`.
    """

    def hook(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        hidden = args[0] if args else kwargs["hidden_states"]
        results = result if isinstance(result, tuple) else (result,)
        output = results[0]
        weights = results[1] if len(results) > 1 else None
        last_weights = None
        if isinstance(weights, Tensor) and weights.ndim == 4:
            last_weights = weights[:, :, -1]
        observe(hidden[:, -1], output[:, -1], last_weights)

    return attention.register_forward_hook(hook, with_kwargs=True)


def use_sdpa_with_weights(network: Any) -> None:
    """Switch a model from eager attention to torch's fused kernels, if it supports them.

    Those return no weights, and eager attention needs memory for every pair of the prompt's tokens.
    A trace needs only the last query's weights, so the decoder computes that one row as well.
    """
    if not network._supports_sdpa:
        return
    network.set_attn_implementation("sdpa")
    decoder = network.get_decoder()
    if hasattr(decoder, "set_attn_implementation"):
        decoder.set_attn_implementation(_SDPA_WITH_WEIGHTS)


def _sdpa_with_last_weights(
    module: nn.Module,
    query: Tensor,  # [batch, heads, queries, head width]
    key: Tensor,  # [batch, key-value heads, keys, head width]
    value: Tensor,
    attention_mask: Tensor | None,  # [batch, 1, queries, keys]
    scaling: float | None = None,
    **options: Any,
) -> tuple[Tensor, Tensor]:
    """Return attention's output and the weights of the last query, [batch, heads, 1, keys]."""
    output, _ = sdpa_attention_forward(
        module, query, key, value, attention_mask, scaling=scaling, **options
    )
    with torch.no_grad():
        # Several query heads may share one head of keys.
        grouped_queries = query[:, :, -1].unflatten(1, (key.shape[1], -1))
        scores = (grouped_queries.float() @ key.float().transpose(2, 3)).flatten(1, 2)
        scores *= query.shape[-1] ** -0.5 if scaling is None else scaling
        if attention_mask is not None:
            last_mask = attention_mask[:, :, -1, : key.shape[2]]
            if last_mask.dtype == torch.bool:
                scores = scores.masked_fill(~last_mask, -torch.inf)
            else:
                scores = scores + last_mask
        return output, scores.softmax(dim=-1)[:, :, None]


AttentionInterface.register(_SDPA_WITH_WEIGHTS, _sdpa_with_last_weights)
AttentionMaskInterface.register(_SDPA_WITH_WEIGHTS, sdpa_mask)
