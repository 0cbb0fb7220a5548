"""Dialogs that only tell: agreement and rates, scores, and the changes since a version."""

from dataclasses import astuple
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from dvcapp.core.quality.acceptance import acceptance_rates, rate_tables
from dvcapp.core.quality.agreement import explain_agreement, pairwise_agreement
from dvcapp.core.quality.diff import diff_datasets
from dvcapp.core.text import format_counts
from dvcapp.store.project import Project
from dvcapp.ui.dialogs.form import FormValues, PreviewDialog, single_path
from dvcapp.ui.dialogs.report import ReportBlock
from dvcapp.workflows.exchange.selection import load_captions
from dvcapp.workflows.research.evaluation import PROTOCOLS, EvaluationOptions, evaluate


def show_agreement(window: QWidget, project: Path) -> None:
    PreviewDialog(window, "Agreement and rates", None, partial(_agreement, project)).ask()


def _agreement(path: Path, _: FormValues) -> tuple[list[ReportBlock], None]:
    with Project(path) as project:
        works = project.load_annotations()
    parts: list[ReportBlock] = [
        [(" and ".join(each.names), "", ""), *explain_agreement(each)]
        for each in pairwise_agreement(works)
    ]
    none = ["No two annotators have worked on the same video."]
    return [
        *(parts or none),
        "What became of the drafts:",
        *rate_tables(*acceptance_rates(works)),
    ], None


def show_scores(window: QWidget, project: Path | None) -> None:
    form = PreviewDialog(window, "Scores", None, _scores)
    form.add_paths("predictions", "Predictions", project)
    form.add_text("model", "Model", placeholder="In a project, whose drafts; by default the latest")
    form.add_paths("references", "References", project)
    form.add_choice("protocol", "Protocol", {name: name for name in PROTOCOLS})
    form.add_text("split", "Split", placeholder="All")
    form.add_paths("available", "Only the videos in", None, "folder")
    form.add_checkbox("only_predicted", "Only videos that have predictions")
    form.ask()


def _scores(values: FormValues) -> tuple[list[ReportBlock], None]:
    if not (values["predictions"] and values["references"]):
        return ["Choose predictions and references: files of any format, or projects."], None
    question = EvaluationOptions(
        values["protocol"],
        model=values["model"] or None,
        split=values["split"] or None,
        available=next(iter(values["available"]), None),
        only_predicted=values["only_predicted"],
    )
    result = evaluate(
        single_path(values, "predictions", "The predictions"), values["references"], question
    )
    parts: list[ReportBlock] = [
        f"{result.title}. Scores are ×100.",
        *(f"⚠ {w}" for w in result.warnings),
        result.score_rows(),
    ]
    if result.categories:
        parts += ["Means over videos, with 95% intervals:", result.category_rows()]
    return parts, None


def show_changes(window: QWidget, project: Path) -> None:
    form = PreviewDialog(window, "Changes since a version", None, _changes)
    form.add_paths("old", "Earlier version", None)
    form.add_paths("new", "Later version", project)
    form.ask()


def _changes(values: FormValues) -> tuple[list[ReportBlock], None]:
    if not values["old"]:
        return ["Choose an earlier export, a folder of them, or a project."], None
    warnings: list[str] = []
    old, new = (
        load_captions(single_path(values, name, "The version"), warnings.append)
        for name in ("old", "new")
    )
    found = diff_datasets(old, new)
    table = [("Change", "Video", "Before", "After"), *map(astuple, found)]
    return [
        f"Changes: {format_counts(each.kind for each in found)}.",
        *(f"⚠ {w}" for w in warnings),
        table,
    ], None
