"""The steps of a trial that are the same for every captioner, and follow its own `trace`.

A token's *drop* is its log probability, minus its log probability in a teacher-forced pass over the
same caption with the picture or the sound muted.
"""

import math
import sys
from collections.abc import Callable
from dataclasses import replace

from dvcapp.core.annotation.records import Draft, Trace
from dvcapp.core.traces.attention import pack_detail, unpack_detail
from dvcapp.core.traces.trials import Trial
from dvcapp.engine.captioners.frame_changes import idle_change_notice, unshuffle_detail

_DECIMALS = 5


def complete_draft(
    draft: Draft, trial: Trial, trace_again: Callable[[Trial], Trace], warn: Callable[[str], None]
) -> Draft:
    """Add the drops that a trial asks for, and put shuffled attention back in the video's order.

    `trace_again` runs a trial of one span on the same model and video.
    """
    options = trial.options
    has_work = trial.drops or options.mask or options.shuffle is not None
    if draft.detail is None or not has_work:
        return draft
    detail = unpack_detail(draft.detail)
    if notice := idle_change_notice(draft, detail, options):
        warn(notice)
    if options.shuffle is not None:
        detail = unshuffle_detail(detail, options.shuffle)
    if trial.drops:
        detail = replace(detail, drops=_measure_drops(draft, trial, trace_again, warn))
    return replace(draft, detail=pack_detail(detail, full_resolution=True))


def _measure_drops(
    draft: Draft, trial: Trial, trace_again: Callable[[Trial], Trace], warn: Callable[[str], None]
) -> dict[str, tuple[float, ...]]:
    forced = replace(trial, spans=(draft.span,), context=trial.all_spans, drops=(), vectors=False)
    whole = draft.trace
    if trial.text is None:
        # A model may have thought before it wrote, which a forced pass leaves out. So that the
        # muted input is the only difference, both passes are forced.
        forced = replace(forced, text=draft.text, tokens=draft.trace.tokens)
        whole = trace_again(forced)
        if whole.tokens != draft.trace.tokens:
            warn(
                f"{draft.span}: the caption splits into other tokens if forced, so it has no drops."
            )
            return {}

    drops = {}
    for modality in trial.drops:
        options = replace(trial.options, mute=(*trial.options.mute, modality))
        muted = trace_again(replace(forced, options=options))
        pairs = zip(whole.probabilities, muted.probabilities, strict=True)
        drops[modality] = tuple(round(_log(old) - _log(new), _DECIMALS) for old, new in pairs)
    return drops


def _log(probability: float) -> float:
    return math.log(max(probability, sys.float_info.min))
