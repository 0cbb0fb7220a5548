"""What BMT, VTransformer and MART have in common: read the video once, then any text after it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

import torch
from torch import Tensor, nn

from dvcapp.core.models.config import Modality, PaperModelConfig
from dvcapp.core.models.vocabulary import SpecialTokens
from dvcapp.engine.nn.attention import PostAttention
from dvcapp.engine.nn.pam import PamByLayer


@dataclass(frozen=True)
class MaskedFeatures:
    rows: Tensor  # [batch, rows, width]
    mask: Tensor  # [batch, rows], false on padding


FeatureBatch = Mapping[Modality, MaskedFeatures]


@dataclass(frozen=True)
class DecoderState:
    """The key–value cache. Every tensor in `video` and `text` has the batch first."""

    video: dict[str, Tensor]
    text: dict[str, Tensor] = field(default_factory=dict)
    video_pam: PamByLayer = field(default_factory=dict)  # where the queries are rows of the video

    @property
    def length(self) -> int:
        return self.text["valid"].shape[1] if self.text else 0

    def fork(self) -> "DecoderState":
        """Return a state that can be added to without changing this one."""
        return replace(self, text=dict(self.text))

    def append(self, name: str, rows: Tensor) -> Tensor:
        """Add to the text's rows of that name, and return them all."""
        self.text[name] = torch.cat([self.text[name], rows], dim=1) if name in self.text else rows
        return self.text[name]


@dataclass(frozen=True)
class TeacherForcedOutput:
    """One pass over whole sentences."""

    hidden: Tensor  # [batch, tokens, width], for `logits`
    token_pam: PamByLayer  # the queries are the tokens
    loss_pam: PamByLayer  # all that a modulation loss covers
    memory: Tensor | None = None  # for the next event


class CaptionNetwork(nn.Module):
    special_tokens: ClassVar[SpecialTokens]
    is_recurrent: ClassVar[bool] = False  # whether an event depends on those before it
    can_generate_unknown: ClassVar[bool] = False
    video_query_offset: ClassVar[int] = (
        0  # where the video's rows begin among the queries of `video_pam`
    )

    def __init__(self, design: PaperModelConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.config = design
        self.vocabulary_size = vocabulary_size

    @property
    def video_key_offset(self) -> int:
        """Where the video's rows begin among the keys of a layer's attention."""
        return 0

    def post_attention_modules(self) -> dict[str, PostAttention]:
        """Return them by their layers' names."""
        raise NotImplementedError

    def encode(self, sources: FeatureBatch, memory: Tensor | None = None) -> DecoderState:
        raise NotImplementedError

    def decode_step(
        self, state: DecoderState, ids: Tensor, valid: Tensor
    ) -> tuple[Tensor, PamByLayer, DecoderState]:
        """Read more tokens, [batch, new], and return their hidden rows. `state` is left alone."""
        raise NotImplementedError

    def logits(self, hidden: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(
        self, sources: FeatureBatch, ids: Tensor, valid: Tensor, memory: Tensor | None = None
    ) -> TeacherForcedOutput:
        return self.teacher_force(self.encode(sources, memory), ids, valid)

    def teacher_force(self, state: DecoderState, ids: Tensor, valid: Tensor) -> TeacherForcedOutput:
        hidden, words, _ = self.decode_step(state, ids, valid)
        encoder = state.video_pam if self.config.encoder_post_attention else {}
        return TeacherForcedOutput(hidden, words, encoder | words)
