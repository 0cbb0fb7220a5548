"""Multi-head attention, what follows it, and positions, as the papers' models need them."""

import math
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from dvcapp.core.models.config import PostAttentionKind
from dvcapp.engine.nn.pam import PamOutput, modulate


class MultiHeadAttention(nn.Module):
    """Keys and values are projected apart from the queries, so that decoding can keep them."""

    def __init__(
        self,
        query_width: int,
        key_width: int,
        width: int,
        heads: int,
        *,
        bias: bool = True,
        projected: bool = True,  # back to the queries' width
        scale: float | None = None,  # by default, by the width of a head
        weight_dropout: float = 0.0,
        output_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.query = nn.Linear(query_width, width, bias)
        self.key = nn.Linear(key_width, width, bias)
        self.value = nn.Linear(key_width, width, bias)
        self.out = nn.Linear(width, query_width, bias) if projected else nn.Identity()
        self.drop = nn.Dropout(output_dropout)
        self._heads, self._scale, self._weight_dropout = heads, scale, weight_dropout

    def project_key_values(self, rows: Tensor) -> Tensor:
        """Return each row's key joined to its value, [batch, rows, 2 × width]."""
        return torch.cat([self.key(rows), self.value(rows)], dim=-1)

    def forward(self, queries: Tensor, pairs: Tensor, mask: Tensor | None) -> Tensor:
        """`mask` is [batch, 1 or queries, rows], and true where attention is allowed."""
        query, key, value = self._by_head(queries, pairs)
        mixed = functional.scaled_dot_product_attention(
            query,
            key,
            value,
            None if mask is None else mask[:, None],
            self._weight_dropout * self.training,
            scale=self._scale,
        )
        output: Tensor = self.out(self.drop(mixed.transpose(1, 2).flatten(2)))
        return output

    def attention_weights(self, queries: Tensor, pairs: Tensor, mask: Tensor | None) -> Tensor:
        """Return what `forward` mixes the values by, and its fused kernel does not give out."""
        query, key, _ = self._by_head(queries, pairs)
        scores = query @ key.transpose(-1, -2) * (self._scale or query.shape[-1] ** -0.5)
        return (scores if mask is None else scores.masked_fill(~mask[:, None], -math.inf)).softmax(
            -1
        )

    def _by_head(self, queries: Tensor, pairs: Tensor) -> list[Tensor]:
        parts = self.query(queries), *pairs.chunk(2, dim=-1)
        return [part.unflatten(-1, (self._heads, -1)).transpose(1, 2) for part in parts]


class PostAttention(nn.Module):
    """Turns a cross-attention's X into Z. α is measured whatever the kind, and changes only PAM."""

    def __init__(self, kind: PostAttentionKind, width: int) -> None:
        super().__init__()
        self._kind = kind
        self.is_bypassed = False  # for a trial: X goes on as it is
        self.gate = nn.Linear(2 * width, 2 * width) if kind == "aoa" else None

    def forward(
        self,
        x: Tensor,
        y: Tensor,
        query_mask: Tensor,
        keys: Tensor | None,
        key_mask: Tensor | None,
        attention: Callable[[], Tensor],
    ) -> PamOutput:
        pam = modulate(x, y, keys, key_mask)
        z = x if self._kind == "none" else pam.z
        if self.gate is not None:  # Attention on Attention (Huang et al., 2019)
            z = functional.glu(self.gate(torch.cat([y, x], dim=-1)))
        return replace(
            pam, z=x if self.is_bypassed else z, query_mask=query_mask, attention_weights=attention
        )


def sinusoidal_positions(first: int, like: Tensor, *, paired: bool = True) -> Tensor:
    """Return sinusoids for the rows of `like`, [rows, width], counted from `first`.

    Usually each cosine shares its sine's frequency. In BMT it has its own: not `paired`.
    """
    count, width = like.shape[-2:]
    channels = torch.arange(width, dtype=torch.float64)
    odd = channels % 2
    steps = torch.arange(first, first + count, dtype=torch.float64)[:, None]
    angles = steps / 10_000 ** ((channels - odd * paired) / width)
    return torch.where(odd == 1, angles.cos(), angles.sin()).float().to(like.device)


def causal_mask(valid: Tensor, new: int) -> Tensor:
    """Let the last `new` rows see the valid ones up to themselves, [batch, new, rows]."""
    rows = torch.arange(valid.shape[1], device=valid.device)
    return valid[:, None] & (rows[-new:, None] >= rows)
