"""The `dvcapp settle` command, which adjudicates between annotators."""

from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.options import JsonOption, ProjectOption
from dvcapp.cli.printing import print_json, print_lines, print_status
from dvcapp.cli.projects import open_with_backup
from dvcapp.core.errors import UserError
from dvcapp.core.quality.adjudication import (
    EASY_CASE_RULE,
    AdjudicationChoice,
    AdjudicationItem,
    choice_label,
    find_cases,
    open_cases,
    parse_choice,
    without_settled,
)
from dvcapp.core.text import pluralize
from dvcapp.store.project import Project
from dvcapp.system.memory import gc_disabled
from dvcapp.workflows.editing import apply_edit
from dvcapp.workflows.team.adjudication import VideoChoices, adjudicate_easy_items, consensus_edit


def settle(
    project: ProjectOption,
    easy: Annotated[
        bool, Option("--easy", help=f"Settle all easy cases automatically. {EASY_CASE_RULE}")
    ] = False,
    take: Annotated[
        list[str] | None,
        Option(
            metavar="CASE=CHOICE",
            help="Settle the case with this id. The choice is an annotator's name to keep their "
            "version, combined to merge changes that do not conflict, both to keep every version, "
            "or neither to keep none. For an annotator whose name is one of those words, write "
            "annotator:NAME. The option can be repeated.",
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Adjudicate between annotators: list the open cases, or settle them.

    A case holds the annotators' versions of one event. The version that you choose is saved under
    the annotator name "consensus".
    """
    with gc_disabled(), open_with_backup(project) as opened:
        if easy:
            settled_count = adjudicate_easy_items(opened)
            print_status(EASY_CASE_RULE)
            print_status(f"Settled {pluralize(settled_count, 'easy case')}.")
        if take:
            _record_choices(opened, _parse_choices(take))
        remaining = [
            case for annotations in opened.load_annotations() for case in open_cases(annotations)
        ]
        if as_json:
            print_json([_case_to_json(case) for case in remaining])
        elif not take:
            print_lines(line for case in remaining for line in _format_case(case))
        easy_count = sum(case.is_easy for case in remaining)
    print_status(f"Open cases: {len(remaining):,}. Easy cases among them: {easy_count:,}.")


def _parse_choices(arguments: list[str]) -> dict[str, str]:
    """Turn the CASE=CHOICE values of --take into a choice for each case id."""
    choice_by_id = {}
    for argument in arguments:
        case_id, _, choice = argument.partition("=")
        choice_by_id[case_id] = choice
    return choice_by_id


def _record_choices(project: Project, choice_by_id: dict[str, str]) -> None:
    """Save all the choices as one edit, or none of them if an id or a choice is wrong."""
    cases_by_video = [(each, find_cases(each)) for each in project.load_annotations()]
    found_ids = {case.short_id for _, cases in cases_by_video for case in cases}
    unknown_ids = [case_id for case_id in choice_by_id if case_id not in found_ids]
    if unknown_ids:
        remedy = "Run `dvcapp settle` without --take to list the open cases."
        raise UserError(project.path, f'it has no case "{unknown_ids[0]}"', remedy)

    decisions = []
    for annotations, cases in cases_by_video:
        choices = [
            (case, _resolve_choice(case, choice_by_id[case.short_id]))
            for case in cases
            if case.short_id in choice_by_id
        ]
        if choices:
            still_open = without_settled(annotations, cases)
            decisions.append(VideoChoices(annotations, still_open, choices))
    apply_edit(project, consensus_edit("Settle", decisions))


def _resolve_choice(case: AdjudicationItem, label: str) -> AdjudicationChoice:
    choice = parse_choice(label)
    if choice not in case.choices:
        labels = ", ".join(choice_label(offered) for offered in case.choices)
        message = f"for {case.short_id}, choose among {labels}"
        raise BadParameter(message, param_hint="--take")
    return choice


def _case_to_json(case: AdjudicationItem) -> dict[str, object]:
    choices = {}
    for choice in case.choices:
        choices[choice_label(choice)] = [
            {"timestamp": event.span.seconds, "sentence": event.text}
            for event in case.outcome(choice)
        ]
    return {
        "case": case.short_id,
        "video_id": case.video.name,
        "easy": case.is_easy,
        "choices": choices,
    }


def _format_case(case: AdjudicationItem) -> list[str]:
    """Return a heading for the case, and an indented line for each version of the event."""
    heading = f"{case.short_id}  {case.video.name}  {case.span}"
    if case.is_easy:
        heading += "  (easy)"
    lines = [heading]
    for source, descriptions in case.describe().items():
        lines.extend(f"    {source}: {description}" for description in descriptions)
    return lines
