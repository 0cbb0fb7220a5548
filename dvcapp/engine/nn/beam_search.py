"""Batched beam search, which every captioner uses. With one beam it is greedy decoding."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Beam:
    """A partial or finished caption, with the α of the forward passes that chose its tokens."""

    batch_index: int  # which item of the batch it captions
    token_ids: tuple[int, ...] = ()
    log_probabilities: tuple[float, ...] = ()  # the model's own, before any logits processor
    alphas: tuple[tuple[float, ...], ...] = ()  # [token][layer]
    score: float = 0.0  # the sum of the processed scores, by which the search ranks


# Takes the active beams and, for each, the index of its parent among the previous step's beams.
# Returns the next token's log probabilities, [beams, vocabulary], and α, [beams, layers].
StepFunction = Callable[[Sequence[Beam], list[int]], tuple[Tensor, Tensor]]
# Takes the active beams, and changes their next token's scores, [beams, vocabulary], in place.
LogitsProcessor = Callable[[Sequence[Beam], Tensor], None]


def beam_search(
    step: StepFunction,
    logits_processor: LogitsProcessor,
    batch_size: int,
    *,
    num_beams: int,
    stop_id: int,
    max_tokens: int,
    length_penalty: float = 1.0,
) -> list[list[Beam]]:
    """Return the finished beams of each item in the batch, best first.

    A beam finishes at `stop_id` or at `max_tokens`, and its item then goes on with one beam fewer.
    Finished beams are ranked by their score over their length to the power of `length_penalty`.
    """
    active = [Beam(batch_index) for batch_index in range(batch_size)]
    parent_indices = list(range(batch_size))
    finished: list[list[Beam]] = [[] for _ in range(batch_size)]
    while active:
        log_probabilities, alphas = step(active, parent_indices)
        scores = log_probabilities.clone()
        logits_processor(active, scores)
        candidates_by_item = _extend_beams(active, scores, log_probabilities, alphas, num_beams)

        active = []
        parent_indices = []
        for batch_index, candidates in candidates_by_item.items():
            candidates.sort(key=lambda candidate: -candidate[0].score)
            free_beams = num_beams - len(finished[batch_index])
            for beam, parent_index in candidates[:free_beams]:
                if beam.token_ids[-1] == stop_id or len(beam.token_ids) == max_tokens:
                    finished[batch_index].append(beam)
                else:
                    active.append(beam)
                    parent_indices.append(parent_index)

    def normalized_score(beam: Beam) -> float:
        return beam.score / math.pow(len(beam.token_ids), length_penalty)

    return [sorted(beams, key=normalized_score, reverse=True) for beams in finished]


def _extend_beams(
    beams: Sequence[Beam], scores: Tensor, log_probabilities: Tensor, alphas: Tensor, count: int
) -> dict[int, list[tuple[Beam, int]]]:
    """Extend each beam by each of its `count` best tokens, except forbidden ones.

    Returns, by batch index, each new beam with the index of its parent in `beams`.
    """
    top_scores, top_ids = scores.topk(min(count, scores.shape[1]))
    # Values leave the device in a few bulk copies, and not one at a time.
    top_values = torch.stack([top_scores, log_probabilities.gather(1, top_ids)], dim=-1)
    per_beam = zip(beams, top_ids.tolist(), top_values.tolist(), alphas.tolist(), strict=True)

    candidates = defaultdict(list)
    for parent_index, (parent, token_ids, values, alpha) in enumerate(per_beam):
        for token_id, (score, log_probability) in zip(token_ids, values, strict=True):
            if score == -math.inf:
                continue
            child = Beam(
                batch_index=parent.batch_index,
                token_ids=(*parent.token_ids, token_id),
                log_probabilities=(*parent.log_probabilities, log_probability),
                alphas=(*parent.alphas, tuple(alpha)),
                score=parent.score + score,
            )
            candidates[parent.batch_index].append((child, parent_index))
    return candidates
