"""Read-only report dialogs: annotator agreement, scores, and the changes between two versions."""

from collections.abc import Iterable
from dataclasses import astuple
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from dvcapp.core.quality.acceptance import RATES_EXPLANATION, acceptance_rates, rate_tables
from dvcapp.core.quality.agreement import explain_agreement, pairwise_agreement
from dvcapp.core.quality.diff import diff_datasets
from dvcapp.core.quality.team_agreement import (
    MEMBERS_EXPLANATION,
    explain_team_agreement,
    member_table,
    team_agreement,
)
from dvcapp.core.text import format_counts
from dvcapp.store.project import Project
from dvcapp.ui.dialogs.form import FormValues, PreviewDialog, PreviewResult, single_path
from dvcapp.ui.dialogs.report import ReportBlock
from dvcapp.workflows.exchange.selection import load_captions
from dvcapp.workflows.research.evaluation import PROTOCOLS, EvaluationOptions, evaluate


def show_agreement(window: QWidget, project: Path) -> None:
    """Show the agreement of the team and of each pair in it, and how often drafts were accepted."""
    title = "Annotator agreement and acceptance rates"
    PreviewDialog(window, title, button=None, preview=partial(_agreement_report, project)).ask()


def _agreement_report(path: Path, _values: FormValues) -> PreviewResult:
    with Project(path) as project:
        annotations = project.load_annotations()
    blocks: list[ReportBlock] = []
    pairs = pairwise_agreement(annotations)
    if len({pair.names for pair in pairs}) > 1:
        for team in team_agreement(annotations, pairs):
            blocks.append([("The whole team", "", ""), *explain_team_agreement(team)])
            blocks.append(member_table(team))
        blocks.append(MEMBERS_EXPLANATION)
    for agreement in pairs:
        header = (" and ".join(agreement.names), "", "")
        blocks.append([header, *explain_agreement(agreement)])
    if not blocks:
        blocks.append("No two annotators have worked on the same video.")
    blocks.append("What annotators did with the model's drafts:")
    blocks.extend(rate_tables(*acceptance_rates(annotations)))
    blocks.append(RATES_EXPLANATION)
    return blocks, None


def show_scores(window: QWidget, project: Path | None) -> None:
    """Score predictions against references. Both start out as the open `project`."""
    dialog = PreviewDialog(window, "Scores", button=None, preview=_scores_report)
    dialog.add_paths("predictions", "Predictions", project)
    dialog.add_text(
        "model", "Model", placeholder="Which model's drafts to take from a project (the latest)"
    )
    dialog.add_paths("references", "References", project)
    dialog.add_choice("protocol", "Protocol", {name: name for name in PROTOCOLS})
    dialog.add_text("split", "Split", placeholder="All")
    dialog.add_paths("available", "Only the videos in", None, kind="folder")
    dialog.add_checkbox("only_predicted", "Only videos that have predictions")
    dialog.ask()


def _scores_report(values: FormValues) -> PreviewResult:
    if not values["predictions"] or not values["references"]:
        return ["Choose predictions and references: files of any format, or projects."], None
    options = EvaluationOptions(
        values["protocol"],
        model=values["model"] or None,
        split=values["split"] or None,
        available=values["available"][0] if values["available"] else None,
        only_predicted=values["only_predicted"],
    )
    predictions = single_path(values, "predictions", "The predictions")
    result = evaluate(predictions, values["references"], options)
    blocks: list[ReportBlock] = [
        f"{result.title}. Scores are ×100.",
        *_warning_lines(result.warnings),
        result.score_rows(),
    ]
    if result.categories:
        blocks += ["Means over videos, with 95% intervals:", result.category_rows()]
    return blocks, None


def show_changes(window: QWidget, project: Path) -> None:
    """List the differences between an earlier version of the dataset and a later one."""
    title = "Changes since an earlier version"
    dialog = PreviewDialog(window, title, button=None, preview=_changes_report)
    dialog.add_paths("old", "Earlier version", None)
    dialog.add_paths("new", "Later version", project)
    dialog.ask()


def _changes_report(values: FormValues) -> PreviewResult:
    if not values["old"]:
        return ["Choose an earlier export, a folder of exports, or a project."], None
    warnings: list[str] = []
    old = load_captions(single_path(values, "old", "The earlier version"), warnings.append)
    new = load_captions(single_path(values, "new", "The later version"), warnings.append)
    differences = diff_datasets(old, new)
    counts = format_counts(difference.kind for difference in differences)
    table = [("Change", "Video", "Before", "After"), *map(astuple, differences)]
    return [f"Changes: {counts}.", *_warning_lines(warnings), table], None


def _warning_lines(warnings: Iterable[str]) -> list[str]:
    return [f"⚠ {warning}" for warning in warnings]
