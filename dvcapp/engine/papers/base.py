"""The interface that the papers' captioning networks share.

A network encodes the video once, and then decodes text against it, either a token at a time or a
whole caption at once. The attribute names of modules that hold weights are state_dict keys, so
they cannot change without breaking saved checkpoints.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

import torch
from torch import Tensor, nn

from dvcapp.core.models.config import Modality, PaperModelConfig
from dvcapp.core.models.vocabulary import SpecialTokens
from dvcapp.engine.nn.attention import PostAttention
from dvcapp.engine.nn.pam import PamByLayer

MASK_KEY = "mask"  # the name under which a `DecoderState` keeps a padding mask


@dataclass(frozen=True)
class MaskedFeatures:
    """A padded batch of one modality's feature sequences. Each row is one time step."""

    rows: Tensor  # [batch, rows, width]
    mask: Tensor  # [batch, rows], false on padding


FeatureBatch = Mapping[Modality, MaskedFeatures]


@dataclass(frozen=True)
class DecoderState:
    """The key–value cache of a batch. Every tensor in `video` and `text` has the batch first."""

    video: dict[str, Tensor]  # computed once, by `encode`
    text: dict[str, Tensor] = field(default_factory=dict)  # grows along dimension 1
    video_pam: PamByLayer = field(default_factory=dict)  # where the queries are the video's rows

    @property
    def length(self) -> int:
        """The number of tokens that have been decoded, with padding."""
        return self.text[MASK_KEY].shape[1] if self.text else 0

    def fork(self) -> "DecoderState":
        """Return a state that can be appended to without changing this one."""
        return replace(self, text=dict(self.text))

    def append(self, name: str, new_positions: Tensor) -> Tensor:
        """Append to the named tensor of the text cache, and return that whole tensor."""
        if name in self.text:
            self.text[name] = torch.cat([self.text[name], new_positions], dim=1)
        else:
            self.text[name] = new_positions
        return self.text[name]


@dataclass(frozen=True)
class TeacherForcedOutput:
    """The result of one forward pass over whole captions."""

    hidden: Tensor  # [batch, tokens or more, width], the input of `CaptionNetwork.logits`
    token_pam: PamByLayer  # where the queries are the caption's tokens
    loss_pam: PamByLayer  # everything that a modulation loss covers
    memory: Tensor | None = None  # what a recurrent network passes to the next event


class CaptionNetwork(nn.Module):
    """The base class of the encoder–decoder networks that caption one event at a time."""

    special_tokens: ClassVar[SpecialTokens]
    is_recurrent: bool = False  # whether an event's caption depends on earlier events
    can_generate_unknown: ClassVar[bool] = False  # whether a caption may hold the unknown token
    video_query_offset: ClassVar[int] = 0  # of the video's first row in `DecoderState.video_pam`

    def __init__(self, config: PaperModelConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.config = config
        self.vocabulary_size = vocabulary_size

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def video_key_offset(self) -> int:
        """The index of the video's first row among the keys of a cross-attention."""
        return 0

    def post_attention_modules(self) -> dict[str, PostAttention]:
        """Return the module that follows each cross-attention, by its layer's name."""
        raise NotImplementedError

    def encode(self, features: FeatureBatch, memory: Tensor | None = None) -> DecoderState:
        """Encode the video, and return the state before the first token.

        `memory` comes from the previous event, and only a recurrent network reads it.
        """
        raise NotImplementedError

    def decode_step(
        self, state: DecoderState, token_ids: Tensor, token_mask: Tensor
    ) -> tuple[Tensor, PamByLayer, DecoderState]:
        """Run the decoder on one or more new tokens, [batch, tokens].

        `token_mask` is false on padding. Returns the tokens' hidden states, their PAM values and
        the extended state. The given `state` is not changed.
        """
        raise NotImplementedError

    def logits(self, hidden: Tensor) -> Tensor:
        """Turn hidden states into scores for the next token, [..., vocabulary]."""
        raise NotImplementedError

    def forward(
        self,
        features: FeatureBatch,
        token_ids: Tensor,
        token_mask: Tensor,
        memory: Tensor | None = None,
    ) -> TeacherForcedOutput:
        return self.teacher_force(self.encode(features, memory), token_ids, token_mask)

    def teacher_force(
        self, state: DecoderState, token_ids: Tensor, token_mask: Tensor
    ) -> TeacherForcedOutput:
        """Run the decoder on whole captions, from the state that `encode` returned."""
        hidden, token_pam, _ = self.decode_step(state, token_ids, token_mask)
        loss_pam = token_pam
        if self.config.encoder_post_attention:
            loss_pam = state.video_pam | token_pam
        return TeacherForcedOutput(hidden=hidden, token_pam=token_pam, loss_pam=loss_pam)
