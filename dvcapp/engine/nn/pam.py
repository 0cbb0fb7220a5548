"""The Post-Attention Modulator and its losses (Guo, Wang and Laaksonen, ICPR 2022).

X is a cross-attention's output, Y its query and K its keys. Everything works on whole rows, not
per head, and has no parameters. Equation numbers are the paper's.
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
    """One layer's values, as used in a forward pass."""

    x: Tensor  # [batch, queries, width]
    y: Tensor  # [batch, queries, width]
    z: Tensor  # [batch, queries, width]; takes the place of X
    alpha: Tensor  # [batch, queries]
    keys: Tensor | None = None  # [batch, keys, width]; only KM needs them
    key_mask: Tensor | None = None  # [batch, keys], false on padding
    query_mask: Tensor | None = None  # [batch, queries], likewise
    attention_weights: Callable[[], Tensor] | None = None  # gives [batch, heads, queries, keys]


PamByLayer = dict[str, PamOutput]  # by a name such as "decoder.0.visual"


def modulate(
    x: Tensor, y: Tensor, keys: Tensor | None = None, key_mask: Tensor | None = None
) -> PamOutput:
    """Blend X with Y by their cosine. α is not clamped or detached: below 0 it extrapolates."""
    alpha = _cosine(x, y)  # eq. 8
    z = (1 - alpha[..., None]) * x + alpha[..., None] * y  # eq. 7
    return PamOutput(x, y, z, alpha, keys, key_mask)


def stack_alphas(modulations: Iterable[PamOutput], hidden: Tensor) -> Tensor:
    """Return the α of the pass that made `hidden`, [batch, positions, layers], if any."""
    return torch.cat([hidden[..., :0], *(pam.alpha[..., None] for pam in modulations)], dim=-1)


def modulation_loss(
    variant: PamVariant,
    layers: Sequence[PamOutput],
    margin: float | Sequence[float] = 0.0,
    query_mask: Tensor | None = None,
) -> Tensor:
    """Return DM, QM or KM: the mean over unpadded rows (for KM, pairs), summed over layers.

    `margin` is b, for all layers or for each; DM has none. `query_mask` is [batch, queries] and
    false on padding. Add γ times the result to a per-token mean caption loss (eq. 12).
    """
    margins = margin if isinstance(margin, Sequence) else [margin] * len(layers)
    losses = []
    for layer, b in zip(layers, margins, strict=True):
        masked = layer if query_mask is None else replace(layer, query_mask=query_mask)
        terms = modulation_terms(variant, masked, b)
        losses.append(terms.sum() / max(len(terms), 1))
    return torch.stack(losses).sum()


def modulation_terms(variant: PamVariant, layer: PamOutput, margin: float) -> Tensor:
    """Return one layer's loss for each unpadded row, or for KM each pair of a row and a key."""
    valid = layer.query_mask
    if valid is None:
        valid = torch.ones_like(layer.alpha, dtype=torch.bool)
    if variant == "dm":
        terms = -layer.alpha  # eq. 9
    elif variant == "qm":
        terms = functional.relu(margin + layer.alpha - _cosine(layer.z, layer.y))  # eq. 10
    elif variant == "km":
        if layer.keys is None:
            raise ValueError("KM needs the keys: pass them to modulate()")
        keys = _unit(layer.keys).transpose(-1, -2)
        terms = functional.relu(margin + (_unit(layer.x) - _unit(layer.z)) @ keys)  # eq. 11
        valid = valid[..., None].expand_as(terms)
        if layer.key_mask is not None:
            valid = valid & layer.key_mask[..., None, :]
    else:
        assert_never(variant)
    return terms[valid].float()


def _unit(rows: Tensor) -> Tensor:
    return functional.normalize(rows, dim=-1, eps=_EPSILON)


def _cosine(first: Tensor, second: Tensor) -> Tensor:
    return functional.cosine_similarity(first, second, dim=-1, eps=_EPSILON)
