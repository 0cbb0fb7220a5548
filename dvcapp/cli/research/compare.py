"""`dvcapp compare`."""

from dataclasses import replace
from typing import Annotated

from typer import Exit, Option

from dvcapp.cli import options
from dvcapp.cli.printing import print_json, print_lines, print_status
from dvcapp.cli.research.trials import inference_options, run_trials
from dvcapp.core.errors import UserError
from dvcapp.core.statistics import mean_with_interval
from dvcapp.store.project import Project
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.research.comparison import (
    ComparisonRow,
    ModelVariant,
    build_comparison,
    comparison_requests,
)
from dvcapp.workflows.research.trials import check_comparable, common_inference_options


def compare(
    project: options.ProjectOption,
    names: Annotated[
        list[str], Option("--model", metavar="NAME_OR_PATH", help="The baseline first. Repeat it.")
    ],
    split: options.SplitOption = None,
    off: options.LayersOffOption = None,
    mute: options.MuteOption = None,
    device: options.DeviceOption = None,
    pretrained: options.PretrainedOption = None,
    features: options.FeaturesOption = None,
    weights: options.FeatureWeightsOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Run models on the project's segments, and list them by the difference in score.

    --off and --mute add the last model once more, so changed. Repeat the command to resume.
    """
    machine = options.runtime_config(device, pretrained, features, weights)
    models = [ModelSelection.from_names([name], machine) for name in names]
    check_comparable(models)
    plain, changed = common_inference_options(models), inference_options(off, mute)
    tried = [(model, plain) for model in models]
    tried += [(models[-1], replace(changed, beams=plain.beams))] * bool(str(changed))
    for model in models:
        print_status(model.info)
    with Project(project) as opened:
        works = opened.load_split_annotations(split)
        if not (
            wanted := [each for pair in tried for _, each in comparison_requests(works, *pair)]
        ):
            raise UserError(
                project, "it has no segments", "Import references, or draft its videos."
            )
        failures = run_trials(opened, wanted)
        table = build_comparison(
            opened.load_split_annotations(split), [ModelVariant(m.info, how) for m, how in tried]
        )
    rows = [*table.scored_rows, *(row for row in table.rows if not row.scores)]
    titles = [system.title for system in table.variants]
    if as_json:
        print_json(
            {"models": titles, "protocol": table.protocol_text, "segments": [*map(_record, rows)]}
        )
    else:
        print_lines(map(_line, rows))
    for title, scores in zip(
        titles, zip(*(r.scores for r in table.scored_rows), strict=True), strict=False
    ):
        print_status(f"{title}: {mean_with_interval(scores).format(decimals=1)}")
    print_status(
        f"{table.summary_text} {table.protocol_text}".strip()
        if table.scored_rows
        else "No segment has a reference to score against."
    )
    if failures:
        raise Exit(1)


def _record(row: ComparisonRow) -> dict[str, object]:
    start, end = row.segment.span.seconds
    captions = [result.draft.text for result in row.results]
    return {
        "video_id": row.segment.video.name,
        "start": start,
        "end": end,
        "captions": captions,
        "scores": row.scores,
    }


def _line(row: ComparisonRow) -> str:
    gain = "" if row.difference is None else f"{row.difference:+.1f}"
    captions = (result.draft.text for result in row.results)
    return "\t".join((gain, row.segment.video.name, str(row.segment.span), *captions))
