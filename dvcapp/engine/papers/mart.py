"""The Memory-Augmented Recurrent Transformer (Lei et al., ACL 2020), as its code computes it.

In the authors' code, an event is one sequence: its video slots, and then its text slots. Video
never attends to text, so here the video slots are run first and cached. Nothing attends to padded
slots, so those that are padding in the whole batch are left out. Equation numbers are those of the
PAM paper.
"""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from dvcapp.core.models.config import PaperModelConfig
from dvcapp.core.models.vocabulary import MART_SPECIAL_TOKENS
from dvcapp.engine.nn.attention import MultiHeadAttention, PostAttention, causal_mask
from dvcapp.engine.nn.pam import PamByLayer, PamOutput
from dvcapp.engine.papers import slots
from dvcapp.engine.papers.base import (
    MASK_KEY,
    CaptionNetwork,
    DecoderState,
    FeatureBatch,
    TeacherForcedOutput,
)


def _build_attention(config: PaperModelConfig, *, project_output: bool) -> MultiHeadAttention:
    return MultiHeadAttention(
        query_width=config.width,
        key_width=config.width,
        width=config.width,
        num_heads=config.heads,
        project_output=project_output,
        weight_dropout=config.dropout,
    )


class _MemoryUpdater(nn.Module):
    """Creates one layer's memory, [batch, cells, width], and updates it after each event.

    The linear layers are named after the paper's matrices: `m` reads the memory and `s` the
    summary of the event, while `c` makes the candidate memory and `z` the gate.
    """

    def __init__(self, config: PaperModelConfig) -> None:
        super().__init__()
        width = config.width
        self.offsets = nn.Parameter(torch.randn(1, config.memory_cells, 1))
        self.start = nn.Sequential(
            nn.Linear(width, width), slots.build_norm(width), nn.Dropout(config.dropout)
        )
        self.attention = _build_attention(config, project_output=False)
        self.mc = nn.Linear(width, width, bias=False)
        self.mz = nn.Linear(width, width, bias=False)
        self.sc = nn.Linear(width, width)
        self.sz = nn.Linear(width, width)

    def initial_memory(self, y: Tensor, mask: Tensor) -> Tensor:
        """Return the memory for a video's first event, from the mean of its video slots."""
        mean = (y * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
        memory: Tensor = self.start(mean[:, None] + self.offsets)
        return memory

    def forward(self, memory: Tensor, y: Tensor, mask: Tensor) -> Tensor:
        """Return the memory after an event. `y` and `mask` cover its video and text slots."""
        key_values = self.attention.project_key_values(y)
        summary = self.attention(memory, key_values, mask[:, None])  # eq. 5
        gate = torch.sigmoid(self.mz(memory) + self.sz(summary))  # eq. 4
        # eqs. 2 and 3
        return (1 - gate) * torch.tanh(self.mc(memory) + self.sc(summary)) + gate * memory


@dataclass(frozen=True)
class _PassContext:
    """The masks and caches of one pass, over either the video slots or some text slots."""

    query_mask: Tensor  # [batch, new slots], false on padding
    attention_mask: Tensor  # [batch, 1 or new slots, all slots so far]
    state: DecoderState  # receives the new slots' keys and values

    @property
    def is_video_pass(self) -> bool:
        return not self.state.video

    def extend_cache(self, name: str, key_values: Tensor) -> Tensor:
        """Cache the new slots' keys and values, and return those of all slots so far."""
        key_values = self.state.append(name, key_values)
        if self.is_video_pass:
            return key_values
        return torch.cat([self.state.video[name], key_values], dim=1)


class _MartLayer(nn.Module):
    """Self-attention (`own`), then attention to the memory and the slots (`cross`), with PAM."""

    def __init__(self, config: PaperModelConfig, name: str) -> None:
        super().__init__()
        width = config.width
        self.name = name
        self.own = _build_attention(config, project_output=True)
        self.own_norm = slots.build_norm(width)
        self.inner = nn.Linear(width, width)
        self.memory = _MemoryUpdater(config)
        self.cross = _build_attention(config, project_output=True)
        self.post = PostAttention(config.post_attention, width)
        self.out = nn.Linear(width, width)
        self.out_norm = slots.build_norm(width)
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self, hidden: Tensor, context: _PassContext, memory: Tensor | None = None
    ) -> tuple[Tensor, PamOutput]:
        key_values = context.extend_cache(f"{self.name}.own", self.own.project_key_values(hidden))
        attended = self.own(hidden, key_values, context.attention_mask)
        hidden = self.own_norm(hidden + self.dropout(attended))
        y = functional.gelu(self.inner(hidden))

        # The memory cells are the first keys. They are cached along with the video slots.
        keys = y
        if context.is_video_pass:
            if memory is None:
                memory = self.memory.initial_memory(y, context.query_mask)
            keys = torch.cat([memory, y], dim=1)
        key_values = context.extend_cache(f"{self.name}.cross", self.cross.project_key_values(keys))
        cell_count = key_values.shape[1] - context.attention_mask.shape[2]
        attention_mask = functional.pad(context.attention_mask, (cell_count, 0), value=True)

        x = self.cross(y, key_values, attention_mask)
        pam = self.post(
            x,
            y,
            query_mask=context.query_mask,
            keys=keys,
            key_mask=None,
            attention_weights=partial(self.cross.attention_weights, y, key_values, attention_mask),
        )
        return self.out_norm(hidden + self.dropout(self.out(pam.z))), pam


