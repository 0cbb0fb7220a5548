"""`dvcapp inspect`."""

import json
from dataclasses import asdict
from typing import Annotated

from typer import Option

from dvcapp.cli.options import AsJson, ProjectPath
from dvcapp.cli.printing import emit, warn
from dvcapp.core.errors import UserError
from dvcapp.core.events import latest_run
from dvcapp.core.records import Draft
from dvcapp.core.time import to_seconds
from dvcapp.store.project import Project


def inspect(
    project: ProjectPath,
    video: Annotated[str, Option(metavar="ID", help="The file name without its extension.")],
    event: Annotated[
        int | None, Option(min=0, metavar="N", help="One draft, counted from 0 in start order.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print the latest run's drafts, with α for each token and PAM layer."""
    with Project(project) as opened:
        run = latest_run(opened.runs.of(opened.video(video).id))
    if run is None:
        raise UserError(project, f'"{video}" has no drafts', "Make some with `dvcapp analyze`.")
    if not run.finished:
        warn(f"{video}: its drafts are incomplete. Draft it again to get them all.")
    drafts = run.drafts if event is None else run.drafts[event : event + 1]
    if not drafts:
        remedy = f"Choose from 0 to {len(run.drafts) - 1}."
        raise UserError(project, f'"{video}" has no draft {event}', remedy)
    if as_json:
        text = json.dumps([_record(draft) for draft in drafts])
    else:
        text = "\n\n".join(map(_table, drafts))
    emit(f"{text}\n".encode())


def _record(draft: Draft) -> dict[str, object]:
    start, end = draft.span.seconds
    trace = draft.trace
    return {
        "start": start,
        "end": end,
        "caption": draft.text,
        "tokens": trace.tokens,
        "layers": [asdict(layer) for layer in trace.layers],
        "probabilities": trace.probabilities,
        "score": draft.score,
        "key_frames": [to_seconds(time_us) for time_us in trace.key_frames_us],
        "cut_off": trace.cut_off,
    }


def _table(draft: Draft) -> str:
    layers = draft.trace.layers
    lines = [f"{draft.span}  {draft.text}", " " * 16 + "".join(f"{x.name:>20}" for x in layers)]
    for n, token in enumerate(draft.trace.tokens):
        lines.append(f"{token:<16}" + "".join(f"{layer.alpha[n]:>20.3f}" for layer in layers))
    return "\n".join(lines)
