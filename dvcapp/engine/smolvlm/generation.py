"""The default model's step function for beam search, which decodes many spans at once.

A step spends most of its time reading the decoder's weights. So the batches of several videos can
take their steps together, and each still gets the very numbers that it would get alone.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from dvcapp.engine.nn.beam_search import Beam
from dvcapp.engine.nn.pam import PamOutput, stack_alphas
from dvcapp.engine.nn.rows import RowLayout
from dvcapp.engine.smolvlm.adapter import BoundAdapter
from dvcapp.engine.smolvlm.decoder import DecoderInput, KVCache, LayerKeysValues, SmolVLMDecoder

MAX_SHARED_BEAMS = 32  # of all the batches that take their steps together


class BeamCache:
    """The growing KV cache of one batch of spans, for all of their beams.

    The usual layout gives each beam its own row of the batch. Here a span has one row, in which
    its beams take consecutive positions at each step, and the attention mask shows each beam only
    the prompt and its own ancestors. So a prompt is stored once, and the cache is never reordered
    when beams overtake each other.

    A step calls `lower_input`, `upper_input` and `end_step`, in that order. The lower layers are
    those below the first PAM block.
    """

    def __init__(
        self, decoder: SmolVLMDecoder, prompts: KVCache, adapter: BoundAdapter, start_id: int
    ) -> None:
        self.adapter = adapter
        self.span_count = len(prompts.mask)
        self._decoder = decoder
        self._start_id = start_id
        self._past = prompts.layers
        self._prompt_lengths = prompts.mask.sum(dim=1, keepdim=True)
        # What each beam of the previous step could attend to: [beams, cached positions].
        self._beam_masks = prompts.mask
        # The batch indices of the spans that still have a row in `_past`.
        self._active_spans = list(range(self.span_count))
        # The hidden state below the first PAM block, by batch index and the tokens so far.
        self._adapter_inputs: dict[tuple[int, tuple[int, ...]], Tensor] = {}
        # These are of the step that is under way.
        self._beams: Sequence[Beam] = ()
        self._real_slots: list[int] = []
        self._pam_outputs: list[PamOutput] = []

    def adapter_inputs(self, batch_index: int, token_ids: tuple[int, ...]) -> Tensor:
        """Return a decoded sequence's hidden states below the first PAM block, [tokens, width].

        A later pass over the sequence can start from these, and skip the lower layers.
        """
        prefixes = [token_ids[:length] for length in range(len(token_ids))]
        return torch.stack([self._adapter_inputs[batch_index, prefix] for prefix in prefixes])

    def lower_input(self, beams: Sequence[Beam], parent_rows: list[int]) -> DecoderInput:
        """Return the last token of every beam. Each span's beams must be next to each other."""
        beams_by_span: dict[int, list[int]] = {}
        for index, beam in enumerate(beams):
            beams_by_span.setdefault(beam.batch_index, []).append(index)
        spans = list(beams_by_span)
        self._drop_finished_spans(spans)
        self._beams = beams
        grid, self._real_slots = _arrange_in_grid(list(beams_by_span.values()))

        hidden = self._decoder.embed([[self._last_token(beams[n]) for n in row] for row in grid])
        positions = self._prompt_lengths[spans] + len(beams[0].token_ids)
        slot_masks = self._slot_masks(grid, parent_rows)
        self._beam_masks = self._by_beam(slot_masks)
        return DecoderInput(
            hidden, positions.expand(-1, len(grid[0])), slot_masks[:, None], self._past
        )

    def upper_input(
        self, lower_input: DecoderInput, hidden: Tensor, present: LayerKeysValues
    ) -> DecoderInput:
        """Take the output of the lower layers, and return the input of the others."""
        for beam, state in zip(self._beams, self._by_beam(hidden), strict=True):
            self._adapter_inputs[beam.batch_index, beam.token_ids] = state
        self._past = self._past | present
        self._pam_outputs = []
        run_blocks = self.adapter.layer_hook(self._pam_outputs, self._active_spans)
        return replace(lower_input, hidden=hidden, before_layer=run_blocks)

    def end_step(self, hidden: Tensor, present: LayerKeysValues) -> tuple[Tensor, Tensor]:
        """Take the last layer's output. Return it as [beams, width], and α as [beams, blocks]."""
        self._past = self._past | present
        return self._by_beam(hidden), self._by_beam(stack_alphas(self._pam_outputs, hidden))

    def _by_beam(self, grid: Tensor) -> Tensor:
        """Turn [spans, slots, ...] into [beams, ...]."""
        return grid.flatten(0, 1)[self._real_slots]

    def _drop_finished_spans(self, live_spans: list[int]) -> None:
        if live_spans == self._active_spans:
            return
        kept_rows = [self._active_spans.index(span) for span in live_spans]
        self._past = {
            layer: (keys[kept_rows], values[kept_rows])
            for layer, (keys, values) in self._past.items()
        }
        self._active_spans = live_spans

    def _last_token(self, beam: Beam) -> int:
        return beam.token_ids[-1] if beam.token_ids else self._start_id

    def _slot_masks(self, grid: list[list[int]], parent_rows: list[int]) -> Tensor:
        """Return [spans, slots, cached + slots]: a beam sees what its parent saw, and itself."""
        parents = torch.tensor([[parent_rows[index] for index in row] for row in grid])
        identity = torch.eye(len(grid[0]), dtype=torch.bool, device=self._beam_masks.device)
        return torch.cat([self._beam_masks[parents], identity.expand(len(grid), -1, -1)], dim=2)


