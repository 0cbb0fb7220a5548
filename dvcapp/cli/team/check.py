"""`dvcapp check`."""

from dataclasses import replace
from typing import Annotated

from typer import Exit, Option

from dvcapp.cli.options import AsJson, ProjectPath, check_among
from dvcapp.cli.printing import emit_json, emit_lines, emit_table, say
from dvcapp.core.annotation.project_settings import STYLES
from dvcapp.core.errors import UserError
from dvcapp.core.quality.acceptance import rates_of, tabled
from dvcapp.core.quality.validation import Problem, problems_of
from dvcapp.core.text import tallied
from dvcapp.store.database import RESTORE
from dvcapp.store.project import Project
from dvcapp.system.memory import without_collecting


def check(
    project: ProjectPath,
    forbid_overlap: Annotated[
        bool | None,
        Option(
            "--forbid-overlap/--allow-overlap", help="Set the project's rule.", show_default=False
        ),
    ] = None,
    style: Annotated[
        str | None, Option(help=f"Set the project's style: {', '.join(STYLES)}.")
    ] = None,
    strict: Annotated[
        bool, Option("--strict", help="Exit with 1 if there is any problem.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List quality problems and damage, and what became of drafts by person and by model."""
    check_among(STYLES, style, "--style")
    with without_collecting(), Project(project) as opened:
        if damage := opened.database.damage():
            raise UserError(project, f"it is damaged: {'; '.join(damage[:5])}", RESTORE)
        old = opened.terms
        overlap = old.forbid_overlap if forbid_overlap is None else forbid_overlap
        if (terms := replace(old, forbid_overlap=overlap, style=style or old.style)) != old:
            opened.terms = terms
        works = opened.works()
        problems, (people, models) = problems_of(works, terms), rates_of(works)
    if as_json:
        rates = {
            title: {
                name: {k.lower().replace(" ", "_"): v for k, v in r.values.items()}
                for name, r in found.items()
            }
            for title, found in (("annotators", people), ("models", models))
        }
        emit_json({"problems": [_record(problem) for problem in problems], **rates})
    else:
        emit_lines("\t".join(problem.cells) for problem in problems)
        for table in tabled(people, models):
            emit_lines([""])
            emit_table(table)
    say(f"Problems: {tallied(problem.kind for problem in problems)}.")
    if strict and problems:
        raise Exit(1)


def _record(problem: Problem) -> dict[str, object]:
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