class Mart(CaptionNetwork):
    """One transformer stack for video and text, with a memory that links a video's events.

    The memory is [batch, layers, cells, width].
    """

    special_tokens = MART_SPECIAL_TOKENS
    is_recurrent = True
    video_query_offset = 1  # after [CLS]

    def __init__(self, config: PaperModelConfig, vocabulary_size: int) -> None:
        super().__init__(config, vocabulary_size)
        self.embedding = slots.SlotEmbedding(config, vocabulary_size)
        # The plain list keeps the layers' type, which `nn.ModuleList` loses.
        self._layers = [
            _MartLayer(config, f"layer.{depth}.memory") for depth in range(config.layers)
        ]
        self.layers = nn.ModuleList(self._layers)
        self.generator = slots.build_prediction_head(config.width, vocabulary_size)
        slots.initialise_weights(self)

    @property
    def video_key_offset(self) -> int:
        return self.config.memory_cells + self.video_query_offset

    def post_attention_modules(self) -> dict[str, PostAttention]:
        return {layer.name: layer.post for layer in self._layers}

    def encode(self, features: FeatureBatch, memory: Tensor | None = None) -> DecoderState:
        visual = features["visual"]
        token_ids, rows, mask = slots.video_slots(visual, visual.mask.shape[1] + 2)
        hidden = self.embedding(token_ids, rows, token_type=slots.VIDEO_TYPE, first_position=0)

        # Layers append to a state's text cache, which here collects the video's keys and values.
        collected = DecoderState(video={})
        context = _PassContext(query_mask=mask, attention_mask=mask[:, None], state=collected)
        video_pam: PamByLayer = {}
        for depth, layer in enumerate(self._layers):
            layer_memory = None if memory is None else memory[:, depth]
            hidden, video_pam[layer.name] = layer(hidden, context, layer_memory)
        return DecoderState(video=collected.text | {MASK_KEY: mask}, video_pam=video_pam)

    def decode_step(
        self, state: DecoderState, token_ids: Tensor, token_mask: Tensor
    ) -> tuple[Tensor, PamByLayer, DecoderState]:
        no_video = torch.zeros(*token_ids.shape, self.config.visual_width, device=token_ids.device)
        first_position = self.config.video_slots + state.length
        hidden = self.embedding(
            token_ids, no_video, token_type=slots.TEXT_TYPE, first_position=first_position
        )

        state = state.fork()
        slot_mask = torch.cat([state.video[MASK_KEY], state.append(MASK_KEY, token_mask)], dim=1)
        attention_mask = causal_mask(slot_mask, token_ids.shape[1])
        context = _PassContext(query_mask=token_mask, attention_mask=attention_mask, state=state)
        token_pam: PamByLayer = {}
        for layer in self._layers:
            hidden, token_pam[layer.name] = layer(hidden, context)
        return hidden, token_pam, state

    def logits(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.generator(hidden)
        return logits

    def teacher_force(
        self, state: DecoderState, token_ids: Tensor, token_mask: Tensor
    ) -> TeacherForcedOutput:
        """Run the decoder on whole captions, and update the memory for the next event.

        PAM's losses cover the video slots too. KM's keys are the memory cells and all slots.
        """
        hidden, token_pam, _ = self.decode_step(state, token_ids, token_mask)
        cell_count = self.config.memory_cells
        slot_mask = torch.cat([state.video[MASK_KEY], token_mask], dim=1)
        key_mask = functional.pad(slot_mask, (cell_count, 0), value=True)

        loss_pam: PamByLayer = {}
        next_memories = []
        for layer in self._layers:
            video = state.video_pam[layer.name]
            text = token_pam[layer.name]
            assert video.keys is not None and text.keys is not None
            keys = torch.cat([video.keys, text.keys], dim=1)
            all_slots = PamOutput(
                x=torch.cat([video.x, text.x], dim=1),
                y=torch.cat([video.y, text.y], dim=1),
                z=torch.cat([video.z, text.z], dim=1),
                alpha=torch.cat([video.alpha, text.alpha], dim=1),
                keys=keys,
                key_mask=key_mask,
                query_mask=slot_mask,
            )
            loss_pam[layer.name] = all_slots
            memory = keys[:, :cell_count]
            next_memories.append(layer.memory(memory, all_slots.y, slot_mask))
        return TeacherForcedOutput(
            hidden=hidden,
            token_pam=token_pam,
            loss_pam=loss_pam,
            memory=torch.stack(next_memories, dim=1),
        )
