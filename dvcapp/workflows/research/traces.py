"""Convert a trace to plain data, for `dvcapp inspect --json` and for `dvcapp.api`."""

from typing import Any

import numpy as np

from dvcapp.core.models.model_info import MEASURED_LABEL, are_measured_layers
from dvcapp.core.time import SECOND_US, to_seconds
from dvcapp.core.traces.attention import TraceDetail
from dvcapp.core.traces.trials import TracedDraft


def trace_to_dict(result: TracedDraft, detail: TraceDetail, *, attention: bool) -> dict[str, Any]:
    """Return a draft and its trace as built-in types and NumPy arrays, with times in seconds.

    With `attention`, the attention weights are included. The keys are a public interface.
    """
    draft = result.draft
    trace = draft.trace
    options = result.options
    start, end = draft.span.seconds
    layers = {
        each.name: {"name": each.name, "alpha": np.array(each.alpha)} for each in trace.layers
    }
    for vectors in detail.vectors:
        layers[vectors.layer] |= {"x": vectors.x, "y": vectors.y, "z": vectors.z}
    record = {
        "start": start,
        "end": end,
        "caption": draft.text,
        "model": result.run.model,
        "prompt": result.run.provenance.get("prompt"),
        "forced": result.forced_text is not None,
        "off": list(options.off),
        "mute": list(options.mute),
        "knock_out": [[layer, head] for layer, head in options.knock_out],
        "fix_alpha": dict(options.fix_alpha),
        "mask": [list(span.exact_seconds) for span in options.mask],
        "shuffle": options.shuffle,
        "tokens": list(trace.tokens),
        "layers": list(layers.values()),
        "probabilities": np.array(trace.probabilities),
        "drops": {modality: np.array(values) for modality, values in detail.drops.items()},
        "runners_up": [list(alternatives) for alternatives in detail.runners_up],
        "unknown": list(trace.unknown),
        "score": draft.score,
        "key_frames": [to_seconds(time_us) for time_us in trace.key_frames_us],
        "cut_off": trace.cut_off,
        "moments": [
            {"name": series.layer, "times": series.spans_us / SECOND_US, "alpha": series.alpha}
            for series in detail.temporal_alpha
        ],
        "coarsened": detail.compression_note,
    }
    if are_measured_layers([layer.name for layer in trace.layers]):
        record["alpha"] = MEASURED_LABEL
    if attention:
        record["attention"] = [
            {
                "name": attention_map.layer,
                "source": attention_map.source,
                "times": attention_map.spans_us / SECOND_US,
                "weights": attention_map.weights,
            }
            for attention_map in detail.attention_maps
        ]
    return record
