"""What all captioners do with the beams that they find."""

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
    TemporalAlpha,
    TraceDetail,
    pack_detail,
)
from dvcapp.engine.nn.beam_search import Beam

_REUSE_COST = 0.8  # in log probability, for each earlier use of a word


def draft_from_beam(
    span: Span,
    beam: Beam,
    tokens: Sequence[str],
    layers: Sequence[str],
    *,
    cut_off: bool,
    key_frames_us: tuple[int, ...] = (),
) -> Draft:
    """`tokens` spell the beam's ids, perhaps without the last."""
    scores = beam.log_probabilities[: len(tokens)]
    alphas = zip(layers, zip(*beam.alphas[: len(tokens)], strict=True), strict=True)
    trace = Trace(
        tokens=tuple(tokens),
        probabilities=tuple(map(math.exp, scores)),
        layers=tuple(LayerTrace(name, alpha) for name, alpha in alphas),
        key_frames_us=key_frames_us,
        cut_off=cut_off,
    )
    return Draft(span, "".join(tokens), math.exp(fmean(scores)), trace)


def teacher_forced_beam(ids: Sequence[int], scores: Tensor, alphas: Tensor) -> Beam:
    """Make a beam of log probabilities, [tokens, vocabulary], and α, [tokens, layers]."""
    chances = scores[range(len(ids)), list(ids)].tolist()
    return Beam(0, tuple(ids), tuple(chances), tuple(map(tuple, alphas.tolist())))


def with_trace_detail(
    draft: Draft,
    ids: Sequence[int],
    scores: Tensor,
    spell: Callable[[int], str],
    looks: Sequence[AttentionMap],
    moments: Sequence[TemporalAlpha] = (),
    *,
    full_attention: bool,
) -> Draft:
    """Add what a pass over the draft's `ids` showed. `scores` are its log probabilities."""
    count = len(draft.trace.tokens)
    chances, best = scores[:count].exp().topk(min(RUNNER_UP_COUNT + 1, scores.shape[1]))
    runners_up = tuple(
        tuple((spell(n), round(p, 5)) for n, p in zip(*both, strict=True) if n != own)[
            :RUNNER_UP_COUNT
        ]
        for own, *both in zip(ids, best.tolist(), chances.tolist(), strict=False)
    )
    kept = tuple(replace(look, weights=look.weights[:count]) for look in looks)
    return replace(
        draft,
        detail=pack_detail(
            TraceDetail(kept, tuple(moments), runners_up), full_resolution=full_attention
        ),
    )


def diverse_drafts(
    known: Sequence[str],
    id_of: Callable[[str], int],
    write: Callable[[Mapping[int, float]], Sequence[Draft]],
) -> Iterator[Draft]:
    """Yield captions that differ from those `known`, and from each other.

    The search in `write` pays for each word that was used before. The passes themselves are the
    usual ones, so α and the probabilities are the model's own.
    """
    said = list(known)
    while True:
        used = Counter(map(id_of, re.findall(r"\w{3,}", " ".join(said))))
        drafts = write({n: _REUSE_COST * count for n, count in used.items()})
        if (fresh := next((draft for draft in drafts if draft.text not in said), None)) is None:
            return
        said.append(fresh.text)
        yield fresh