class BeamDecoder:
    """Feeds the last token of every live beam to the decoder, for one or several batches.

    The search sees a single batch, which has the spans of all of them, in order.
    """

    def __init__(self, decoder: SmolVLMDecoder, caches: Sequence[BeamCache]) -> None:
        self._decoder = decoder
        self._first_adapted_layer = caches[0].adapter.first_layer
        # For each span of the search: its batch's cache, and its index in that batch.
        self._places = [(cache, index) for cache in caches for index in range(cache.span_count)]
        self.span_count = len(self._places)
        # For each beam of the previous step: its index among the beams of its own batch.
        self._own_rows = [index for _, index in self._places]

    def __call__(self, beams: Sequence[Beam], parent_rows: list[int]) -> tuple[Tensor, Tensor]:
        """Return the next token's log probabilities, [beams, vocabulary], and α, [beams, blocks].

        This is a `StepFunction`. It relies on the search keeping the beams in their spans' order.
        """
        decoder = self._decoder
        inputs = self._lower_inputs(beams, parent_rows)
        lower_layers = range(self._first_adapted_layer)
        upper_layers = range(self._first_adapted_layer, decoder.num_layers)

        outputs = _forward(decoder, list(inputs.values()), lower_layers)
        upper_inputs = [
            cache.upper_input(inputs[cache], *output)
            for cache, output in zip(inputs, outputs, strict=True)
        ]
        outputs = _forward(decoder, upper_inputs, upper_layers)
        results = [cache.end_step(*output) for cache, output in zip(inputs, outputs, strict=True)]

        states, alphas = zip(*results, strict=True)
        return _log_probabilities(decoder, torch.cat(states)), torch.cat(alphas)

    def _lower_inputs(
        self, beams: Sequence[Beam], parent_rows: list[int]
    ) -> dict[BeamCache, DecoderInput]:
        """Give each batch its own beams, numbered as they would be if it were alone."""
        own_beams: dict[BeamCache, list[Beam]] = {}
        own_parents: dict[BeamCache, list[int]] = {}
        for beam, parent_row in zip(beams, parent_rows, strict=True):
            cache, batch_index = self._places[beam.batch_index]
            own_beams.setdefault(cache, []).append(replace(beam, batch_index=batch_index))
            own_parents.setdefault(cache, []).append(self._own_rows[parent_row])
        self._own_rows = [row for each in own_beams.values() for row in range(len(each))]
        return {
            cache: cache.lower_input(own_beams[cache], own_parents[cache]) for cache in own_beams
        }


@torch.no_grad()
def can_share_steps(decoder: SmolVLMDecoder) -> bool:
    """Return whether a beam's numbers stay the same, to the last bit, beside other beams.

    That depends on the library that multiplies the matrices, so it is tried on one layer.
    """

    def last_beams_result(token_ids: range) -> Tensor:
        positions = torch.zeros(1, 1, dtype=torch.long, device=decoder.device)
        mask = torch.ones(1, 1, 1, 1, dtype=torch.bool, device=decoder.device)
        inputs = [DecoderInput(decoder.embed([[n]]), positions, mask, past={}) for n in token_ids]
        states = [hidden[0] for hidden, _ in _forward(decoder, inputs, range(1))]
        return _log_probabilities(decoder, torch.cat(states))[-1]

    alone, *beside_others = (
        last_beams_result(range(MAX_SHARED_BEAMS - count, MAX_SHARED_BEAMS))
        for count in (1, 3, MAX_SHARED_BEAMS)
    )
    return all(torch.equal(alone, result) for result in beside_others)


def _min_rows(decoder: SmolVLMDecoder) -> int:
    """Return the number of rows to which a step is padded.

    cuBLAS chooses its kernel by the shape, and kernels round differently. So on CUDA, every step
    that could be shared has the same shape. There, a few rows more cost almost nothing.
    """
    return MAX_SHARED_BEAMS if decoder.device.type == "cuda" else 0


def _forward(
    decoder: SmolVLMDecoder, inputs: Sequence[DecoderInput], layers: range
) -> list[tuple[Tensor, LayerKeysValues]]:
    return decoder.forward_together(inputs, layers, min_rows=_min_rows(decoder))


def _log_probabilities(decoder: SmolVLMDecoder, hidden: Tensor) -> Tensor:
    """Turn the last layer's output, [beams, width], into [beams, vocabulary]."""
    rows = RowLayout([hidden[None]], _min_rows(decoder))
    [log_probabilities] = rows.split(decoder.logits(rows.join([hidden[None]])).log_softmax(dim=-1))
    return log_probabilities[0]


def _arrange_in_grid(beams_of_spans: list[list[int]]) -> tuple[list[list[int]], list[int]]:
    """Arrange beam indices in a rectangle, with a row for each span.

    A span with fewer beams is padded with copies of its first. The second result holds the slots
    of the flattened grid that are not padding, in the order of the beams.
    """
    slot_count = max(len(indices) for indices in beams_of_spans)
    grid = []
    real_slots: list[int] = []
    for row, indices in enumerate(beams_of_spans):
        padding = [indices[0]] * (slot_count - len(indices))
        grid.append(indices + padding)
        first_slot = row * slot_count
        real_slots.extend(range(first_slot, first_slot + len(indices)))
    return grid, real_slots
