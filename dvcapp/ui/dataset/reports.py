"""Dialogs that only tell: agreement and rates, scores, and the changes since a version."""

from dataclasses import astuple
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from dvcapp.core.quality.acceptance import rates_of, tabled
from dvcapp.core.quality.agreement import agreements, explained
from dvcapp.core.quality.diff import differences
from dvcapp.core.text import tallied
from dvcapp.store.project import Project
from dvcapp.ui.dialogs.form import Form, Values, one_path
from dvcapp.ui.dialogs.report import Part
from dvcapp.workflows.exchange.selection import captions_at
from dvcapp.workflows.research.evaluation import PROTOCOLS, Question, evaluate


def show_agreement(window: QWidget, project: Path) -> None:
    Form(window, "Agreement and rates", None, partial(_agreement, project)).ask()


def _agreement(path: Path, _: Values) -> tuple[list[Part], None]:
    with Project(path) as project:
        works = project.works()
    parts: list[Part] = [
        [(" and ".join(each.names), "", ""), *explained(each)] for each in agreements(works)
    ]
    none = ["No two annotators have worked on the same video."]
    return [*(parts or none), "What became of the drafts:", *tabled(*rates_of(works))], None


def show_scores(window: QWidget, project: Path | None) -> None:
    form = Form(window, "Scores", None, _scores)
    form.paths("predictions", "Predictions", project)
    form.text("model", "Model", hint="In a project, whose drafts; by default the latest")
    form.paths("references", "References", project)
    form.choice("protocol", "Protocol", {name: name for name in PROTOCOLS})
    form.text("split", "Split", hint="All")
    form.paths("available", "Only the videos in", None, "folder")
    form.switch("only_predicted", "Only videos that have predictions")
    form.ask()


def _scores(values: Values) -> tuple[list[Part], None]:
    if not (values["predictions"] and values["references"]):
        return ["Choose predictions and references: files of any format, or projects."], None
    question = Question(
        values["protocol"],
        model=values["model"] or None,
        split=values["split"] or None,
        available=next(iter(values["available"]), None),
        only_predicted=values["only_predicted"],
    )
    result = evaluate(
        one_path(values, "predictions", "The predictions"), values["references"], question
    )
    parts: list[Part] = [
        f"{result.title}. Scores are ×100.",
        *(f"⚠ {w}" for w in result.warnings),
        result.table(),
    ]
    if result.categories:
        parts += ["Means over videos, with 95% intervals:", result.category_table()]
    return parts, None


def show_changes(window: QWidget, project: Path) -> None:
    form = Form(window, "Changes since a version", None, _changes)
    form.paths("old", "Earlier version", None)
    form.paths("new", "Later version", project)
    form.ask()


def _changes(values: Values) -> tuple[list[Part], None]:
    if not values["old"]:
        return ["Choose an earlier export, a folder of them, or a project."], None
    warnings: list[str] = []
    old, new = (
        captions_at(one_path(values, name, "The version"), warnings.append)
        for name in ("old", "new")
    )
    found = differences(old, new)
    table = [("Change", "Video", "Before", "After"), *map(astuple, found)]
    return [
        f"Changes: {tallied(each.kind for each in found)}.",
        *(f"⚠ {w}" for w in warnings),
        table,
    ], None
