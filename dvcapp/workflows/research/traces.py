"""A trace as plain data, for `dvcapp inspect` and for notebooks."""

from typing import Any

import numpy as np

from dvcapp.core.time import SECOND_US, to_seconds
from dvcapp.core.traces.attention import TraceDetail
from dvcapp.core.traces.trials import TracedDraft


def trace_to_dict(result: TracedDraft, detail: TraceDetail, *, attention: bool) -> dict[str, Any]:
    draft, trace = result.draft, result.draft.trace
    start, end = draft.span.seconds
    record = {
        "start": start,
        "end": end,
        "caption": draft.text,
        "model": result.run.model,
        "forced": result.forced_text is not None,
        "off": list(result.options.off),
        "mute": list(result.options.mute),
        "tokens": list(trace.tokens),
        "layers": [{"name": layer.name, "alpha": np.array(layer.alpha)} for layer in trace.layers],
        "probabilities": np.array(trace.probabilities),
        "runners_up": [list(each) for each in detail.runners_up],
        "unknown": list(trace.unknown),
        "score": draft.score,
        "key_frames": [to_seconds(time_us) for time_us in trace.key_frames_us],
        "cut_off": trace.cut_off,
        "moments": [
            {"name": each.layer, "times": each.spans_us / SECOND_US, "alpha": each.alpha}
            for each in detail.temporal_alpha
        ],
        "coarsened": detail.compression_note,
    }
    if attention:
        record["attention"] = [
            {
                "name": k.layer,
                "source": k.source,
                "times": k.spans_us / SECOND_US,
                "weights": k.weights,
            }
            for k in detail.attention_maps
        ]
    return record
