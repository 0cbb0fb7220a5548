"""The default model's step function for beam search, which decodes many spans at once."""

from collections.abc import Sequence

import torch
from torch import Tensor

from dvcapp.engine.nn.beam_search import Beam
from dvcapp.engine.nn.pam import PamOutput, stack_alphas
from dvcapp.engine.smolvlm.adapter import BoundAdapter
from dvcapp.engine.smolvlm.decoder import KVCache, SmolVLMDecoder


class BeamDecoder:
    """Feeds the last token of every live beam to the decoder, and keeps the growing KV cache.

    The usual layout gives each beam its own row of the batch. Here a span has one row, in which
    its beams take consecutive positions at each step, and the attention mask shows each beam only
    the prompt and its own ancestors. So a prompt is stored once, and the cache is never reordered
    when beams overtake each other.
    """

    def __init__(
        self, decoder: SmolVLMDecoder, prompts: KVCache, adapter: BoundAdapter, start_id: int
    ) -> None:
        self._decoder = decoder
        self._adapter = adapter
        self._start_id = start_id
        self._past = prompts.layers
        self._prompt_lengths = prompts.mask.sum(dim=1, keepdim=True)
        # What each beam of the previous step could attend to: [beams, cached positions].
        self._beam_masks = prompts.mask
        # The batch indices of the spans that still have a row in `_past`.
        self._active_spans = list(range(len(prompts.mask)))
        # The hidden state below the first PAM block, by batch index and the tokens so far.
        self._adapter_inputs: dict[tuple[int, tuple[int, ...]], Tensor] = {}

    def adapter_inputs(self, batch_index: int, token_ids: tuple[int, ...]) -> Tensor:
        """Return a decoded sequence's hidden states below the first PAM block, [tokens, width].

        A later pass over the sequence can start from these, and skip the lower layers.
        """
        prefixes = [token_ids[:length] for length in range(len(token_ids))]
        return torch.stack([self._adapter_inputs[batch_index, prefix] for prefix in prefixes])

    def __call__(self, beams: Sequence[Beam], parent_rows: list[int]) -> tuple[Tensor, Tensor]:
        """Return the next token's log probabilities, [beams, vocabulary], and α, [beams, blocks].

        This is a `StepFunction`. It relies on the search keeping each span's beams together.
        """
        beams_by_span: dict[int, list[int]] = {}
        for index, beam in enumerate(beams):
            beams_by_span.setdefault(beam.batch_index, []).append(index)
        spans = list(beams_by_span)
        self._drop_finished_spans(spans)
        grid, real_slots = _arrange_in_grid(list(beams_by_span.values()))

        decoder = self._decoder
        last_tokens = [[self._last_token(beams[index]) for index in row] for row in grid]
        positions = self._prompt_lengths[spans] + len(beams[0].token_ids)
        slot_masks = self._slot_masks(grid, parent_rows)
        attention_mask = slot_masks[:, None]

        lower_layers = range(self._adapter.first_layer)
        hidden, lower_past = decoder.forward_layers(
            decoder.embed(last_tokens), positions, attention_mask, self._past, lower_layers
        )
        for beam, state in zip(beams, hidden.flatten(0, 1)[real_slots], strict=True):
            self._adapter_inputs[beam.batch_index, beam.token_ids] = state

        upper_layers = range(self._adapter.first_layer, decoder.num_layers)
        pam_outputs: list[PamOutput] = []
        run_blocks = self._adapter.layer_hook(pam_outputs, spans)
        hidden, upper_past = decoder.forward_layers(
            hidden, positions, attention_mask, self._past, upper_layers, run_blocks
        )
        self._past = lower_past | upper_past
        self._beam_masks = slot_masks.flatten(0, 1)[real_slots]

        log_probabilities = decoder.logits(hidden.flatten(0, 1)[real_slots]).log_softmax(dim=-1)
        alphas = stack_alphas(pam_outputs, hidden).flatten(0, 1)[real_slots]
        return log_probabilities, alphas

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
