"""Beam search over a batch, for every captioner. One beam is greedy decoding."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Beam:
    """A sentence so far, carrying the α of the passes that chose its tokens."""

    batch_index: int  # its span's place in the batch
    token_ids: tuple[int, ...] = ()
    log_probabilities: tuple[float, ...] = ()
    alphas: tuple[tuple[float, ...], ...] = ()  # [token][layer]
    score: float = 0.0  # what the search ranks by


# Given the live beams and the row that each had in the last step, a step returns the next token's
# log probabilities, [beams, vocabulary], and α, [beams, layers].
StepFunction = Callable[[Sequence[Beam], list[int]], tuple[Tensor, Tensor]]
LogitsProcessor = Callable[
    [Sequence[Beam], Tensor], None
]  # changes, in place, the scores to rank by


def beam_search(
    step: StepFunction,
    adjust: LogitsProcessor,
    count: int,
    *,
    num_beams: int,
    stop_id: int,
    max_tokens: int,
    length_penalty: float = 1.0,
) -> list[list[Beam]]:
    """Return each span's sentences, best first. One that ends gives up its place in the beam."""
    live, parents = [Beam(owner) for owner in range(count)], list(range(count))
    ended: list[list[Beam]] = [[] for _ in live]
    while live:
        steps, alphas = step(live, parents)
        scores = steps.clone()
        adjust(live, scores)
        gains, tokens = scores.topk(min(num_beams, scores.shape[1]))
        rows = torch.stack([gains, steps.gather(1, tokens)], dim=-1).tolist()
        options = defaultdict(list)
        for row, (beam, ids, alpha) in enumerate(
            zip(live, tokens.tolist(), alphas.tolist(), strict=True)
        ):
            for token, (gain, chance) in zip(ids, rows[row], strict=True):
                if gain != -math.inf:
                    path = (*beam.token_ids, token), (*beam.log_probabilities, chance)
                    grown = Beam(
                        beam.batch_index, *path, (*beam.alphas, tuple(alpha)), beam.score + gain
                    )
                    options[beam.batch_index].append((grown, row))
        live, parents = [], []
        for owner, found in options.items():
            found.sort(key=lambda option: -option[0].score)
            for beam, row in found[: num_beams - len(ended[owner])]:
                if beam.token_ids[-1] == stop_id or len(beam.token_ids) == max_tokens:
                    ended[owner].append(beam)
                else:
                    live.append(beam)
                    parents.append(row)
    return [
        sorted(each, key=lambda b: -b.score / len(b.token_ids) ** length_penalty) for each in ended
    ]
