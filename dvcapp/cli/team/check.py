"""`dvcapp check`."""

from dataclasses import replace
from typing import Annotated

from typer import Exit, Option

from dvcapp.cli.options import JsonOption, ProjectOption, check_choice
from dvcapp.cli.printing import print_json, print_lines, print_status, print_table
from dvcapp.core.annotation.project_settings import CAPTION_STYLES
from dvcapp.core.errors import UserError
from dvcapp.core.quality.acceptance import acceptance_rates, rate_tables
from dvcapp.core.quality.validation import ValidationIssue, validate_dataset
from dvcapp.core.text import format_counts
from dvcapp.store.database import RESTORE_REMEDY
from dvcapp.store.project import Project
from dvcapp.system.memory import gc_disabled


def check(
    project: ProjectOption,
    forbid_overlap: Annotated[
        bool | None,
        Option(
            "--forbid-overlap/--allow-overlap", help="Set the project's rule.", show_default=False
        ),
    ] = None,
    style: Annotated[
        str | None, Option(help=f"Set the project's style: {', '.join(CAPTION_STYLES)}.")
    ] = None,
    strict: Annotated[
        bool, Option("--strict", help="Exit with 1 if there is any problem.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """List quality problems and damage, and what became of drafts by person and by model."""
    check_choice(CAPTION_STYLES, style, "--style")
    with gc_disabled(), Project(project) as opened:
        if damage := opened.database.check_integrity():
            raise UserError(project, f"it is damaged: {'; '.join(damage[:5])}", RESTORE_REMEDY)
        old = opened.settings
        overlap = old.forbid_overlap if forbid_overlap is None else forbid_overlap
        if (terms := replace(old, forbid_overlap=overlap, style=style or old.style)) != old:
            opened.settings = terms
        works = opened.load_annotations()
        problems, (people, models) = validate_dataset(works, terms), acceptance_rates(works)
    if as_json:
        rates = {
            title: {
                name: {k.lower().replace(" ", "_"): v for k, v in r.values.items()}
                for name, r in found.items()
            }
            for title, found in (("annotators", people), ("models", models))
        }
        print_json({"problems": [_record(problem) for problem in problems], **rates})
    else:
        print_lines("\t".join(problem.table_row) for problem in problems)
        for table in rate_tables(people, models):
            print_lines([""])
            print_table(table)
    print_status(f"Problems: {format_counts(problem.kind for problem in problems)}.")
    if strict and problems:
        raise Exit(1)


def _record(problem: ValidationIssue) -> dict[str, object]:
    event = problem.event
    start, end = event.span.seconds if event else (None, None)
    return {
        "kind": problem.kind,
        "video_id": problem.video.name,
        "annotator": problem.annotator,
        "start": start,
        "end": end,
        "caption": event.text if event else None,
        "detail": problem.detail,
    }
