"""What BMT, VTransformer and MART have in common: read the video once, then any text after it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

import torch
from torch import Tensor, nn

from dvcapp.core.models.config import Design, Modality
from dvcapp.core.models.vocabulary import Specials
from dvcapp.engine.nn.attention import PostAttention
from dvcapp.engine.nn.pam import Layers


@dataclass(frozen=True)
class Source:
    rows: Tensor  # [batch, rows, width]
    mask: Tensor  # [batch, rows], false on padding


Sources = Mapping[Modality, Source]


@dataclass(frozen=True)
class State:
    """The key–value cache. Every tensor in `video` and `text` has the batch first."""

    video: dict[str, Tensor]
    text: dict[str, Tensor] = field(default_factory=dict)
    moments: Layers = field(default_factory=dict)  # where the queries are rows of the video

    @property
    def length(self) -> int:
        return self.text["valid"].shape[1] if self.text else 0

    def fork(self) -> "State":
        """Return a state that can be added to without changing this one."""
        return replace(self, text=dict(self.text))

    def append(self, name: str, rows: Tensor) -> Tensor:
        """Add to the text's rows of that name, and return them all."""
        self.text[name] = torch.cat([self.text[name], rows], dim=1) if name in self.text else rows
        return self.text[name]


@dataclass(frozen=True)
class Forced:
    """One pass over whole sentences."""

    hidden: Tensor  # [batch, tokens, width], for `logits`
    words: Layers  # the queries are the tokens
    layers: Layers  # all that a modulation loss covers
    memory: Tensor | None = None  # for the next event


class CaptionNetwork(nn.Module):
    specials: ClassVar[Specials]
    recurrent: ClassVar[bool] = False  # whether an event depends on those before it
    writes_unknown: ClassVar[bool] = False
    first_query: ClassVar[int] = 0  # where the video's rows begin among the queries of `moments`

    def __init__(self, design: Design, vocabulary_size: int) -> None:
        super().__init__()
        self.design = design
        self.vocabulary_size = vocabulary_size

    @property
    def first_key(self) -> int:
        """Where the video's rows begin among the keys of a layer's attention."""
        return 0

    def modulators(self) -> dict[str, PostAttention]:
        """Return them by their layers' names."""
        raise NotImplementedError

    def begin(self, sources: Sources, memory: Tensor | None = None) -> State:
        raise NotImplementedError

    def advance(self, state: State, ids: Tensor, valid: Tensor) -> tuple[Tensor, Layers, State]:
        """Read more tokens, [batch, new], and return their hidden rows. `state` is left alone."""
        raise NotImplementedError

    def logits(self, hidden: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(
        self, sources: Sources, ids: Tensor, valid: Tensor, memory: Tensor | None = None
    ) -> Forced:
        return self.force(self.begin(sources, memory), ids, valid)

    def force(self, state: State, ids: Tensor, valid: Tensor) -> Forced:
        hidden, words, _ = self.advance(state, ids, valid)
        encoder = state.moments if self.design.encoder_post_attention else {}
        return Forced(hidden, words, encoder | words)
