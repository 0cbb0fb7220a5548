"""Writing sentences with BMT, VTransformer or MART."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from dvcapp.engine.nn.beam_search import Beam, beam_search
from dvcapp.engine.nn.pam import PamByLayer
from dvcapp.engine.papers.base import CaptionNetwork, DecoderState, FeatureBatch, MaskedFeatures


@dataclass(frozen=True)
class GenerationOutput:
    beams: list[list[Beam]]  # for each span, best first
    layer_names: list[str]  # the names that go with a beam's α
    memory: Tensor | None  # after each span's best sentence
    initial_state: DecoderState  # before any word


@torch.no_grad()
def generate(
    network: CaptionNetwork,
    sources: FeatureBatch,
    memory: Tensor | None = None,
    *,
    num_beams: int = 1,
    token_penalties: Mapping[int, float] | None = None,
    use_cache: bool = True,
) -> GenerationOutput:
    """Caption a batch of spans. No caption is empty.

    `token_penalties` lowers some tokens' scores in the search. Without `use_cache`, each token costs a pass
    over the video and the sentence so far, as in the authors' code.
    """
    specials, start = network.special_tokens, network.encode(sources, memory)
    stepper = _Cached(network, start) if use_cache else _Afresh(network, sources, memory)
    token_penalties = {
        **(token_penalties or {}),
        **({} if network.can_generate_unknown else {specials.unknown: math.inf}),
    }

    def adjust(live: Sequence[Beam], scores: Tensor) -> None:
        scores[:, list(token_penalties)] -= scores.new_tensor(list(token_penalties.values()))
        if not live[0].token_ids:
            scores[:, specials.stop] = -math.inf

    first = next(iter(sources.values())).mask
    limit = network.config.text_slots - 1
    found = beam_search(
        stepper, adjust, len(first), num_beams=num_beams, stop_id=specials.stop, max_tokens=limit
    )
    if network.is_recurrent:
        texts = [(specials.start, *sentences[0].token_ids) for sentences in found]
        memory = network.teacher_force(
            start, *pad_token_ids(texts, specials.pad, first.device)
        ).memory
    return GenerationOutput(found, stepper.layers, memory, start)


def pad_token_ids(
    texts: Sequence[Sequence[int]], pad: int, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Return ids, [texts, longest], and where they are not padding."""
    ids = pad_sequence([torch.tensor(text) for text in texts], True, pad).to(device)
    lengths = torch.tensor([len(text) for text in texts], device=device)
    return ids, torch.arange(ids.shape[1], device=device) < lengths[:, None]


class _Stepper:
    def __init__(self, network: CaptionNetwork) -> None:
        self.network = network
        self.layers: list[str] = []
        self._device = next(network.parameters()).device

    def __call__(self, live: Sequence[Beam], parents: list[int]) -> tuple[Tensor, Tensor]:
        texts = [(self.network.special_tokens.start, *beam.token_ids) for beam in live]
        owners = [beam.batch_index for beam in live]
        hidden, layers = self.read(torch.tensor(texts, device=self._device), owners, parents)
        self.layers = list(layers)
        alphas = torch.stack([layer.alpha[:, -1] for layer in layers.values()], dim=1)
        return self.network.logits(hidden[:, -1]).float().log_softmax(dim=-1), alphas

    def read(self, ids: Tensor, owners: list[int], parents: list[int]) -> tuple[Tensor, PamByLayer]:
        raise NotImplementedError


class _Cached(_Stepper):
    def __init__(self, network: CaptionNetwork, start: DecoderState) -> None:
        super().__init__(network)
        self._start = self._state = start
        self._owners = list(range(len(next(iter(start.video.values())))))

    def read(self, ids: Tensor, owners: list[int], parents: list[int]) -> tuple[Tensor, PamByLayer]:
        video, text = self._state.video, self._state.text
        if owners != self._owners:
            video = {name: tensor[owners] for name, tensor in self._start.video.items()}
        if parents != list(range(len(self._owners))):
            text = {name: tensor[parents] for name, tensor in text.items()}
        self._owners, last = owners, ids[:, -1:]
        hidden, layers, self._state = self.network.decode_step(
            DecoderState(video, text), last, last >= 0
        )
        return hidden, layers


class _Afresh(_Stepper):
    def __init__(
        self, network: CaptionNetwork, sources: FeatureBatch, memory: Tensor | None
    ) -> None:
        super().__init__(network)
        self._sources, self._memory = sources, memory

    def read(self, ids: Tensor, owners: list[int], parents: list[int]) -> tuple[Tensor, PamByLayer]:
        sources = {
            m: MaskedFeatures(s.rows[owners], s.mask[owners]) for m, s in self._sources.items()
        }
        state = self.network.encode(sources, None if self._memory is None else self._memory[owners])
        return self.network.decode_step(state, ids, ids >= 0)[:2]
