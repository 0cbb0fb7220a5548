"""Decoding steps of the default model, for the beams of many spans at once."""

from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor

from dvcapp.engine.nn.beam_search import Beam
from dvcapp.engine.nn.pam import PamOutput, stack_alphas
from dvcapp.engine.smolvlm.adapter import BoundAdapter
from dvcapp.engine.smolvlm.decoder import KVCache, SmolVLMDecoder


class BeamDecoder:
    """A span's beams stand side by side in one row, and a mask shows each its own ancestors.

    So a prompt is held once, and no keys are reordered when beams overtake each other.
    """

    def __init__(
        self, network: SmolVLMDecoder, prompt: KVCache, reading: BoundAdapter, start_id: int
    ) -> None:
        self._network, self._reading, self._start_id = network, reading, start_id
        self._past = prompt.layers
        self._sight = prompt.mask  # [beams of the last step, seen]
        self._lengths = prompt.mask.sum(dim=1, keepdim=True)
        self._spans = list(range(len(prompt.mask)))  # those that still have a row
        self._entering: dict[tuple[int, tuple[int, ...]], Tensor] = {}  # by span and tokens so far

    def adapter_inputs(self, owner: int, ids: tuple[int, ...]) -> Tensor:
        """Return the states with which a found sentence came to the first block's layer."""
        return torch.stack([self._entering[owner, ids[:n]] for n in range(len(ids))])

    def __call__(self, live: Sequence[Beam], parents: list[int]) -> tuple[Tensor, Tensor]:
        """A `Step` of the search, which keeps each span's beams together."""
        groups = {s: list(ns) for s, ns in groupby(range(len(live)), lambda n: live[n].batch_index)}
        if (spans := list(groups)) != self._spans:
            kept, self._spans = [self._spans.index(span) for span in spans], spans
            self._past = {n: (keys[kept], vals[kept]) for n, (keys, vals) in self._past.items()}
        width, device = max(map(len, groups.values())), self._sight.device
        grid = [ns + ns[:1] * (width - len(ns)) for ns in groups.values()]
        filled = [r * width + c for r, ns in enumerate(groups.values()) for c in range(len(ns))]
        itself = torch.eye(width, dtype=torch.bool, device=device).expand(len(grid), -1, -1)
        inherited = self._sight[torch.tensor([[parents[n] for n in ns] for ns in grid])]
        sight = torch.cat([inherited, itself], dim=2)
        latest = [[(self._start_id, *live[n].token_ids)[-1] for n in ns] for ns in grid]
        modulations: list[PamOutput] = []
        network, first = self._network, self._reading.first_layer
        seen = self._lengths[spans] + len(live[0].token_ids), sight[:, None], self._past
        hidden, lower = network.forward_layers(network.embed(latest), *seen, range(first))
        for beam, state in zip(live, hidden.flatten(0, 1)[filled], strict=True):
            self._entering[beam.batch_index, beam.token_ids] = state
        blocks = self._reading.layer_hook(modulations, spans)
        hidden, upper = network.forward_layers(
            hidden, *seen, range(first, network.num_layers), blocks
        )
        self._past = lower | upper
        self._sight = sight.flatten(0, 1)[filled]
        scores = network.logits(hidden.flatten(0, 1)[filled]).log_softmax(dim=-1)
        return scores, stack_alphas(modulations, hidden).flatten(0, 1)[filled]
