"""The Post-Attention Modulator and its losses (Guo, Wang and Laaksonen, ICPR 2022).

X is a cross-attention's output, Y its query and K its keys. PAM has no parameters, and works on
whole vectors, not on each head. Its three losses are direct, query and key modulation: DM, QM and
KM. Equation numbers are the paper's.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, assert_never

import torch
from torch import Tensor
from torch.nn import functional

PamVariant = Literal["dm", "qm", "km"]
_EPSILON = 1e-8


@dataclass(frozen=True)
class PamOutput:
    """The inputs and outputs of one PAM layer in one forward pass."""

    x: Tensor  # [batch, queries, width]
    y: Tensor  # [batch, queries, width]
    z: Tensor  # [batch, queries, width]; takes the place of X
    alpha: Tensor  # [batch, queries]
    keys: Tensor | None = None  # [batch, keys, width]; only KM needs them
    key_mask: Tensor | None = None  # [batch, keys], false on padding
    query_mask: Tensor | None = None  # [batch, queries], false on padding
    # Computes the cross-attention's weights on demand, [batch, heads, queries, keys].
    attention_weights: Callable[[], Tensor] | None = None


PamByLayer = dict[str, PamOutput]  # keyed by a layer name such as "decoder.0.visual"


def modulate(
    x: Tensor, y: Tensor, keys: Tensor | None = None, key_mask: Tensor | None = None
) -> PamOutput:
    """Interpolate from X towards Y by α, their cosine similarity.

    α is neither clamped nor detached, so a negative α extrapolates away from Y.
    """
    alpha = _cosine(x, y)  # eq. 8
    z = (1 - alpha[..., None]) * x + alpha[..., None] * y  # eq. 7
    return PamOutput(x=x, y=y, z=z, alpha=alpha, keys=keys, key_mask=key_mask)


def stack_alphas(layers: Iterable[PamOutput], hidden: Tensor) -> Tensor:
    """Return the α of all layers, [batch, positions, layers].

    `hidden` is the output of the same pass. It gives the result its shape if there are no layers.
    """
    no_layers = hidden[..., :0]
    return torch.cat([no_layers, *(layer.alpha[..., None] for layer in layers)], dim=-1)


def modulation_loss(
    variant: PamVariant,
    layers: Sequence[PamOutput],
    margin: float | Sequence[float] = 0.0,
    query_mask: Tensor | None = None,
) -> Tensor:
    """Return the DM, QM or KM loss: the mean of each layer's terms, summed over the layers.

    `margin` is the paper's b, for all layers or for each; DM has none. `query_mask` is
    [batch, queries] and false on padding. Add γ times the result to a caption loss that is a mean
    over tokens (eq. 12).
    """
    margins = margin if isinstance(margin, Sequence) else [margin] * len(layers)
    losses = []
    for layer, layer_margin in zip(layers, margins, strict=True):
        if query_mask is not None:
            layer = replace(layer, query_mask=query_mask)
        terms = modulation_terms(variant, layer, layer_margin)
        losses.append(terms.sum() / max(len(terms), 1))
    return torch.stack(losses).sum()


def modulation_terms(variant: PamVariant, layer: PamOutput, margin: float) -> Tensor:
    """Return one layer's loss for each query or, in KM, for each pair of a query and a key.

    The result is flat, and leaves out padding.
    """
    mask = layer.query_mask
    if mask is None:
        mask = torch.ones_like(layer.alpha, dtype=torch.bool)

    if variant == "dm":
        terms = -layer.alpha  # eq. 9
    elif variant == "qm":
        terms = functional.relu(margin + layer.alpha - _cosine(layer.z, layer.y))  # eq. 10
    elif variant == "km":
        if layer.keys is None:
            raise ValueError("KM needs the keys: pass them to modulate()")
        unit_keys = _normalize(layer.keys).transpose(-1, -2)
        # cos(X, K) − cos(Z, K), for every key: [batch, queries, keys]
        similarity_drop = (_normalize(layer.x) - _normalize(layer.z)) @ unit_keys
        terms = functional.relu(margin + similarity_drop)  # eq. 11
        mask = mask[..., None].expand_as(terms)
        if layer.key_mask is not None:
            mask = mask & layer.key_mask[..., None, :]
    else:
        assert_never(variant)
    return terms[mask].float()


def _normalize(vectors: Tensor) -> Tensor:
    return functional.normalize(vectors, dim=-1, eps=_EPSILON)


def _cosine(first: Tensor, second: Tensor) -> Tensor:
    return functional.cosine_similarity(first, second, dim=-1, eps=_EPSILON)
