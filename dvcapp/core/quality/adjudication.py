"""Adjudication: compare what several annotators made of one event, and choose the consensus.

The annotators' events are grouped into adjudication items, which the interface calls cases. A
project lead settles a case by choosing one outcome, which is stored under the `CONSENSUS` name.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import combinations
from typing import TypeVar

from dvcapp.core.annotation.records import (
    Draft,
    Event,
    EventStatus,
    Revision,
    RevisionKind,
    Video,
    normalize_whitespace,
    stable_id,
)
from dvcapp.core.annotation.video_annotations import CONSENSUS, VideoAnnotations
from dvcapp.core.quality.matching import match_groups
from dvcapp.core.time import Span

EASY_CASE_RULE = (
    "A case is easy when nobody has flagged it and its annotators do not conflict: only one of "
    "them decided it, or they all agree, or they all kept the same draft and no two changed its "
    "start, end or caption in different ways. Their changes are then combined."
)

_SHORT_ID_CHARS = 10
_ANNOTATOR_PREFIX = "annotator:"
_DRAFT_LABEL = "draft"
_Value = TypeVar("_Value", int, str)
_AuthoredEvent = tuple[str, Event]  # an annotator's name, and one of their events


class Resolution(Enum):
    """A way to settle a case other than taking one annotator's version.

    Each value is the spelling for `dvcapp settle --take`. The members are not strings, so they
    never equal an annotator's name.
    """

    COMBINED = "combined"  # merge the annotators' changes
    BOTH = "both"  # keep the events of every annotator
    NEITHER = "neither"  # keep no event

    def __str__(self) -> str:
        return self.value


AdjudicationChoice = str | Resolution  # a string names the annotator whose version is taken

_RESOLUTIONS_BY_LABEL = {resolution.value: resolution for resolution in Resolution}


def choice_label(choice: AdjudicationChoice) -> str:
    """Return the text that users see and type for a choice. `parse_choice` reads it back.

    An annotator's label is their name. A name that would be read as another choice gets a prefix,
    as in "annotator:both".
    """
    if isinstance(choice, Resolution):
        return choice.value
    if choice in _RESOLUTIONS_BY_LABEL or choice.startswith(_ANNOTATOR_PREFIX):
        return _ANNOTATOR_PREFIX + choice
    return choice


def parse_choice(label: str) -> AdjudicationChoice:
    """Return the choice that a label stands for. Any annotator's name may have the prefix."""
    if label in _RESOLUTIONS_BY_LABEL:
        return _RESOLUTIONS_BY_LABEL[label]
    return label.removeprefix(_ANNOTATOR_PREFIX)


@dataclass(frozen=True)
class CandidateEvent:
    """An event that the consensus would get from one of a case's choices."""

    span: Span
    text: str
    draft_id: str | None = None


