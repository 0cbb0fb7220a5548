"""The `dvcapp check` command, which validates a project and reports acceptance rates."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

from typer import Exit, Option

from dvcapp.cli.options import JsonOption, ProjectOption, check_choice
from dvcapp.cli.printing import print_json, print_lines, print_status, print_table
from dvcapp.core.annotation.project_settings import CAPTION_STYLES, ProjectSettings
from dvcapp.core.errors import UserError
from dvcapp.core.quality.acceptance import (
    RATES_EXPLANATION,
    AcceptanceRates,
    acceptance_rates,
    rate_tables,
)
from dvcapp.core.quality.validation import ValidationIssue, validate_dataset
from dvcapp.core.text import format_counts
from dvcapp.store.database import RESTORE_REMEDY
from dvcapp.store.project import Project
from dvcapp.system.memory import gc_disabled
from dvcapp.workflows import editing
from dvcapp.workflows.spelling import Speller

_MAX_INTEGRITY_ERRORS_SHOWN = 5


def check(
    project: ProjectOption,
    forbid_overlap: Annotated[
        bool | None,
        Option(
            "--forbid-overlap/--allow-overlap",
            help="Choose whether overlapping events count as a problem. "
            "The choice is saved in the project.",
            show_default=False,
        ),
    ] = None,
    style: Annotated[
        str | None,
        Option(
            help="Require this caption style: sentence (a capital first and a full stop last), "
            "plain (lower case, with no full stop) or any. The choice is saved in the project."
        ),
    ] = None,
    spelling: Annotated[
        bool, Option("--spelling", help="Also list misspelled words, in the project's language.")
    ] = False,
    strict: Annotated[
        bool, Option("--strict", help="Exit with status 1 if any problem is found.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Check a project for file damage and for problems in its annotations.

    The command also shows how often drafts were accepted, edited or rejected, for each annotator
    and for each model.
    """
    check_choice(CAPTION_STYLES, style, "--style")
    with gc_disabled(), Project(project) as opened:
        integrity_errors = opened.database.check_integrity()
        if integrity_errors:
            details = "; ".join(integrity_errors[:_MAX_INTEGRITY_ERRORS_SHOWN])
            raise UserError(project, f"it is damaged: {details}", RESTORE_REMEDY)
        settings = _save_rules(opened, forbid_overlap=forbid_overlap, style=style)
        annotations = opened.load_annotations()
        issues = validate_dataset(annotations, settings)
        if spelling:
            for video in annotations:
                issues += Speller().find_issues(video, settings)
        by_annotator, by_model = acceptance_rates(annotations)

    if as_json:
        report = {
            "problems": [_issue_to_json(issue) for issue in issues],
            "annotators": _rates_to_json(by_annotator),
            "models": _rates_to_json(by_model),
        }
        print_json(report)
    else:
        print_lines("\t".join(issue.table_row) for issue in issues)
        for table in rate_tables(by_annotator, by_model):
            print_lines([""])
            print_table(table)
        if by_model:
            print_status(RATES_EXPLANATION)
    print_status(f"Problems: {format_counts(issue.kind for issue in issues)}.")
    if strict and issues:
        raise Exit(1)


def _save_rules(
    project: Project, *, forbid_overlap: bool | None, style: str | None
) -> ProjectSettings:
    """Save the validation rules that were given, and return the project's settings."""
    saved = project.settings
    settings = saved
    if forbid_overlap is not None:
        settings = replace(settings, forbid_overlap=forbid_overlap)
    if style is not None:
        settings = replace(settings, style=style)
    if settings != saved:
        editing.save_settings(project, settings)
    return settings


def _issue_to_json(issue: ValidationIssue) -> dict[str, object]:
    event = issue.event
    start, end = event.span.seconds if event else (None, None)
    return {
        "kind": issue.kind,
        "video_id": issue.video.name,
        "annotator": issue.annotator,
        "start": start,
        "end": end,
        "caption": event.text if event else None,
        "detail": issue.detail,
    } | ({"track": event.track} if event and event.track else {})


def _rates_to_json(rates_by_name: Mapping[str, AcceptanceRates]) -> dict[str, object]:
    return {
        name: {column.lower().replace(" ", "_"): value for column, value in rates.values.items()}
        for name, rates in rates_by_name.items()
    }
