"""`dvcapp settle`."""

from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.maintenance.backups import backed_up
from dvcapp.cli.options import AsJson, ProjectPath
from dvcapp.cli.printing import emit_json, emit_lines, say
from dvcapp.core.errors import UserError
from dvcapp.core.quality.adjudication import RULE, Case, cases_of, open_cases
from dvcapp.core.text import counted
from dvcapp.store.project import Project
from dvcapp.workflows.team import adjudication


def settle(
    project: ProjectPath,
    easy: Annotated[bool, Option("--easy", help=f"Settle all easy cases. {RULE}")] = False,
    take: Annotated[
        list[str] | None,
        Option(metavar="CASE=CHOICE", help="An annotator's name, combined, both or neither."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the open cases among annotators, or settle some as the consensus."""
    with backed_up(project) as opened:
        if easy:
            say(f"{RULE}\nSettled {counted(adjudication.settle_easy(opened), 'easy case')}.")
        if take:
            _take(
                opened, {code: choice for code, _, choice in (each.partition("=") for each in take)}
            )
        waiting = [case for work in opened.works() for case in open_cases(work)]
    if as_json:
        emit_json([_record(case) for case in waiting])
    elif not take:
        emit_lines(line for case in waiting for line in _lines(case))
    say(
        f"Open: {counted(len(waiting), 'case')}, of which "
        f"{sum(case.is_easy for case in waiting):,} easy."
    )


def _take(project: Project, choices: dict[str, str]) -> None:
    found = [
        (work, [(c, choices[c.code]) for c in cases_of(work) if c.code in choices])
        for work in project.works()
    ]
    for code in choices.keys() - {case.code for _, own in found for case, _ in own}:
        raise UserError(project.path, f'it has no case "{code}"', "`dvcapp settle` lists them.")
    for case, choice in (pair for _, own in found for pair in own):
        if choice not in case.choices:
            raise BadParameter(
                f"for {case.code}, choose among {', '.join(case.choices)}", param_hint="--take"
            )
    adjudication.record(project, "Settle", [(work, own) for work, own in found if own])


def _record(case: Case) -> dict[str, object]:
    choices = {
        choice: [{"timestamp": w.span.seconds, "sentence": w.text} for w in case.outcome(choice)]
        for choice in case.choices
    }
    return {
        "case": case.code,
        "video_id": case.video.name,
        "easy": case.is_easy,
        "choices": choices,
    }


def _lines(case: Case) -> list[str]:
    head = f"{case.code}  {case.video.name}  {case.span}" + "  (easy)" * case.is_easy
    return [
        head,
        *(f"    {name}: {text}" for name, texts in case.described().items() for text in texts),
    ]