@dataclass(frozen=True)
class AdjudicationItem:
    """A case: the events in which several annotators describe the same thing."""

    video: Video
    # This includes rejected events. An annotator with no events says that nothing happens here.
    events_by_annotator: Mapping[str, Sequence[Event]]
    drafts: Sequence[Draft]  # the drafts that the events came from

    @cached_property
    def id(self) -> str:
        """A hash of every annotator's opinion, so that a later change opens the case again.

        It is stored with the consensus, so the values that it hashes must keep their form.
        """
        opinions = [
            (name, [(candidate.span, candidate.text) for candidate in self.candidates_of(name)])
            for name in self.events_by_annotator
        ]
        return stable_id(self.video.name, opinions, sorted(self.event_ids))

    @property
    def short_id(self) -> str:
        """The start of the id, which is short enough to type on the command line."""
        return self.id[:_SHORT_ID_CHARS]

    @property
    def events(self) -> list[Event]:
        """The events of all the annotators."""
        return [event for events in self.events_by_annotator.values() for event in events]

    @property
    def event_ids(self) -> set[str]:
        return {event.id for event in self.events}

    @cached_property
    def span(self) -> Span:
        """The shortest span that covers all the events, even reversed ones."""
        starts_us = [event.span.start_us for event in self.events]
        ends_us = [event.span.end_us for event in self.events]
        return Span(min(starts_us + ends_us), max(starts_us + ends_us))

    def candidates_of(self, annotator: str) -> list[CandidateEvent]:
        """Return the events that an annotator has kept."""
        return [
            CandidateEvent(event.span, event.text, event.draft.id if event.draft else None)
            for event in self.events_by_annotator[annotator]
            if event.is_label
        ]

    @cached_property
    def combined(self) -> list[CandidateEvent] | None:
        """The events that result from all the annotators' changes, or None if they conflict."""
        opinions = [self.candidates_of(name) for name in self.events_by_annotator]
        if all(_same_events(opinions[0], opinion) for opinion in opinions[1:]):
            return opinions[0]
        if any(len(opinion) != 1 for opinion in opinions):
            return None
        ancestor = self._common_ancestor()
        if ancestor is None:
            return None
        merged = _merge_changes(ancestor, [opinion[0] for opinion in opinions])
        return None if merged is None else [merged]

    @cached_property
    def is_easy(self) -> bool:
        """Whether the case can be settled automatically, by `EASY_CASE_RULE`."""
        is_flagged = any(event.flag is not None for event in self.events)
        return self.combined is not None and not is_flagged

    @property
    def choices(self) -> list[AdjudicationChoice]:
        """The choices that a lead has, starting with each annotator's version."""
        choices: list[AdjudicationChoice] = list(self.events_by_annotator)
        if len(self.events_by_annotator) > 1:
            if self.combined is not None:
                choices.append(Resolution.COMBINED)
            choices.append(Resolution.BOTH)
        choices.append(Resolution.NEITHER)
        return choices

    def outcome(self, choice: AdjudicationChoice) -> list[CandidateEvent]:
        """Return the events that the consensus gets from one of `choices`."""
        if isinstance(choice, str):
            return self.candidates_of(choice)
        if choice is Resolution.BOTH:
            distinct = {
                (candidate.span, candidate.text): candidate
                for name in self.events_by_annotator
                for candidate in self.candidates_of(name)
            }
            return list(distinct.values())
        if choice is Resolution.COMBINED and self.combined is not None:
            return self.combined
        return []

    def describe(self) -> dict[str, list[str]]:
        """Return the lines that show the drafts, each annotator and the combination, by label."""
        lines = {_DRAFT_LABEL: [f"{draft.span} {draft.text}" for draft in self.drafts]}
        for name, events in self.events_by_annotator.items():
            label = _ANNOTATOR_PREFIX + name if name == _DRAFT_LABEL else choice_label(name)
            if events:
                lines[label] = [_describe_event(event) for event in events]
            else:
                lines[label] = ["(no event here)"]
        if self._combination_is_new():
            combined = self.outcome(Resolution.COMBINED)
            lines[Resolution.COMBINED.value] = [f"{each.span} {each.text}" for each in combined]
        return lines

    def _combination_is_new(self) -> bool:
        """Return whether the changes combine into something that no annotator has."""
        combined = self.combined
        if combined is None:
            return False
        opinions = (self.candidates_of(name) for name in self.events_by_annotator)
        return not any(_same_events(combined, opinion) for opinion in opinions)

    def _common_ancestor(self) -> CandidateEvent | None:
        """Return the draft or the imported event that every annotator began with, if any."""
        originals = {_original_of(event) for event in self.events}
        return originals.pop() if len(originals) == 1 else None


def find_cases(annotations: VideoAnnotations) -> list[AdjudicationItem]:
    """Return all of a video's cases, settled or not, in start order.

    Events belong to the same case if they descend from the same draft or event. Those that are
    left over are matched by their spans.
    """
    reviewed = [
        (annotator, event)
        for annotator in annotations.independent_annotators
        for event in annotations.events_by_annotator[annotator]
        if event.status is not EventStatus.DRAFT
    ]
    grouping = _EventGrouping(reviewed)
    grouping.join_by_ancestry()
    for first, second in combinations(annotations.independent_annotators, 2):
        grouping.join_by_time(first, second)
    cases = [_build_case(annotations, group) for group in grouping.groups()]
    return sorted(cases, key=lambda case: (case.span, case.id))


def open_cases(annotations: VideoAnnotations) -> list[AdjudicationItem]:
    """Return the cases of a video that have not been settled, in start order."""
    consensus_revisions = annotations.revisions.get(CONSENSUS, ())
    settled_ids = {origin for revision in consensus_revisions for origin in revision.origins}
    return [case for case in find_cases(annotations) if case.id not in settled_ids]


def adjudicate(
    annotations: VideoAnnotations, case: AdjudicationItem, choice: AdjudicationChoice
) -> list[Revision]:
    """Return the consensus revisions that settle a case with a choice.

    The chosen events come first. The other revisions replace the case's drafts, and the result of
    any earlier choice.
    """
    chosen = _chosen_revisions(case, choice)
    superseded: dict[str, Event | Draft] = {}
    for event in annotations.events_by_annotator.get(CONSENSUS, ()):
        if not case.event_ids.isdisjoint(event.origins):
            superseded[event.id] = event
    for draft in case.drafts:
        superseded[draft.id] = draft
    for revision in chosen:
        superseded.pop(revision.event_id, None)
    replaced = [
        Revision(old.id, old.span, old.text, draft_id=None, fate=RevisionKind.REPLACED)
        for old in superseded.values()
    ]
    return chosen + replaced


def _chosen_revisions(case: AdjudicationItem, choice: AdjudicationChoice) -> list[Revision]:
    origins = (case.id, *sorted(case.event_ids))  # the case's id here marks it as settled
    candidates = case.outcome(choice)
    kind = RevisionKind.KEPT
    if not candidates:
        # A rejected event records the decision to keep nothing, and it can be restored.
        event = case.events[0]
        draft_id = event.draft.id if event.draft else None
        candidates = [CandidateEvent(event.span, event.text, draft_id)]
        kind = RevisionKind.REJECTED
    return [
        Revision(
            event_id=stable_id(case.id, index),
            span=candidate.span,
            text=candidate.text,
            draft_id=candidate.draft_id,
            fate=kind,
            origins=origins,
        )
        for index, candidate in enumerate(candidates)
    ]


