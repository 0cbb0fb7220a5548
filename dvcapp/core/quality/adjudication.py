"""Adjudication: compare what several annotators made of one event, and choose the consensus.

The annotators' events are grouped into adjudication items, which the interface calls cases. A
project lead settles a case by choosing one outcome, which is stored under the `CONSENSUS` name.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Self, TypeVar

from dvcapp.core.annotation.fields import describe_content, fields_key
from dvcapp.core.annotation.records import (
    DEFAULT_TRACK,
    Caption,
    Draft,
    Event,
    EventStatus,
    Fields,
    Revision,
    Video,
    normalize_whitespace,
    stable_id,
)
from dvcapp.core.annotation.schema import DEFAULT_SCHEMA, Schema
from dvcapp.core.annotation.video_annotations import CONSENSUS, VideoAnnotations
from dvcapp.core.quality.grouping import ancestor_ids, group_events
from dvcapp.core.time import Span

EASY_CASE_RULE = (
    "A case is easy when nobody has flagged it and its annotators do not conflict: only one of "
    "them decided it, or they all agree, or they all kept the same draft and no two changed its "
    "start, end, caption or any field in different ways. Their changes are then combined."
)

_SHORT_ID_CHARS = 10
_ANNOTATOR_PREFIX = "annotator:"
_DRAFT_LABEL = "draft"
_Value = TypeVar("_Value")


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
    imported: Caption | None = None  # what it was when it was read from a file
    track: str = DEFAULT_TRACK
    fields: Fields = field(default_factory=dict, hash=False)

    @property
    def content(self) -> tuple[str, str, str]:
        """The caption, the track and the fields, in a form that can be sorted and hashed."""
        return self.text, self.track, fields_key(self.fields)

    @classmethod
    def from_event(cls, event: Event) -> Self:
        draft_id = event.draft.id if event.draft else None
        return cls(event.span, event.text, draft_id, _import_of(event), event.track, event.fields)


@dataclass(frozen=True)
class AdjudicationItem:
    """A case: the events in which several annotators describe the same thing."""

    video: Video
    # This includes rejected events. An annotator with no events says that nothing happens here.
    events_by_annotator: Mapping[str, Sequence[Event]]
    drafts: Sequence[Draft]  # the drafts that the events came from
    schema: Schema = DEFAULT_SCHEMA

    @cached_property
    def id(self) -> str:
        """A hash of every annotator's opinion, so that a later change opens the case again.

        It is stored with the consensus, so the values that it hashes must keep their form.
        """
        opinions = [
            (name, [self._hashed_values(candidate) for candidate in self.candidates_of(name)])
            for name in self.events_by_annotator
        ]
        return stable_id(self.video.name, opinions, sorted(self.event_ids))

    def _hashed_values(self, candidate: CandidateEvent) -> tuple[object, ...]:
        # Stored names are hashed, so that renaming a choice opens no case again.
        track, fields = self.schema.to_stored(candidate.track, candidate.fields)
        if track == DEFAULT_TRACK and not fields:
            return candidate.span, candidate.text
        return candidate.span, candidate.text, track, fields_key(fields)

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
            CandidateEvent.from_event(event)
            for event in self.events_by_annotator[annotator]
            if event.is_label
        ]

    @cached_property
    def is_unanimous(self) -> bool:
        """Whether all who have an opinion have kept the same spans and captions."""
        first, *others = (self.candidates_of(name) for name in self.events_by_annotator)
        return all(_same_events(first, other) for other in others)

    @cached_property
    def combined(self) -> list[CandidateEvent] | None:
        """The events that result from all the annotators' changes, or None if they conflict."""
        opinions = [self.candidates_of(name) for name in self.events_by_annotator]
        if self.is_unanimous:
            return opinions[0]
        if any(len(opinion) != 1 for opinion in opinions):
            return None
        ancestor = self._common_ancestor()
        if ancestor is None:
            return None
        merged = _merge_changes(ancestor, [opinion[0] for opinion in opinions])
        return None if merged is None else [merged]

    @property
    def is_flagged(self) -> bool:
        """Whether someone has asked for a look at it, so that no rule may settle it."""
        return any(event.flag is not None for event in self.events)

    @cached_property
    def is_easy(self) -> bool:
        """Whether the case can be settled automatically, by `EASY_CASE_RULE`."""
        return self.combined is not None and not self.is_flagged

    @cached_property
    def summary(self) -> str:
        """Two lines for a list: where the case is, and how many events each annotator has in it."""
        counts = ", ".join(
            f"{sum(event.is_label for event in events)} by {name}"
            for name, events in self.events_by_annotator.items()
        )
        difficulty = ""
        if self.is_flagged:
            difficulty = "Flagged. "
        elif self.is_easy:
            difficulty = "Easy. "
        return f"{self.video.name}, {self.span}\n{difficulty}Events: {counts}"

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
                (candidate.span, candidate.content): candidate
                for name in self.events_by_annotator
                for candidate in self.candidates_of(name)
            }
            return list(distinct.values())
        if choice is Resolution.COMBINED and self.combined is not None:
            return self.combined
        return []

    def describe(self) -> dict[str, list[str]]:
        """Return the lines that show the drafts, each annotator and the combination, by label."""
        lines = {_DRAFT_LABEL: [_describe(draft) for draft in self.drafts]}
        for name, events in self.events_by_annotator.items():
            label = _ANNOTATOR_PREFIX + name if name == _DRAFT_LABEL else choice_label(name)
            if events:
                lines[label] = [_describe_event(event) for event in events]
            else:
                lines[label] = ["(no event here)"]
        if self._combination_is_new():
            combined = self.outcome(Resolution.COMBINED)
            lines[Resolution.COMBINED.value] = [_describe(each) for each in combined]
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
    """Return all of a video's cases, settled or not, in start order."""
    # An annotator with no event in a case disagrees if they have finished the video. Otherwise
    # they may not have come this far, and they abstain.
    has_finished = {
        name: annotations.is_finished_by(name) for name in annotations.independent_annotators
    }
    drafts = [draft for run in annotations.runs for draft in run.drafts]
    draft_positions = {draft.id: position for position, draft in enumerate(drafts)}
    cases = []
    for group in group_events(annotations):
        events_by_annotator = {}
        for annotator, is_finished in has_finished.items():
            events = [event for name, event in group if name == annotator]
            if events or is_finished:
                events_by_annotator[annotator] = events
        ids = {ancestor_id for _, event in group for ancestor_id in ancestor_ids(event)}
        positions = sorted(draft_positions[key] for key in ids if key in draft_positions)
        case_drafts = [drafts[position] for position in positions]
        cases.append(
            AdjudicationItem(
                annotations.video, events_by_annotator, case_drafts, annotations.schema
            )
        )
    return sorted(cases, key=lambda case: (case.span.start_us, case.span.end_us, case.id))


