"""`dvcapp evaluate`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dvcapp.cli.options import JsonOption, check_choice
from dvcapp.cli.printing import print_json, print_lines, print_table, print_warning
from dvcapp.system.memory import gc_disabled
from dvcapp.workflows.research import evaluation
from dvcapp.workflows.research.evaluation import PROTOCOLS, Evaluation, EvaluationOptions


def evaluate(
    predictions: Annotated[
        Path, Argument(help="A file, a folder, or a project's drafts.", readable=False)
    ],
    references: Annotated[
        list[Path],
        Option(
            "--references",
            "-r",
            help="A file, a folder or a project. Can be repeated.",
            readable=False,
        ),
    ],
    protocol: Annotated[str, Option(help=f"{', '.join(PROTOCOLS)}.")] = "dense",
    tiou: Annotated[
        list[float] | None, Option(min=0, max=1, help="For dense; by default 0.3 0.5 0.7 0.9.")
    ] = None,
    max_proposals: Annotated[
        int, Option(min=1, help="The first of each video that count.")
    ] = EvaluationOptions.max_proposals,
    model: Annotated[str | None, Option(metavar="NAME", help="Whose drafts, in a project.")] = None,
    annotator: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Whose references, in a project. Can be repeated."),
    ] = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="Only this split of the references.")
    ] = None,
    available: Annotated[
        Path | None, Option(help="Only the videos in this folder, annotation file or .txt of ids.")
    ] = None,
    only_predicted: Annotated[
        bool, Option("--only-predicted", help="Only videos that have predictions.")
    ] = False,
    file_order: Annotated[
        bool, Option("--file-order", help="Join a paragraph as written, and not by start time.")
    ] = False,
    by_category: Annotated[
        bool, Option("--by-category", help="Also give each category's scores.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Score predictions against references."""
    check_choice(PROTOCOLS, protocol, "--protocol")
    thresholds = tuple(dict.fromkeys(tiou or EvaluationOptions.thresholds))
    people = tuple(annotator or ())
    question = EvaluationOptions(
        protocol,
        thresholds,
        max_proposals,
        model,
        people,
        split,
        available,
        only_predicted,
        file_order,
    )
    with gc_disabled():
        result = evaluation.evaluate(predictions, references, question)
    for text in [
        *result.warnings,
        *["Only dense has thresholds."] * bool(tiou and protocol != "dense"),
    ]:
        print_warning(text)
    if as_json:
        print_json(_record(result, by_category=by_category))
        return
    print_lines([f"{result.title}. Scores are ×100."])
    print_table(result.score_rows())
    if by_category:
        print_lines(["", "Means over videos, with 95% intervals:"])
        print_table(result.category_rows())


def _record(result: Evaluation, *, by_category: bool) -> dict[str, object]:
    sheet = result.score_table
    record: dict[str, object] = {
        "protocol": result.options.protocol,
        "videos": len(sheet.by_video),
        "scores": sheet.scores,
        "scorer": result.scorer,
        "missing": sheet.missing,
        "warnings": result.warnings,
    }
    if sheet.by_threshold:
        record |= {"by_tiou": sheet.by_threshold, "max_proposals": result.options.max_proposals}
    if by_category:
        found = result.by_category().items()
        record["by_category"] = {
            c: {metric: asdict(e) for metric, e in each.items()} for c, each in found
        }
    return record