class _EventGrouping:
    """A partition of events into groups. At first, each event is in a group of its own."""

    def __init__(self, members: Sequence[_AuthoredEvent]) -> None:
        self._members = members
        self._group_of = list(range(len(members)))  # by the member's index

    def join_by_ancestry(self) -> None:
        """Join the events that descend from the same draft or the same event."""
        indices_by_ancestor = defaultdict(list)
        for index, (_, event) in enumerate(self._members):
            for ancestor_id in _ancestor_ids(event):
                indices_by_ancestor[ancestor_id].append(index)
        for indices in indices_by_ancestor.values():
            self._join(indices)

    def join_by_time(self, first: str, second: str) -> None:
        """Match two annotators' events by their spans, where they have no counterpart yet."""
        first_indices = self._labels_without_counterpart(first, other=second)
        second_indices = self._labels_without_counterpart(second, other=first)
        matches = match_groups(self._spans(first_indices), self._spans(second_indices))
        for first_positions, second_positions in matches:
            indices = [first_indices[position] for position in first_positions]
            indices += [second_indices[position] for position in second_positions]
            self._join(indices)

    def groups(self) -> list[list[_AuthoredEvent]]:
        members_by_group = defaultdict(list)
        for group, member in zip(self._group_of, self._members, strict=True):
            members_by_group[group].append(member)
        return list(members_by_group.values())

    def _labels_without_counterpart(self, annotator: str, other: str) -> list[int]:
        """Return the indices of an annotator's labels whose groups have no event of `other`."""
        groups_of_other = {
            self._group_of[index] for index, (name, _) in enumerate(self._members) if name == other
        }
        return [
            index
            for index, (name, event) in enumerate(self._members)
            if name == annotator and event.is_label and self._group_of[index] not in groups_of_other
        ]

    def _spans(self, indices: Iterable[int]) -> list[Span]:
        members = (self._members[index] for index in indices)
        return [event.span for _, event in members]

    def _join(self, indices: Iterable[int]) -> None:
        joined = {self._group_of[index] for index in indices}
        if len(joined) > 1:
            target = min(joined)
            self._group_of = [target if group in joined else group for group in self._group_of]


def _build_case(
    annotations: VideoAnnotations, members: Sequence[_AuthoredEvent]
) -> AdjudicationItem:
    events_by_annotator = {}
    for annotator in annotations.independent_annotators:
        events = [event for name, event in members if name == annotator]
        # An annotator with no event here disagrees if they have finished the video. Otherwise
        # they may not have come this far, and they abstain.
        if events or annotations.is_finished_by(annotator):
            events_by_annotator[annotator] = events
    ancestor_ids = {ancestor_id for _, event in members for ancestor_id in _ancestor_ids(event)}
    drafts = [draft for run in annotations.runs for draft in run.drafts if draft.id in ancestor_ids]
    return AdjudicationItem(annotations.video, events_by_annotator, drafts)


def _ancestor_ids(event: Event) -> set[str]:
    """Return the ids of the event itself, of the events that it came from, and of its draft."""
    ids = {event.id, *event.origins}
    if event.draft is not None:
        ids.add(event.draft.id)
    return ids


def _original_of(event: Event) -> CandidateEvent | None:
    """Return the event as it was drafted or imported, or None if a person wrote it."""
    if event.draft is not None:
        return CandidateEvent(event.draft.span, event.draft.text, event.draft.id)
    if event.imported is not None:
        return CandidateEvent(event.imported.span, normalize_whitespace(event.imported.text))
    return None


def _same_events(first: Sequence[CandidateEvent], second: Sequence[CandidateEvent]) -> bool:
    """Return whether two lists would be exported alike, in whatever order they are."""

    def comparable(candidates: Sequence[CandidateEvent]) -> list[tuple[Span, str]]:
        return sorted((candidate.span.rounded, candidate.text) for candidate in candidates)

    return comparable(first) == comparable(second)


def _merge_changes(
    ancestor: CandidateEvent, versions: Sequence[CandidateEvent]
) -> CandidateEvent | None:
    """Do a three-way merge of the start, the end and the caption. Return None on a conflict."""
    start_us = _merge_value(ancestor.span.start_us, {each.span.start_us for each in versions})
    end_us = _merge_value(ancestor.span.end_us, {each.span.end_us for each in versions})
    text = _merge_value(ancestor.text, {each.text for each in versions})
    if start_us is None or end_us is None or text is None or end_us <= start_us:
        return None
    return CandidateEvent(Span(start_us, end_us), text, ancestor.draft_id)


def _merge_value(original: _Value, values: set[_Value]) -> _Value | None:
    """Return the one changed value, the original if none changed, or None if several did."""
    changed = values - {original}
    if len(changed) > 1:
        return None
    return changed.pop() if changed else original


def _describe_event(event: Event) -> str:
    line = "(rejected)" if event.status is EventStatus.REJECTED else f"{event.span} {event.text}"
    if event.flag is not None:
        line += f" (flagged: {event.flag})"
    return line
