"""`dvcapp settle`."""

from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.maintenance.backups import open_with_backup
from dvcapp.cli.options import JsonOption, ProjectOption
from dvcapp.cli.printing import print_json, print_lines, print_status
from dvcapp.core.errors import UserError
from dvcapp.core.quality.adjudication import (
    EASY_CASE_RULE,
    AdjudicationItem,
    find_cases,
    open_cases,
)
from dvcapp.core.text import pluralize
from dvcapp.store.project import Project
from dvcapp.workflows.team import adjudication


def settle(
    project: ProjectOption,
    easy: Annotated[
        bool, Option("--easy", help=f"Settle all easy cases. {EASY_CASE_RULE}")
    ] = False,
    take: Annotated[
        list[str] | None,
        Option(metavar="CASE=CHOICE", help="An annotator's name, combined, both or neither."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the open cases among annotators, or settle some as the consensus."""
    with open_with_backup(project) as opened:
        if easy:
            print_status(
                f"{EASY_CASE_RULE}\nSettled {pluralize(adjudication.adjudicate_easy_items(opened), 'easy case')}."
            )
        if take:
            _take(
                opened, {code: choice for code, _, choice in (each.partition("=") for each in take)}
            )
        waiting = [case for work in opened.load_annotations() for case in open_cases(work)]
    if as_json:
        print_json([_record(case) for case in waiting])
    elif not take:
        print_lines(line for case in waiting for line in _lines(case))
    print_status(
        f"Open: {pluralize(len(waiting), 'case')}, of which "
        f"{sum(case.is_easy for case in waiting):,} easy."
    )


def _take(project: Project, choices: dict[str, str]) -> None:
    found = [
        (work, [(c, choices[c.short_id]) for c in find_cases(work) if c.short_id in choices])
        for work in project.load_annotations()
    ]
    for code in choices.keys() - {case.short_id for _, own in found for case, _ in own}:
        raise UserError(project.path, f'it has no case "{code}"', "`dvcapp settle` lists them.")
    for case, choice in (pair for _, own in found for pair in own):
        if choice not in case.choices:
            raise BadParameter(
                f"for {case.short_id}, choose among {', '.join(case.choices)}", param_hint="--take"
            )
    adjudication.record_adjudications(
        project, "Settle", [(work, own) for work, own in found if own]
    )


def _record(case: AdjudicationItem) -> dict[str, object]:
    choices = {
        choice: [{"timestamp": w.span.seconds, "sentence": w.text} for w in case.outcome(choice)]
        for choice in case.choices
    }
    return {
        "case": case.short_id,
        "video_id": case.video.name,
        "easy": case.is_easy,
        "choices": choices,
    }


def _lines(case: AdjudicationItem) -> list[str]:
    head = f"{case.short_id}  {case.video.name}  {case.span}" + "  (easy)" * case.is_easy
    return [
        head,
        *(f"    {name}: {text}" for name, texts in case.describe().items() for text in texts),
    ]
