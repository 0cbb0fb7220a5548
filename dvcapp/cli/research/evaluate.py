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
from dvcapp.workflows.research.evaluation_inputs import References


def evaluate(
    predictions: Annotated[
        list[Path],
        Argument(
            help="The predicted captions: an annotation file, a folder of such files, or a "
            "project, whose drafts are scored. Give several to see their scores side by side.",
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
    systems = _systems(predictions, model or [])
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
        loaded = References.read(references, options.annotators)
        results = {
            title: evaluation.evaluate_against(path, loaded, replace(options, model=name))
            for title, (path, name) in systems.items()
        }
    is_comparison = len(results) > 1
    for title, result in results.items():
        for warning in result.warnings:
            print_warning(f"{title}: {warning}" if is_comparison else warning)

    if as_json:
        reports = [
            _evaluation_to_json(results[title], by_category=by_category)
            | {"predictions": str(path)}
            for title, (path, _) in systems.items()
        ]
        print_json(reports if is_comparison else reports[0])
    elif is_comparison:
        _print_side_by_side(results, by_category=by_category)
    else:
        [result] = results.values()
        _print_scores(result, by_category=by_category)


def _systems(paths: list[Path], model_names: list[str]) -> dict[str, tuple[Path, str | None]]:
    """Return what to score, by its title: each file, and each named model of each project."""
    if model_names and not any(map(is_project, paths)):
        if len(set(model_names)) > 1:
            raise BadParameter("only a project holds several models' drafts", param_hint="--model")
        print_warning("--model is ignored, because the predictions are not a project.")
    systems: dict[str, tuple[Path, str | None]] = {}
    for path in paths:
        if model_names and is_project(path):
            for name in model_names:
                systems[name if len(paths) == 1 else f"{path}: {name}"] = path, name
        else:
            systems[str(path)] = path, None
    return systems


def _print_side_by_side(results: dict[str, Evaluation], *, by_category: bool) -> None:
    descriptions = {result.title for result in results.values()}
    if len(descriptions) == 1:
        print_lines([f"{descriptions.pop()}. Scores are multiplied by 100."])
    else:  # they were scored on different numbers of videos
        print_lines(f"{title}: {result.title}." for title, result in results.items())
        print_lines(["Scores are multiplied by 100."])
    columns = [(title, result.score_table.scores) for title, result in results.items()]
    print_table(evaluation.side_by_side_rows(columns))
    if by_category:
        for title, result in results.items():
            print_lines(["", f"{title}, by category, with 95% confidence intervals:"])
            print_table(result.category_rows())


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
