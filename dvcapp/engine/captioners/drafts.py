"""Turn the beams of a search into drafts with traces. The built-in captioners share these steps."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from torch import Tensor

from dvcapp.core.annotation.records import Draft, LayerTrace, Trace
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import (
    RUNNER_UP_COUNT,
    AttentionMap,
    LayerVectors,
    TemporalAlpha,
    TraceDetail,
    pack_detail,
)
from dvcapp.engine.nn.beam_search import Beam
from dvcapp.engine.nn.pam import PamByLayer

_REPETITION_PENALTY = 0.8  # in log probability, for each earlier use of a word
_PENALISED_WORD = re.compile(r"\w{3,}")
_PROBABILITY_DECIMALS = 5


def draft_from_beam(
    span: Span,
    beam: Beam,
    tokens: Sequence[str],
    layer_names: Sequence[str],
    *,
    cut_off: bool,
    key_frames_us: tuple[int, ...] = (),
) -> Draft:
    """Make a draft of a beam. Its score is the geometric mean of its tokens' probabilities.

    `tokens` holds the text of each of the beam's token ids. It may leave out the last one.
    """
    log_probabilities = beam.log_probabilities[: len(tokens)]
    alphas_by_layer = zip(*beam.alphas[: len(tokens)], strict=True)
    layers = tuple(
        LayerTrace(name, alphas) for name, alphas in zip(layer_names, alphas_by_layer, strict=True)
    )
    trace = Trace(
        tokens=tuple(tokens),
        probabilities=tuple(math.exp(value) for value in log_probabilities),
        layers=layers,
        key_frames_us=key_frames_us,
        cut_off=cut_off,
    )
    score = math.exp(fmean(log_probabilities))
    return Draft(span, "".join(tokens), score, trace)


def teacher_forced_beam(
    token_ids: Sequence[int], log_probabilities: Tensor, alphas: Tensor
) -> Beam:
    """Make the beam that a search would have ended with, had it chosen these tokens.

    `log_probabilities` is [tokens, vocabulary] and `alphas` is [tokens, layers].
    """
    chosen = log_probabilities[range(len(token_ids)), list(token_ids)]
    return Beam(
        batch_index=0,
        token_ids=tuple(token_ids),
        log_probabilities=tuple(chosen.tolist()),
        alphas=tuple(tuple(row) for row in alphas.tolist()),
    )


def with_trace_detail(
    draft: Draft,
    token_ids: Sequence[int],
    log_probabilities: Tensor,
    token_text: Callable[[int], str],
    attention_maps: Sequence[AttentionMap],
    temporal_alpha: Sequence[TemporalAlpha] = (),
    *,
    full_attention: bool,
    vectors: Sequence[LayerVectors] = (),
) -> Draft:
    """Return the draft with its attention, temporal α and runner-up tokens attached.

    They come from a teacher-forced pass over `token_ids`, whose `log_probabilities` are [tokens,
    vocabulary]. Positions past the draft's own tokens are dropped. With `full_attention`, every
    head and row is kept, even if the detail then exceeds its size budget.
    """
    token_count = len(draft.trace.tokens)
    runners_up = _runners_up(token_ids, log_probabilities[:token_count], token_text)
    trimmed_maps = tuple(
        replace(attention, weights=attention.weights[:token_count]) for attention in attention_maps
    )
    trimmed_vectors = tuple(
        LayerVectors(each.layer, each.x[:token_count], each.y[:token_count], each.z[:token_count])
        for each in vectors
    )
    detail = TraceDetail(
        attention_maps=trimmed_maps,
        temporal_alpha=tuple(temporal_alpha),
        runners_up=runners_up,
        vectors=trimmed_vectors,
    )
    return replace(draft, detail=pack_detail(detail, full_resolution=full_attention))


def layer_vectors(pam_by_layer: PamByLayer, batch_index: int) -> list[LayerVectors]:
    """Return each layer's X, Y and Z for one caption of a teacher-forced batch."""
    vectors = []
    for name, pam in pam_by_layer.items():
        x, y, z = (each[batch_index].float().cpu().numpy() for each in (pam.x, pam.y, pam.z))
        vectors.append(LayerVectors(name, x, y, z))
    return vectors


def _runners_up(
    token_ids: Sequence[int], log_probabilities: Tensor, token_text: Callable[[int], str]
) -> tuple[tuple[tuple[str, float], ...], ...]:
    """Return, for each position, the likeliest tokens that were not chosen, best first."""
    candidate_count = min(RUNNER_UP_COUNT + 1, log_probabilities.shape[1])
    top = log_probabilities.exp().topk(candidate_count)
    positions = zip(token_ids, top.indices.tolist(), top.values.tolist(), strict=False)
    runners_up = []
    for chosen_id, candidate_ids, probabilities in positions:
        others = [
            (token_text(candidate_id), round(probability, _PROBABILITY_DECIMALS))
            for candidate_id, probability in zip(candidate_ids, probabilities, strict=True)
            if candidate_id != chosen_id
        ]
        runners_up.append(tuple(others[:RUNNER_UP_COUNT]))
    return tuple(runners_up)


def diverse_drafts(
    known_captions: Sequence[str],
    token_id_of_word: Callable[[str], int],
    search: Callable[[Mapping[int, float]], Sequence[Draft]],
) -> Iterator[Draft]:
    """Yield drafts that differ from `known_captions` and from each other, until none is found.

    `search` takes a penalty for each token id, which grows with the earlier uses of its word, and
    returns drafts, best first. The penalties change only how beams are ranked, so α and the
    probabilities in a trace are the model's own.
    """
    captions = list(known_captions)
    while True:
        words = _PENALISED_WORD.findall(" ".join(captions))
        uses = Counter(token_id_of_word(word) for word in words)
        penalties = {token_id: _REPETITION_PENALTY * count for token_id, count in uses.items()}
        new_drafts = [draft for draft in search(penalties) if draft.text not in captions]
        if not new_drafts:
            return
        captions.append(new_drafts[0].text)
        yield new_drafts[0]
