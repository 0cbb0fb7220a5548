"""The `dvcapp compare` command, which scores several models on the same segments."""

from dataclasses import replace
from typing import Annotated

from typer import Exit, Option

from dvcapp.cli import options
from dvcapp.cli.printing import format_table, print_json, print_lines, print_status, print_warning
from dvcapp.cli.research.trials import inference_options, run_trials
from dvcapp.core.errors import UserError
from dvcapp.core.models.server import DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT_S
from dvcapp.core.statistics import mean_with_interval
from dvcapp.scoring import java
from dvcapp.scoring.score_table import ScoreTable
from dvcapp.store.project import Project
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.research.comparison import (
    ComparisonRow,
    ComparisonTable,
    ModelVariant,
    build_comparison,
    comparison_requests,
    score_all_metrics,
)
from dvcapp.workflows.research.evaluation import side_by_side_rows
from dvcapp.workflows.research.trials import (
    check_comparable,
    common_inference_options,
    resolve_inference_options,
)


def compare(
    project: options.ProjectOption,
    names: Annotated[
        list[str],
        Option(
            "--model",
            metavar="NAME_OR_PATH",
            help="A model to compare. Repeat the option for each model, baseline first.",
        ),
    ],
    split: options.SplitOption = None,
    off: options.LayersOffOption = None,
    mute: options.MuteOption = None,
    knock_out: options.KnockOutOption = None,
    fix_alpha: options.FixAlphaOption = None,
    mask: options.MaskOption = None,
    shuffle: options.ShuffleOption = None,
    server: options.ServerOption = None,
    concurrency: options.ConcurrencyOption = DEFAULT_CONCURRENCY,
    timeout: options.TimeoutOption = DEFAULT_TIMEOUT_S,
    device: options.DeviceOption = None,
    pretrained: options.PretrainedOption = None,
    features: options.FeaturesOption = None,
    weights: options.FeatureWeightsOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Caption the project's segments with several models, and compare their scores.

    Segments are listed by how much the second model gains over the first. With an intervention,
    such as --off, a changed copy of the last model is added. To resume after a stop, run the
    command again.
    """
    server_config = options.server_config(server, names, concurrency, timeout)
    runtime = options.runtime_config(device, pretrained, features, weights, server_config)
    models = [ModelSelection.from_names([name], runtime) for name in names]
    check_comparable(models)
    common_options = common_inference_options(models)
    contenders = [(model, common_options) for model in models]
    ablation = inference_options(off, mute, knock_out, fix_alpha, mask, shuffle)
    if ablation.has_intervention:
        ablation = resolve_inference_options(models[-1].info, ablation)
        contenders.append((models[-1], replace(ablation, beams=common_options.beams)))
    for model in models:
        print_status(model.info)

    with Project(project) as opened:
        videos = opened.load_split_annotations(split)
        requests = [
            request
            for model, model_options in contenders
            for _, request in comparison_requests(videos, model, model_options)
        ]
        if not requests:
            remedy = "Import reference captions, or draft its videos with `dvcapp analyze`."
            raise UserError(project, "it has no segments", remedy)
        failure_count = run_trials(opened, requests)
        variants = [ModelVariant(model.info, model_options) for model, model_options in contenders]
        # The annotations are loaded again because the trials have added runs to them.
        table = build_comparison(opened.load_split_annotations(split), variants)

    metrics = score_all_metrics(table)
    _print_rows(table, metrics, as_json=as_json)
    _print_summary(table, metrics)
    if failure_count:
        raise Exit(1)


def _print_rows(table: ComparisonTable, metrics: list[ScoreTable], *, as_json: bool) -> None:
    unscored_rows = [row for row in table.rows if not row.scores]
    rows = [*table.scored_rows, *unscored_rows]
    if as_json:
        report = {
            "models": [variant.title for variant in table.variants],
            "protocol": table.protocol_text,
            "metrics": [each.scores for each in metrics],
            "segments": [_row_to_json(row) for row in rows],
        }
        print_json(report)
    else:
        print_lines(_format_row(row) for row in rows)


def _print_summary(table: ComparisonTable, metrics: list[ScoreTable]) -> None:
    if not table.scored_rows:
        print_status("No segment has a reference caption to score against.")
        return
    columns = [
        (variant.title, each.scores) for variant, each in zip(table.variants, metrics, strict=True)
    ]
    print_status("\n".join(format_table(side_by_side_rows(columns))))
    if metrics[0].missing:
        print_warning(f"Java is missing, so METEOR was not computed. {java.INSTALL_HINT}")
    for index, variant in enumerate(table.variants):
        mean = mean_with_interval([row.scores[index] for row in table.scored_rows])
        print_status(f"{variant.title}: {mean.format(decimals=1)}")
    print_status(f"{table.summary_text} {table.protocol_text}".strip())


def _row_to_json(row: ComparisonRow) -> dict[str, object]:
    start, end = row.segment.span.seconds
    return {
        "video_id": row.segment.video.name,
        "start": start,
        "end": end,
        "captions": [result.draft.text for result in row.results],
        "scores": row.scores,
    }


def _format_row(row: ComparisonRow) -> str:
    difference = "" if row.difference is None else f"{row.difference:+.1f}"
    captions = [result.draft.text for result in row.results]
    return "\t".join([difference, row.segment.video.name, str(row.segment.span), *captions])