def open_cases(annotations: VideoAnnotations) -> list[AdjudicationItem]:
    """Return the cases of a video that have not been settled, in start order."""
    return without_settled(annotations, find_cases(annotations))


def without_settled(
    annotations: VideoAnnotations, cases: Iterable[AdjudicationItem]
) -> list[AdjudicationItem]:
    """Return those of a video's cases that its consensus has not settled."""
    settled_ids = set(origin_ids(annotations.revisions.get(CONSENSUS, ())))
    return [case for case in cases if case.id not in settled_ids]


def origin_ids(revisions: Iterable[Revision]) -> list[str]:
    """Return the ids of the cases and the events that these revisions of a consensus settle."""
    return [origin for revision in revisions for origin in revision.origins]


def _original_of(event: Event) -> CandidateEvent | None:
    """Return the event as it was drafted or imported, or None if a person wrote it."""
    draft = event.draft
    if draft is not None:
        return CandidateEvent(
            draft.span, draft.text, draft.id, track=draft.track, fields=draft.fields
        )
    imported = _import_of(event)
    if imported is not None:
        return CandidateEvent(
            imported.span,
            imported.text,
            imported=imported,
            track=imported.track,
            fields=imported.fields,
        )
    return None


def _import_of(event: Event) -> Caption | None:
    """Return the event as it was imported, unless a suggested draft has taken that place."""
    imported = event.imported
    if imported is None or event.draft is not None:
        return None
    text = normalize_whitespace(imported.text)
    return Caption(imported.span, text, track=imported.track, fields=imported.fields)


def _same_events(first: Sequence[CandidateEvent], second: Sequence[CandidateEvent]) -> bool:
    """Return whether two lists would be exported alike, in whatever order they are."""

    def comparable(candidates: Sequence[CandidateEvent]) -> list[tuple[Span, tuple[str, ...]]]:
        return sorted((candidate.span.rounded, candidate.content) for candidate in candidates)

    return comparable(first) == comparable(second)


def _merge_changes(
    ancestor: CandidateEvent, versions: Sequence[CandidateEvent]
) -> CandidateEvent | None:
    """Do a three-way merge of the times, the caption, the track and the fields, or return None."""
    start_us = _merge_value(ancestor.span.start_us, {each.span.start_us for each in versions})
    end_us = _merge_value(ancestor.span.end_us, {each.span.end_us for each in versions})
    text = _merge_value(ancestor.text, {each.text for each in versions})
    if start_us is None or end_us is None or text is None or end_us <= start_us:
        return None
    track = _merge_value(ancestor.track, {each.track for each in versions})
    fields = _merge_fields(ancestor.fields, [each.fields for each in versions])
    if track is None or fields is None:
        return None
    return replace(ancestor, span=Span(start_us, end_us), text=text, track=track, fields=fields)


def _merge_fields(original: Fields, versions: Sequence[Fields]) -> Fields | None:
    """Merge each field on its own. Return None if one was changed in different ways."""
    merged = {}
    for name in dict.fromkeys(name for values in versions for name in values):
        by_key = {_key_of_field(values, name): values for values in (original, *versions)}
        keys = {_key_of_field(values, name) for values in versions}
        key = _merge_value(_key_of_field(original, name), keys)
        if key is None:
            return None
        if key:
            merged[name] = by_key[key][name]
    return merged


def _key_of_field(values: Fields, name: str) -> str:
    return fields_key({name: values[name]}) if name in values else ""


def _merge_value(original: _Value, values: set[_Value]) -> _Value | None:
    """Return the one changed value, the original if none changed, or None if several did."""
    changed = values - {original}
    if len(changed) > 1:
        return None
    return changed.pop() if changed else original


def _describe(item: Draft | Event | CandidateEvent) -> str:
    return f"{item.span} {describe_content(item.text, item.track, item.fields)}"


def _describe_event(event: Event) -> str:
    line = "(rejected)" if event.status is EventStatus.REJECTED else _describe(event)
    if event.flag is not None:
        line += f" (flagged: {event.flag})"
    return line
