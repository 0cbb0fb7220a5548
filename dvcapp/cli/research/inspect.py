"""`dvcapp inspect`."""

import json
from typing import Annotated

import numpy as np
from typer import Option

from dvcapp.cli import options
from dvcapp.cli.printing import emit_lines
from dvcapp.cli.research.trials import handling_of, traced
from dvcapp.core.traces.trials import Result
from dvcapp.store.project import Project
from dvcapp.workflows.research.traces import record_of


def inspect(
    project: options.ProjectPath,
    video: Annotated[str, Option(metavar="ID", help="The file name without its extension.")],
    event: Annotated[
        int | None, Option(min=0, metavar="N", help="One draft, counted from 0 in start order.")
    ] = None,
    text: options.Sentence = None,
    model: Annotated[
        str | None, Option(metavar="NAME_OR_PATH", help="Run this model on the same spans.")
    ] = None,
    off: options.LayersOff = None,
    mute: options.Muted = None,
    attention: Annotated[bool, Option("--attention", help="With --json, add attention.")] = False,
    device: options.Device = None,
    pretrained: options.Pretrained = None,
    features: options.FeatureFiles = None,
    weights: options.FeatureWeights = None,
    as_json: options.AsJson = False,
) -> None:
    """Print the latest run's drafts, with α for each token and PAM layer."""
    machine = options.machine_of(device, pretrained, features, weights)
    with Project(project) as opened:
        names = [model] if model else []
        [results] = traced(opened, video, event, names, machine, handling_of(off, mute), text)
        if as_json:
            records = [
                record_of(r, opened.runs.detail(r.draft.id), attention=attention) for r in results
            ]
            emit_lines([json.dumps(records, default=np.ndarray.tolist)])
        else:
            emit_lines(["\n\n".join(map(_table, results))])


def _table(result: Result) -> str:
    draft, layers = result.draft, result.draft.trace.layers
    lines = [f"{draft.span}  {draft.text}  ({result.title})"]
    lines.append(" " * 16 + "".join(f"{x.name:>20}" for x in layers) + f"{'probability':>14}")
    for n, token in enumerate(draft.trace.tokens):
        alphas = "".join(f"{layer.alpha[n]:>20.3f}" for layer in layers)
        note = "  (not in its vocabulary)" * (n in draft.trace.unknown)
        lines.append(f"{token:<16}{alphas}{draft.trace.probabilities[n]:>14.3f}{note}")
    return "\n".join(lines)
