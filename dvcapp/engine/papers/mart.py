"""The Memory-Augmented Recurrent Transformer (Lei et al., ACL 2020), as its code computes it.

There, an event is one sequence of video slots and then text slots. Video never sees text, so the
video slots are run first and kept. Padded ones are seen by nothing, so those that the whole batch
pads are left out. Equation numbers are those of the PAM paper.
"""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from dvcapp.core.models.config import PaperModelConfig
from dvcapp.core.models.vocabulary import MART_SPECIAL_TOKENS
from dvcapp.engine.nn.attention import (
    MultiHeadAttention,
    PostAttention,
    causal_mask,
    sinusoidal_positions,
)
from dvcapp.engine.nn.pam import PamByLayer, PamOutput
from dvcapp.engine.papers.base import (
    CaptionNetwork,
    DecoderState,
    FeatureBatch,
    TeacherForcedOutput,
)

_CLS, _SEP, _VID = 1, 2, 3


def _norm(width: int) -> nn.LayerNorm:
    return nn.LayerNorm(width, eps=1e-12)


def _attention(design: PaperModelConfig, *, projected: bool) -> MultiHeadAttention:
    width, heads = design.width, design.heads
    return MultiHeadAttention(
        width, width, width, heads, projected=projected, weight_dropout=design.dropout
    )


