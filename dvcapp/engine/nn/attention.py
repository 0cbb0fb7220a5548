"""Multi-head attention, post-attention modules, positions and masks for the papers' networks."""

import math
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from dvcapp.core.models.config import PostAttentionKind
from dvcapp.engine.nn.pam import PamOutput, modulate

_WAVELENGTH_BASE = 10_000  # of the positional encoding (Vaswani et al., 2017)


class MultiHeadAttention(nn.Module):
    """Multi-head attention that takes its keys and values already projected.

    Callers project them with `project_key_values`, so that decoding can cache the result.

    With `project_output`, the output is projected from `width` back to `query_width`. `scale`
    multiplies the scores, and is by default one over the square root of a head's width.
    """

    def __init__(
        self,
        *,
        query_width: int,
        key_width: int,
        width: int,
        num_heads: int,
        bias: bool = True,
        project_output: bool = True,
        scale: float | None = None,
        weight_dropout: float = 0.0,
        output_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.query = nn.Linear(query_width, width, bias=bias)
        self.key = nn.Linear(key_width, width, bias=bias)
        self.value = nn.Linear(key_width, width, bias=bias)
        self.out = nn.Linear(width, query_width, bias=bias) if project_output else nn.Identity()
        self.dropout = nn.Dropout(output_dropout)
        self.num_heads = num_heads
        self._scale = scale
        self._weight_dropout = weight_dropout

    def project_key_values(self, hidden: Tensor) -> Tensor:
        """Return each position's key and value, concatenated: [batch, keys, 2 × width]."""
        return torch.cat([self.key(hidden), self.value(hidden)], dim=-1)

    def forward(self, queries: Tensor, key_values: Tensor, mask: Tensor | None) -> Tensor:
        """Attend from `queries`, [batch, queries, query_width], to projected keys and values.

        `mask` is [batch, 1 or queries, keys], and true where attention is allowed.
        """
        query, key, value = self._split_heads(queries, key_values)
        attended = functional.scaled_dot_product_attention(
            query,
            key,
            value,
            attn_mask=None if mask is None else mask[:, None],
            dropout_p=self._weight_dropout if self.training else 0.0,
            scale=self._scale,
        )
        merged_heads = attended.transpose(1, 2).flatten(2)
        output: Tensor = self.out(self.dropout(merged_heads))
        return output

    def attention_weights(self, queries: Tensor, key_values: Tensor, mask: Tensor | None) -> Tensor:
        """Return the weights that `forward` uses, [batch, heads, queries, keys].

        They are computed again here, because the fused kernel in `forward` does not return them.
        """
        query, key, _ = self._split_heads(queries, key_values)
        scale = query.shape[-1] ** -0.5 if self._scale is None else self._scale
        scores = query @ key.transpose(-1, -2) * scale
        if mask is not None:
            scores = scores.masked_fill(~mask[:, None], -math.inf)
        return scores.softmax(dim=-1)

    def _split_heads(self, queries: Tensor, key_values: Tensor) -> list[Tensor]:
        """Return the query, key and value, each [batch, heads, positions, head width]."""
        query = self.query(queries)
        key, value = key_values.chunk(2, dim=-1)
        return [
            tensor.unflatten(-1, (self.num_heads, -1)).transpose(1, 2)
            for tensor in (query, key, value)
        ]


class PostAttention(nn.Module):
    """Turns a cross-attention's output X into Z, by PAM, Attention on Attention or the identity.

    α is measured for every kind, so that all models can be inspected, but only PAM uses it.
    """

    def __init__(self, kind: PostAttentionKind, width: int) -> None:
        super().__init__()
        self._kind = kind
        self.gate = nn.Linear(2 * width, 2 * width) if kind == "aoa" else None

    def forward(
        self,
        x: Tensor,
        y: Tensor,
        *,
        query_mask: Tensor | None = None,
        keys: Tensor | None = None,
        key_mask: Tensor | None = None,
        attention_weights: Callable[[], Tensor] | None = None,
    ) -> PamOutput:
        """Compute Z from X and the query Y. The other arguments are passed on in the output."""
        pam = modulate(x, y, keys, key_mask)
        if self._kind == "none":
            z = x
        elif self.gate is not None:  # Attention on Attention (Huang et al., 2019)
            z = functional.glu(self.gate(torch.cat([y, x], dim=-1)))
        else:
            z = pam.z
        return replace(pam, z=z, query_mask=query_mask, attention_weights=attention_weights)


def sinusoidal_positions(
    embeddings: Tensor, *, start: int = 0, share_frequencies: bool = True
) -> Tensor:
    """Return the positional encoding to add to `embeddings`, [positions, width].

    Positions are counted from `start`. Even channels hold sines and odd channels cosines. Usually
    each cosine shares the frequency of the sine before it, but in BMT it has its own.
    """
    length, width = embeddings.shape[-2:]
    channels = torch.arange(width, dtype=torch.float64)
    parity = channels % 2
    frequency_indices = channels - parity if share_frequencies else channels
    positions = torch.arange(start, start + length, dtype=torch.float64)[:, None]
    angles = positions / _WAVELENGTH_BASE ** (frequency_indices / width)
    encoding = torch.where(parity == 1, angles.cos(), angles.sin())
    return encoding.float().to(embeddings.device)


def causal_mask(key_mask: Tensor, query_count: int) -> Tensor:
    """Return a causal attention mask, [batch, queries, keys], for the last `query_count` keys.

    Each query may attend to itself and to earlier keys, where `key_mask`, [batch, keys], is true.
    """
    positions = torch.arange(key_mask.shape[1], device=key_mask.device)
    return key_mask[:, None] & (positions[-query_count:, None] >= positions)
