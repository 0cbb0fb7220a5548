"""The `dvcapp settle` command, which adjudicates between annotators."""

import math
from collections.abc import Sequence
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.options import JsonOption, ProjectOption, SplitOption
from dvcapp.cli.printing import print_json, print_lines, print_status
from dvcapp.cli.projects import open_with_backup
from dvcapp.core.errors import UserError
from dvcapp.core.quality.adjudication import (
    EASY_CASE_RULE,
    AdjudicationChoice,
    AdjudicationItem,
    CandidateEvent,
    choice_label,
    find_cases,
    parse_choice,
    without_settled,
)
from dvcapp.core.quality.voting import DEFAULT_TOLERANCE_US, MAJORITY_RULE
from dvcapp.core.text import pluralize
from dvcapp.core.time import to_seconds, to_us
from dvcapp.store.project import Project
from dvcapp.system.memory import gc_disabled
from dvcapp.workflows.editing import apply_edit
from dvcapp.workflows.team.adjudication import VideoChoices, consensus_edit
from dvcapp.workflows.team.bulk_settling import (
    Ruling,
    SettlingPlan,
    SettlingRules,
    apply_settling,
    plan_settling,
)
from dvcapp.workflows.team.video_filter import VideoCriteria

_DEFAULT_TOLERANCE_S = to_seconds(DEFAULT_TOLERANCE_US)
_MAX_TOLERANCE_S = 3600


def settle(
    project: ProjectOption,
    easy: Annotated[
        bool, Option("--easy", help=f"Settle all easy cases automatically. {EASY_CASE_RULE}")
    ] = False,
    majority: Annotated[
        bool, Option("--majority", help=f"Settle cases by vote, before --easy. {MAJORITY_RULE}")
    ] = False,
    tolerance: Annotated[
        float,
        Option(
            min=0,
            max=_MAX_TOLERANCE_S,
            metavar="SECONDS",
            help="In a vote, boundaries agree if they are this close, and within half the event.",
        ),
    ] = _DEFAULT_TOLERANCE_S,
    prefer: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Keep this annotator's version in each case that --majority and --easy leave. "
            "Repeat the option to name who counts where the first has no version.",
        ),
    ] = None,
    video: Annotated[
        list[str] | None,
        Option(metavar="ID", help="Use only this video. The option can be repeated."),
    ] = None,
    split: SplitOption = None,
    dry_run: Annotated[
        bool,
        Option(
            "--dry-run",
            help="Show what --majority, --easy and --prefer would keep, without saving it.",
        ),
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
    the annotator name "consensus". --majority, --easy and --prefer leave flagged cases open, and
    `dvcapp undo` reverts them in one step.
    """
    has_rules = majority or easy or bool(prefer)
    if math.isnan(tolerance):
        raise BadParameter("it is not a number", param_hint="--tolerance")
    if dry_run and (take or not has_rules):
        cause = "it previews only --majority, --easy and --prefer"
        raise BadParameter(cause, param_hint="--dry-run")
    criteria = VideoCriteria(names=tuple(video or ()), split=split)
    rules = SettlingRules(majority, easy, tuple(prefer or ()), to_us(tolerance), criteria)
    with gc_disabled(), open_with_backup(project) as opened:
        plan = plan_settling(opened, rules)
        if dry_run:
            _print_preview(plan, as_json=as_json)
            return
        if has_rules:
            plan = apply_settling(opened, plan)
            _print_summary(plan)
            kind = "case" if majority or prefer else "easy case"
            print_status(f"Settled {pluralize(len(plan.rulings), kind)}.")
        remaining = plan.left_open
        if take:
            _record_choices(opened, _parse_choices(take))
            remaining = plan_settling(opened, SettlingRules(criteria=criteria)).left_open
        if as_json:
            print_json([_case_to_json(case) for case in remaining])
        elif not take:
            print_lines(line for case in remaining for line in _format_case(case))
        easy_count = sum(case.is_easy for case in remaining)
    print_status(f"Open cases: {len(remaining):,}. Easy cases among them: {easy_count:,}.")


def _print_summary(plan: SettlingPlan) -> None:
    if plan.rules.majority:
        print_status(MAJORITY_RULE)
    if plan.rules.easy:
        print_status(EASY_CASE_RULE)
    for line in plan.summary_lines():
        print_status(line)


def _print_preview(plan: SettlingPlan, *, as_json: bool) -> None:
    """Print what would be kept in each case in which the annotators differ."""
    if as_json:
        print_json([_ruling_to_json(ruling) for ruling in plan.contested])
    else:
        print_lines(
            line
            for ruling in plan.contested
            for line in (*_format_case(ruling.case), f"  kept {ruling.rule}: {ruling.description}")
        )
    _print_summary(plan)
    print_status("Nothing was written.")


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


def _events_to_json(events: Sequence[CandidateEvent]) -> list[dict[str, object]]:
    records = []
    for event in events:
        record: dict[str, object] = {"timestamp": event.span.seconds, "sentence": event.text}
        if event.track:
            record["track"] = event.track
        if event.fields:
            record["fields"] = event.fields
        records.append(record)
    return records


def _ruling_to_json(ruling: Ruling) -> dict[str, object]:
    outcome = {"kept": _events_to_json(ruling.events), "overruled": ruling.overruled}
    return _case_to_json(ruling.case) | outcome


def _case_to_json(case: AdjudicationItem) -> dict[str, object]:
    choices = {choice_label(each): _events_to_json(case.outcome(each)) for each in case.choices}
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