class _Embedding(nn.Module):
    def __init__(self, design: PaperModelConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.drop = nn.Dropout(design.dropout)

        def projection(width: int) -> nn.Module:
            linear = nn.Linear(width, design.width)
            return nn.Sequential(_norm(width), self.drop, linear, nn.ReLU(), _norm(design.width))

        self.words = nn.Embedding(vocabulary_size, design.word_width)
        self.word, self.video = projection(design.word_width), projection(design.visual_width)
        self.types = nn.Embedding(2, design.width)
        self.norm = _norm(design.width)

    def forward(self, ids: Tensor, features: Tensor, kind: int, first: int) -> Tensor:
        rows = self.word(self.words(ids)) + self.video(features) + self.types.weight[kind]
        output: Tensor = self.drop(self.norm(rows + sinusoidal_positions(first, rows)))
        return output


class _Memory(nn.Module):
    def __init__(self, design: PaperModelConfig) -> None:
        super().__init__()
        width = design.width
        self.offsets = nn.Parameter(torch.randn(1, design.memory_cells, 1))
        self.start = nn.Sequential(
            nn.Linear(width, width), _norm(width), nn.Dropout(design.dropout)
        )
        self.attention = _attention(design, projected=False)
        self.mc, self.mz = nn.Linear(width, width, False), nn.Linear(width, width, False)
        self.sc, self.sz = nn.Linear(width, width), nn.Linear(width, width)

    def first(self, y: Tensor, valid: Tensor) -> Tensor:
        mean = (y * valid[..., None]).sum(dim=1) / valid.sum(dim=1, keepdim=True)
        memory: Tensor = self.start(mean[:, None] + self.offsets)
        return memory

    def forward(self, memory: Tensor, y: Tensor, valid: Tensor) -> Tensor:
        s = self.attention(memory, self.attention.project_key_values(y), valid[:, None])  # eq. 5
        gate = torch.sigmoid(self.mz(memory) + self.sz(s))  # eq. 4
        return (1 - gate) * torch.tanh(self.mc(memory) + self.sc(s)) + gate * memory  # eqs. 2, 3


@dataclass(frozen=True)
class _Slots:
    """The slots that are being run, and what they may see."""

    valid: Tensor  # [batch, new]
    mask: Tensor  # [batch, 1 or new, all so far]
    earlier: dict[str, Tensor]  # of the video; empty while the video itself is being run
    state: DecoderState

    def joined(self, name: str, rows: Tensor) -> Tensor:
        rows = self.state.append(name, rows)
        return torch.cat([self.earlier[name], rows], dim=1) if self.earlier else rows


class _Layer(nn.Module):
    def __init__(self, design: PaperModelConfig, name: str) -> None:
        super().__init__()
        width = design.width
        self.name = name
        self.own, self.own_norm = _attention(design, projected=True), _norm(width)
        self.inner = nn.Linear(width, width)
        self.memory = _Memory(design)
        self.cross = _attention(design, projected=True)
        self.post = PostAttention(design.post_attention, width)
        self.out, self.out_norm = nn.Linear(width, width), _norm(width)
        self.drop = nn.Dropout(design.dropout)

    def forward(
        self, rows: Tensor, slots: _Slots, memory: Tensor | None = None
    ) -> tuple[Tensor, PamOutput]:
        pairs = slots.joined(f"{self.name}.own", self.own.project_key_values(rows))
        a = self.own_norm(rows + self.drop(self.own(rows, pairs, slots.mask)))
        keys = y = functional.gelu(self.inner(a))
        if not slots.earlier:
            memory = self.memory.first(y, slots.valid) if memory is None else memory
            keys = torch.cat([memory, y], dim=1)
        pairs = slots.joined(f"{self.name}.cross", self.cross.project_key_values(keys))
        mask = functional.pad(slots.mask, (pairs.shape[1] - slots.mask.shape[2], 0), value=True)
        weights = partial(self.cross.attention_weights, y, pairs, mask)
        pam = self.post(self.cross(y, pairs, mask), y, slots.valid, keys, None, weights)
        return self.out_norm(a + self.drop(self.out(pam.z))), pam


class Mart(CaptionNetwork):
    """Memory is [batch, layers, cells, width]."""

    special_tokens = MART_SPECIAL_TOKENS
    is_recurrent = True
    video_query_offset = 1  # after CLS

    def __init__(self, design: PaperModelConfig, vocabulary_size: int) -> None:
        super().__init__(design, vocabulary_size)
        width = design.width
        self.embedding = _Embedding(design, vocabulary_size)
        self._layers = [_Layer(design, f"layer.{n}.memory") for n in range(design.layers)]
        self.layers = nn.ModuleList(self._layers)
        self.generator = nn.Sequential(
            nn.Linear(width, width), nn.GELU(), _norm(width), nn.Linear(width, vocabulary_size)
        )
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Embedding):
                nn.init.normal_(module.weight, std=0.02)
            if isinstance(module, nn.Linear) and module.bias is not None:
                nn.init.zeros_(module.bias)

    @property
    def video_key_offset(self) -> int:
        return self.config.memory_cells + self.video_query_offset

    def post_attention_modules(self) -> dict[str, PostAttention]:
        return {layer.name: layer.post for layer in self._layers}

    def encode(self, sources: FeatureBatch, memory: Tensor | None = None) -> DecoderState:
        source = sources["visual"]
        ids = functional.pad(source.mask.long() * _VID, (1, 1))
        ids[:, 0] = _CLS
        ids.scatter_(1, source.mask.sum(dim=1, keepdim=True) + 1, _SEP)
        valid = ids != self.special_tokens.pad
        features = functional.pad(source.rows * source.mask[..., None], (0, 0, 1, 1))
        rows = self.embedding(ids, features, 0, 0)
        slots, moments = _Slots(valid, valid[:, None], {}, DecoderState({})), PamByLayer()
        for n, layer in enumerate(self._layers):
            rows, moments[layer.name] = layer(rows, slots, None if memory is None else memory[:, n])
        return DecoderState(slots.state.text | {"valid": valid}, video_pam=moments)

    def decode_step(
        self, state: DecoderState, ids: Tensor, valid: Tensor
    ) -> tuple[Tensor, PamByLayer, DecoderState]:
        design = self.config
        nothing = torch.zeros(*ids.shape, design.visual_width, device=ids.device)
        rows = self.embedding(ids, nothing, 1, design.video_slots + state.length)
        state, layers = state.fork(), PamByLayer()
        seen = torch.cat([state.video["valid"], state.append("valid", valid)], dim=1)
        slots = _Slots(valid, causal_mask(seen, ids.shape[1]), state.video, state)
        for layer in self._layers:
            rows, layers[layer.name] = layer(rows, slots)
        return rows, layers, state

    def logits(self, hidden: Tensor) -> Tensor:
        scores: Tensor = self.generator(hidden)
        return scores

    def teacher_force(self, state: DecoderState, ids: Tensor, valid: Tensor) -> TeacherForcedOutput:
        """PAM's losses cover the video's slots too, and KM's keys are memory and every slot."""
        hidden, words, _ = self.decode_step(state, ids, valid)
        seen, cells = torch.cat([state.video["valid"], valid], dim=1), self.config.memory_cells
        key_mask = functional.pad(seen, (cells, 0), value=True)
        layers, memories = PamByLayer(), []
        for layer in self._layers:
            halves = state.video_pam[layer.name], words[layer.name]
            x, y, z, alpha, keys = (
                torch.cat([getattr(half, what) for half in halves], dim=1)
                for what in ("x", "y", "z", "alpha", "keys")
            )
            layers[layer.name] = PamOutput(x, y, z, alpha, keys, key_mask, seen)
            memories.append(layer.memory(keys[:, :cells], y, seen))
        return TeacherForcedOutput(hidden, words, layers, torch.stack(memories, dim=1))
