"""The `dvcapp inspect` command, which prints the traces of a video's drafts."""

import json
from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np
from typer import Option

from dvcapp.cli import options
from dvcapp.cli.printing import print_lines
from dvcapp.cli.research.trials import inference_options, trace_video
from dvcapp.core.models.model_info import are_measured_layers
from dvcapp.core.traces.layers import axis_labels
from dvcapp.core.traces.trials import TracedDraft
from dvcapp.store.project import Project
from dvcapp.workflows.research.traces import trace_to_dict

# The widths of the table's columns, in characters.
_TOKEN_WIDTH = 16
_ALPHA_WIDTH = 20
_NARROW_ALPHA_WIDTH = 7
_PROBABILITY_WIDTH = 14


def inspect(
    project: options.ProjectOption,
    video: Annotated[
        str,
        Option(metavar="ID", help="The video's id, which is its file name without the extension."),
    ],
    event: Annotated[
        int | None,
        Option(
            min=0, metavar="N", help="Print only this draft, counted from 0 in order of start time."
        ),
    ] = None,
    text: options.ForcedTextOption = None,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME_OR_PATH",
            help="Run this model on the same segments, and print its captions instead.",
        ),
    ] = None,
    off: options.LayersOffOption = None,
    mute: options.MuteOption = None,
    knock_out: options.KnockOutOption = None,
    fix_alpha: options.FixAlphaOption = None,
    mask: options.MaskOption = None,
    shuffle: options.ShuffleOption = None,
    drops: Annotated[
        bool,
        Option(
            "--drops",
            help="Run the model again without the picture and without the sound, and print how "
            "far each token's log probability falls.",
        ),
    ] = False,
    attention: Annotated[
        bool, Option("--attention", help="With --json, include the attention weights.")
    ] = False,
    server: options.ServerOption = None,
    device: options.DeviceOption = None,
    pretrained: options.PretrainedOption = None,
    features: options.FeaturesOption = None,
    weights: options.FeatureWeightsOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Print a video's latest drafts, with each token's probability and α values.

    Each layer with a post-attention modulator (PAM) has one α for each token. It is the cosine
    similarity between the layer's cross-attention query and its output. In an hf: model without
    PAM, α is measured between the input and the output of each attention layer.

    α is taken before the token is chosen. To learn whether the model saw a word, add --drops.
    """
    model_names = [model] if model else []
    server_config = options.server_config(server, model_names)
    with Project(project) as opened:
        [results] = trace_video(
            opened,
            video,
            event_index=event,
            model_names=model_names,
            runtime=options.runtime_config(device, pretrained, features, weights, server_config),
            ablation=inference_options(off, mute, knock_out, fix_alpha, mask, shuffle),
            forced_text=text,
            drops=drops,
        )
        if as_json:
            traces = [
                trace_to_dict(result, opened.runs.load_detail(result.draft.id), attention=attention)
                for result in results
            ]
            print_lines([json.dumps(traces, default=np.ndarray.tolist)])
        else:
            tables = []
            for result in results:
                measured = opened.runs.load_detail(result.draft.id).drops if drops else {}
                tables.append(_format_trace(result, measured))
            print_lines(["\n\n".join(tables)])


def _format_trace(result: TracedDraft, drops: Mapping[str, Sequence[float]]) -> str:
    """Return a draft's caption, followed by a table with one row for each token."""
    draft = result.draft
    trace = draft.trace
    heading = f"{draft.span}  {draft.text}  ({result.title})"
    if not result.model_info.supports_tracing:
        return f"{heading}\nThis model has no α."
    if not trace.tokens:
        return f"{heading}\nThis draft has no trace. Name a model with --model to get one."
    names = [layer.name for layer in trace.layers]
    width = _ALPHA_WIDTH
    if are_measured_layers(names):  # there are dozens, so each is headed by its number alone
        names, width = axis_labels(names), _NARROW_ALPHA_WIDTH
    header = " " * _TOKEN_WIDTH
    header += "".join(name.rjust(width) for name in names)
    header += "probability".rjust(_PROBABILITY_WIDTH)
    header += "".join(f"{modality} drop".rjust(_PROBABILITY_WIDTH) for modality in drops)
    lines = [heading, header]
    for index, token in enumerate(trace.tokens):
        line = token.ljust(_TOKEN_WIDTH)
        line += "".join(f"{layer.alpha[index]:>{width}.3f}" for layer in trace.layers)
        line += f"{trace.probabilities[index]:>{_PROBABILITY_WIDTH}.3f}"
        line += "".join(f"{values[index]:>+{_PROBABILITY_WIDTH}.3f}" for values in drops.values())
        if index in trace.unknown:
            line += "  (not in the model's vocabulary)"
        lines.append(line)
    return "\n".join(lines)
