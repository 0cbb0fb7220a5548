"""`dvcapp inspect`."""

import json
from typing import Annotated

import numpy as np
from typer import Option

from dvcapp.cli import options
from dvcapp.cli.printing import print_lines
from dvcapp.cli.research.trials import inference_options, trace_video
from dvcapp.core.traces.trials import TracedDraft
from dvcapp.store.project import Project
from dvcapp.workflows.research.traces import trace_to_dict


def inspect(
    project: options.ProjectOption,
    video: Annotated[str, Option(metavar="ID", help="The file name without its extension.")],
    event: Annotated[
        int | None, Option(min=0, metavar="N", help="One draft, counted from 0 in start order.")
    ] = None,
    text: options.ForcedTextOption = None,
    model: Annotated[
        str | None, Option(metavar="NAME_OR_PATH", help="Run this model on the same spans.")
    ] = None,
    off: options.LayersOffOption = None,
    mute: options.MuteOption = None,
    attention: Annotated[bool, Option("--attention", help="With --json, add attention.")] = False,
    device: options.DeviceOption = None,
    pretrained: options.PretrainedOption = None,
    features: options.FeaturesOption = None,
    weights: options.FeatureWeightsOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Print the latest run's drafts, with α for each token and PAM layer."""
    machine = options.runtime_config(device, pretrained, features, weights)
    with Project(project) as opened:
        names = [model] if model else []
        [results] = trace_video(
            opened, video, event, names, machine, inference_options(off, mute), text
        )
        if as_json:
            records = [
                trace_to_dict(r, opened.runs.load_detail(r.draft.id), attention=attention)
                for r in results
            ]
            print_lines([json.dumps(records, default=np.ndarray.tolist)])
        else:
            print_lines(["\n\n".join(map(_table, results))])


def _table(result: TracedDraft) -> str:
    draft, layers = result.draft, result.draft.trace.layers
    lines = [f"{draft.span}  {draft.text}  ({result.title})"]
    lines.append(" " * 16 + "".join(f"{x.name:>20}" for x in layers) + f"{'probability':>14}")
    for n, token in enumerate(draft.trace.tokens):
        alphas = "".join(f"{layer.alpha[n]:>20.3f}" for layer in layers)
        note = "  (not in its vocabulary)" * (n in draft.trace.unknown)
        lines.append(f"{token:<16}{alphas}{draft.trace.probabilities[n]:>14.3f}{note}")
    return "\n".join(lines)
