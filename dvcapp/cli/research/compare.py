"""`dvcapp compare`."""

from dataclasses import replace
from typing import Annotated

from typer import Exit, Option

from dvcapp.cli import options
from dvcapp.cli.printing import emit_json, emit_lines, say
from dvcapp.cli.research.trials import fulfil, handling_of
from dvcapp.core.errors import UserError
from dvcapp.core.statistics import estimate
from dvcapp.store.project import Project
from dvcapp.workflows.models import Model
from dvcapp.workflows.research.comparison import Row, System, table_of, wishes
from dvcapp.workflows.research.trials import alike_handling, check_alike


def compare(
    project: options.ProjectPath,
    names: Annotated[
        list[str], Option("--model", metavar="NAME_OR_PATH", help="The baseline first. Repeat it.")
    ],
    split: options.Split = None,
    off: options.LayersOff = None,
    mute: options.Muted = None,
    device: options.Device = None,
    pretrained: options.Pretrained = None,
    features: options.FeatureFiles = None,
    weights: options.FeatureWeights = None,
    as_json: options.AsJson = False,
) -> None:
    """Run models on the project's segments, and list them by the difference in score.

    --off and --mute add the last model once more, so changed. Repeat the command to resume.
    """
    machine = options.machine_of(device, pretrained, features, weights)
    models = [Model.named([name], machine) for name in names]
    check_alike(models)
    plain, changed = alike_handling(models), handling_of(off, mute)
    tried = [(model, plain) for model in models]
    tried += [(models[-1], replace(changed, beams=plain.beams))] * bool(str(changed))
    for model in models:
        say(model.card)
    with Project(project) as opened:
        works = opened.works_in(split)
        if not (wanted := [each for pair in tried for _, each in wishes(works, *pair)]):
            raise UserError(
                project, "it has no segments", "Import references, or draft its videos."
            )
        failures = fulfil(opened, wanted)
        table = table_of(opened.works_in(split), [System(m.card, how) for m, how in tried])
    rows = [*table.scored, *(row for row in table.rows if not row.scores)]
    titles = [system.title for system in table.systems]
    if as_json:
        emit_json({"models": titles, "protocol": table.protocol, "segments": [*map(_record, rows)]})
    else:
        emit_lines(map(_line, rows))
    for title, scores in zip(
        titles, zip(*(r.scores for r in table.scored), strict=True), strict=False
    ):
        say(f"{title}: {estimate(scores).text(decimals=1)}")
    say(
        f"{table.verdict} {table.protocol}".strip()
        if table.scored
        else "No segment has a reference to score against."
    )
    if failures:
        raise Exit(1)


def _record(row: Row) -> dict[str, object]:
    start, end = row.segment.span.seconds
    captions = [result.draft.text for result in row.results]
    return {
        "video_id": row.segment.video.name,
        "start": start,
        "end": end,
        "captions": captions,
        "scores": row.scores,
    }


def _line(row: Row) -> str:
    gain = "" if row.difference is None else f"{row.difference:+.1f}"
    captions = (result.draft.text for result in row.results)
    return "\t".join((gain, row.segment.video.name, str(row.segment.span), *captions))
