"""The `dvcapp evaluate` command, which scores predictions against references."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from dvcapp.cli.options import JsonOption, check_choice
from dvcapp.cli.printing import print_json, print_lines, print_table, print_warning
from dvcapp.store.project import is_project
from dvcapp.system.memory import gc_disabled
from dvcapp.workflows.research import evaluation
from dvcapp.workflows.research.evaluation import PROTOCOLS, Evaluation, EvaluationOptions


def evaluate(
    predictions: Annotated[
        Path,
        Argument(
            help="The predicted captions: an annotation file, a folder of such files, or a "
            "project, whose drafts are scored.",
            readable=False,
        ),
    ],
    references: Annotated[
        list[Path],
        Option(
            "--references",
            "-r",
            help="The reference captions: an annotation file, a folder of such files, or a "
            "project. Repeat the option for each set of references.",
            readable=False,
        ),
    ],
    protocol: Annotated[
        str, Option(help=f"The evaluation protocol. Choose among {', '.join(PROTOCOLS)}.")
    ] = "dense",
    tiou: Annotated[
        list[float] | None,
        Option(
            min=0,
            max=1,
            help="The temporal IoU thresholds of the dense protocol. "
            "The default is 0.3 0.5 0.7 0.9.",
        ),
    ] = None,
    max_proposals: Annotated[
        int,
        Option(
            min=1,
            help="In the dense and soda protocols, score only the first this many predictions of "
            "each video.",
        ),
    ] = EvaluationOptions.max_proposals,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="If the predictions are a project, score this model's drafts. Repeat the option "
            "to score several models, and --json then prints a list.",
        ),
    ] = None,
    annotator: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="If the references are a project, use this annotator's events. "
            "The option can be repeated.",
        ),
    ] = None,
    split: Annotated[
        str | None,
        Option(metavar="NAME", help="Score only the videos in this split of the references."),
    ] = None,
    available: Annotated[
        Path | None,
        Option(
            help="Score only the videos that are in this folder, in this annotation file, or in "
            "this .txt file with one id on each line."
        ),
    ] = None,
    only_predicted: Annotated[
        bool, Option("--only-predicted", help="Score only the videos that have predictions.")
    ] = False,
    file_order: Annotated[
        bool,
        Option(
            "--file-order",
            help="In the paragraph protocol, join the predicted sentences in the order of the "
            "file instead of by start time.",
        ),
    ] = False,
    by_category: Annotated[
        bool, Option("--by-category", help="Also print the scores for each category of video.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Score predicted captions against reference captions."""
    check_choice(PROTOCOLS, protocol, "--protocol")
    models: list[str | None] = list(dict.fromkeys(model)) if model else [None]
    if model and not is_project(predictions):
        if len(models) > 1:
            raise BadParameter("only a project holds several models' drafts", param_hint="--model")
        print_warning("--model is ignored, because the predictions are not a project.")
    if annotator and not any(map(is_project, references)):
        print_warning("--annotator is ignored, because the references are not a project.")
    if tiou and protocol != "dense":
        print_warning("--tiou is ignored, because only the dense protocol has thresholds.")
    if file_order and protocol != "paragraph":
        print_warning("--file-order is ignored, because only the paragraph protocol uses it.")
    thresholds = tuple(dict.fromkeys(tiou)) if tiou else EvaluationOptions.thresholds
    options = EvaluationOptions(
        protocol=protocol,
        thresholds=thresholds,
        max_proposals=max_proposals,
        annotators=tuple(annotator or ()),
        split=split,
        available=available,
        only_predicted=only_predicted,
        file_order=file_order,
    )
    with gc_disabled():
        results = [
            evaluation.evaluate(predictions, references, replace(options, model=name))
            for name in models
        ]
    is_comparison = len(results) > 1
    for result in results:
        for warning in result.warnings:
            print_warning(f"{result.options.model}: {warning}" if is_comparison else warning)

    if as_json:
        reports = [_evaluation_to_json(result, by_category=by_category) for result in results]
        print_json(reports if is_comparison else reports[0])
        return
    for position, result in enumerate(results):
        if position > 0:
            print_lines([""])
        if is_comparison:
            print_lines([f"Model {result.options.model}"])
        _print_scores(result, by_category=by_category)


def _print_scores(result: Evaluation, *, by_category: bool) -> None:
    print_lines([f"{result.title}. Scores are multiplied by 100."])
    print_table(result.score_rows())
    if by_category:
        print_lines(["", "Means over the videos of each category, with 95% confidence intervals:"])
        print_table(result.category_rows())


def _evaluation_to_json(result: Evaluation, *, by_category: bool) -> dict[str, object]:
    table = result.score_table
    report: dict[str, object] = {
        "protocol": result.options.protocol,
        "videos": len(table.by_video),
        "scores": table.scores,
        "scorer": result.scorer,
        "missing": table.missing,
        "warnings": result.warnings,
    }
    if result.options.model is not None:
        report["model"] = result.options.model
    if table.by_threshold:
        report["by_tiou"] = table.by_threshold
        report["max_proposals"] = result.options.max_proposals
    if by_category:
        report["by_category"] = {
            category: {metric: asdict(mean) for metric, mean in means.items()}
            for category, means in result.by_category().items()
        }
    return report
