"""Settle many cases by rule: a plan to preview, and then one step that can be undone."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from dvcapp.core.annotation.fields import describe_content
from dvcapp.core.quality.adjudication import AdjudicationItem, Resolution, open_cases
from dvcapp.core.quality.voting import (
    DEFAULT_TOLERANCE_US,
    Version,
    find_majority,
    versions_agree,
)
from dvcapp.core.text import format_counts, pluralize
from dvcapp.store.project import Project
from dvcapp.workflows.editing import apply_edit
from dvcapp.workflows.team.adjudication import VideoChoices, consensus_edit
from dvcapp.workflows.team.video_filter import VideoCriteria, choose_videos

_UNANIMOUS = "unanimous"
_EASY = "easy"


@dataclass(frozen=True)
class SettlingRules:
    """The rules to settle by. The first that decides a case is used, in the order below."""

    majority: bool = False
    easy: bool = False
    prefer: tuple[str, ...] = ()  # annotators, the most trusted first
    tolerance_us: int = DEFAULT_TOLERANCE_US  # within which two boundaries agree
    criteria: VideoCriteria = field(default_factory=VideoCriteria)

    @property
    def label(self) -> str:
        """The name of the step in the history."""
        ways = ["by majority"] if self.majority else []
        if self.easy:
            ways.append("the easy cases")
        if self.prefer:
            ways.append(f"preferring {' then '.join(self.prefer)}")
        return f"Settle {', '.join(ways)}"


class Ruling(NamedTuple):
    """What a rule makes of one case."""

    case: AdjudicationItem
    rule: str  # such as "by majority", to follow a count
    events: Version
    overruled: list[str]  # the annotators whose versions do not agree with `events`

    @property
    def description(self) -> str:
        kept = [
            f"{event.span} {describe_content(event.text, event.track, event.fields)}"
            for event in self.events
        ]
        return " + ".join(kept) or "(no event here)"


@dataclass
class SettlingPlan:
    """What some rules would settle, and leave. It is false if it settles nothing."""

    rules: SettlingRules
    content_version: int | None  # of the project, before the plan was made
    videos: list[VideoChoices] = field(default_factory=list)
    rulings: list[Ruling] = field(default_factory=list)
    left_open: list[AdjudicationItem] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.rulings)

    @property
    def contested(self) -> list[Ruling]:
        """The rulings on cases in which the annotators differ."""
        return [ruling for ruling in self.rulings if ruling.rule != _UNANIMOUS]

    def summary_lines(self) -> Iterator[str]:
        """Yield how many cases each rule settles, who is overruled, and what is left."""
        total = pluralize(len(self.rulings) + len(self.left_open), "open case")
        rules = format_counts(ruling.rule for ruling in self.rulings)
        yield f"This settles {len(self.rulings):,} of {total}: {rules}."
        overruled = Counter(name for ruling in self.rulings for name in ruling.overruled)
        if overruled:
            counts = ", ".join(f"{name} {count:,}" for name, count in sorted(overruled.items()))
            yield f"Cases in which an annotator's version is not the one that is kept: {counts}."
        reasons = ("flagged" if case.is_flagged else "undecided" for case in self.left_open)
        yield f"Left to settle by hand: {format_counts(reasons)}."


def plan_settling(project: Project, rules: SettlingRules) -> SettlingPlan:
    """Apply the rules to the open cases, without writing anything. Flagged cases stay open.

    Raises `UserError` if the project lacks an annotator, a video or a split that the rules name.
    """
    for name in rules.prefer:
        project.require_annotator(name)
    plan = SettlingPlan(rules, project.content_version())
    for annotations in choose_videos(project, rules.criteria):
        cases = open_cases(annotations)
        choices = []
        for case in cases:
            ruling = None if case.is_flagged else _rule_on(case, rules)
            if ruling is None:
                plan.left_open.append(case)
            else:
                plan.rulings.append(ruling)
                choices.append((case, ruling.events))
        plan.videos.append(VideoChoices(annotations, cases, choices))
    return plan


def apply_settling(project: Project, plan: SettlingPlan) -> SettlingPlan:
    """Save a plan as one edit of the consensus, and return the plan that was carried out.

    If another program has changed the project since the plan was made, it is made again.
    """
    edit = consensus_edit(plan.rules.label, plan.videos)
    if not edit.video_ids:
        return plan
    with project.database.begin_write():
        if project.content_version() != plan.content_version:
            plan = plan_settling(project, plan.rules)
            edit = consensus_edit(plan.rules.label, plan.videos)
        apply_edit(project, edit)
    return plan


def _rule_on(case: AdjudicationItem, rules: SettlingRules) -> Ruling | None:
    for rule, events in _outcomes(case, rules):
        if events is None:
            continue
        if case.is_unanimous:
            return Ruling(case, _UNANIMOUS, events, overruled=[])
        if rule == _EASY:  # it keeps everyone's changes
            return Ruling(case, rule, events, overruled=[])
        return Ruling(case, rule, events, _overruled(case, events, rules.tolerance_us))
    return None


def _outcomes(case: AdjudicationItem, rules: SettlingRules) -> Iterator[tuple[str, Version | None]]:
    """Yield each rule in turn, with the events that it keeps, or None if it cannot decide."""
    if rules.majority:
        yield "by majority", find_majority(case, rules.tolerance_us)
    if rules.easy and case.is_easy:
        yield _EASY, case.outcome(Resolution.COMBINED)
    for name in rules.prefer:
        if name in case.events_by_annotator:
            yield f"as {name} has it", case.outcome(name)


def _overruled(case: AdjudicationItem, events: Version, tolerance_us: int) -> list[str]:
    return [
        name
        for name in case.events_by_annotator
        if not versions_agree(case.candidates_of(name), events, tolerance_us)
    ]
