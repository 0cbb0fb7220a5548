"""Caption generation with the papers' networks."""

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
    """The captions that were generated for a batch of spans."""

    beams: list[list[Beam]]  # for each span, best first
    layer_names: list[str]  # in the order of a beam's α values
    memory: Tensor | None  # of a recurrent network, after each span's best caption
    initial_state: DecoderState  # the encoded video, before any token


@torch.no_grad()
def generate(
    network: CaptionNetwork,
    features: FeatureBatch,
    memory: Tensor | None = None,
    *,
    num_beams: int = 1,
    token_penalties: Mapping[int, float] | None = None,
    use_cache: bool = True,
    allow_empty: bool = False,
) -> GenerationOutput:
    """Generate captions for a batch of spans by beam search.

    `token_penalties` maps token ids to amounts that the search subtracts from their scores.
    Without `use_cache`, each token costs a pass over the video and the whole caption so far, as it
    does in the authors' code. With `allow_empty`, a caption may stop at once, as theirs may.
    """
    special_tokens = network.special_tokens
    batch_size = len(next(iter(features.values())).mask)
    initial_state = network.encode(features, memory)
    step: _Step
    if use_cache:
        step = _CachedStep(network, initial_state, batch_size)
    else:
        step = _UncachedStep(network, features, memory)

    penalties = dict(token_penalties or {})
    if not network.can_generate_unknown:
        penalties[special_tokens.unknown] = math.inf

    def process_logits(beams: Sequence[Beam], scores: Tensor) -> None:
        scores[:, list(penalties)] -= scores.new_tensor(list(penalties.values()))
        is_first_token = not beams[0].token_ids
        if is_first_token and not allow_empty:
            scores[:, special_tokens.stop] = -math.inf

    beams_by_span = beam_search(
        step,
        process_logits,
        batch_size,
        num_beams=num_beams,
        stop_id=special_tokens.stop,
        max_tokens=network.config.text_slots - 1,  # the start token takes one slot
    )
    if network.is_recurrent:
        best_captions = [(special_tokens.start, *beams[0].token_ids) for beams in beams_by_span]
        token_ids, token_mask = pad_token_ids(best_captions, special_tokens.pad, network.device)
        memory = network.teacher_force(initial_state, token_ids, token_mask).memory
    return GenerationOutput(
        beams=beams_by_span,
        layer_names=step.layer_names,
        memory=memory,
        initial_state=initial_state,
    )


def pad_token_ids(
    sequences: Sequence[Sequence[int]], pad_id: int, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Return the padded ids, [sequences, longest], and a mask that is false on the padding."""
    tensors = [torch.tensor(sequence) for sequence in sequences]
    token_ids = pad_sequence(tensors, batch_first=True, padding_value=pad_id).to(device)
    lengths = torch.tensor([len(sequence) for sequence in sequences], device=device)
    mask = torch.arange(token_ids.shape[1], device=device) < lengths[:, None]
    return token_ids, mask


class _Step:
    """The step function that `beam_search` calls. Subclasses decide how the decoder is run."""

    def __init__(self, network: CaptionNetwork) -> None:
        self.layer_names: list[str] = []
        self._network = network
        self._device = network.device

    def __call__(self, beams: Sequence[Beam], parent_indices: list[int]) -> tuple[Tensor, Tensor]:
        start_id = self._network.special_tokens.start
        captions = [(start_id, *beam.token_ids) for beam in beams]
        token_ids = torch.tensor(captions, device=self._device)
        batch_indices = [beam.batch_index for beam in beams]
        hidden, token_pam = self._decode(token_ids, batch_indices, parent_indices)

        self.layer_names = list(token_pam)
        alphas = torch.stack([pam.alpha[:, -1] for pam in token_pam.values()], dim=1)
        log_probabilities = self._network.logits(hidden[:, -1]).float().log_softmax(dim=-1)
        return log_probabilities, alphas

    def _decode(
        self, token_ids: Tensor, batch_indices: list[int], parent_indices: list[int]
    ) -> tuple[Tensor, PamByLayer]:
        """Return hidden states and PAM values whose last position is each beam's last token."""
        raise NotImplementedError


class _CachedStep(_Step):
    """Decodes only each beam's last token, and reorders the cache as beams split and finish."""

    def __init__(
        self, network: CaptionNetwork, initial_state: DecoderState, batch_size: int
    ) -> None:
        super().__init__(network)
        self._initial_state = initial_state
        self._state = initial_state
        self._batch_indices = list(range(batch_size))  # of the beams in `_state`

    def _decode(
        self, token_ids: Tensor, batch_indices: list[int], parent_indices: list[int]
    ) -> tuple[Tensor, PamByLayer]:
        # Indexing copies a cache, so it is skipped when the beams are in the same order as before.
        video = self._state.video
        if batch_indices != self._batch_indices:
            video = {name: full[batch_indices] for name, full in self._initial_state.video.items()}
        text = self._state.text
        if parent_indices != list(range(len(self._batch_indices))):
            text = {name: tensor[parent_indices] for name, tensor in text.items()}
        self._batch_indices = batch_indices

        last_ids = token_ids[:, -1:]
        mask = torch.ones_like(last_ids, dtype=torch.bool)
        state = DecoderState(video=video, text=text)
        hidden, token_pam, self._state = self._network.decode_step(state, last_ids, mask)
        return hidden, token_pam


class _UncachedStep(_Step):
    """Encodes the video and decodes the whole caption again at every step."""

    def __init__(
        self, network: CaptionNetwork, features: FeatureBatch, memory: Tensor | None
    ) -> None:
        super().__init__(network)
        self._features = features
        self._memory = memory

    def _decode(
        self, token_ids: Tensor, batch_indices: list[int], parent_indices: list[int]
    ) -> tuple[Tensor, PamByLayer]:
        features = {
            modality: MaskedFeatures(sequence.rows[batch_indices], sequence.mask[batch_indices])
            for modality, sequence in self._features.items()
        }
        memory = None if self._memory is None else self._memory[batch_indices]
        state = self._network.encode(features, memory)
        mask = torch.ones_like(token_ids, dtype=torch.bool)
        hidden, token_pam, _ = self._network.decode_step(state, token_ids, mask)
        return hidden, token_pam
