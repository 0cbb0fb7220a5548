"""What several people made of the same thing, gathered into cases for a lead to settle."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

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
from dvcapp.core.quality import matching
from dvcapp.core.time import Span

EASY_CASE_RULE = (
    "A case is easy when nobody has flagged it, and one person alone has decided it, or all agree, "
    "or all kept one shared draft and no two changed its start, end or words in different ways. "
    "Those changes are then combined."
)
BOTH, NEITHER, COMBINED = "both", "neither", "combined"


@dataclass(frozen=True)
class CandidateEvent:
    """One event that a case may end in."""

    span: Span
    text: str
    draft_id: str | None = None


@dataclass(frozen=True)
class AdjudicationItem:
    video: Video
    events_by_annotator: Mapping[
        str, Sequence[Event]
    ]  # by person, rejected events too; none means "nothing here"
    drafts: Sequence[Draft]  # the common ancestors

    @cached_property
    def id(self) -> str:
        """Changes when anyone's opinion does, so that a later return opens the case again."""
        kept = [
            (name, [(w.span, w.text) for w in self.candidates_of(name)])
            for name in self.events_by_annotator
        ]
        return stable_id(self.video.name, kept, sorted(self.event_ids))

    @property
    def short_id(self) -> str:
        """Short enough to type."""
        return self.id[:10]

    @property
    def event_ids(self) -> set[str]:
        return {event.id for events in self.events_by_annotator.values() for event in events}

    @cached_property
    def span(self) -> Span:
        times = [
            t
            for events in self.events_by_annotator.values()
            for e in events
            for t in vars(e.span).values()
        ]
        return Span(min(times), max(times))

    def candidates_of(self, name: str) -> list[CandidateEvent]:
        kept = (event for event in self.events_by_annotator[name] if event.is_label)
        return [CandidateEvent(e.span, e.text, e.draft.id if e.draft else None) for e in kept]

    @cached_property
    def combined(self) -> list[CandidateEvent] | None:
        """What all sides come to, or None if they conflict."""
        first, *others = views = [self.candidates_of(name) for name in self.events_by_annotator]
        if all(_said(view) == _said(first) for view in others):
            return first
        if any(len(view) != 1 for view in views) or (source := self._ancestor) is None:
            return None
        own = [wording for [wording] in views]
        starts_us = {w.span.start_us for w in own} - {source.span.start_us} or {
            source.span.start_us
        }
        ends_us = {w.span.end_us for w in own} - {source.span.end_us} or {source.span.end_us}
        texts = {w.text for w in own} - {source.text} or {source.text}
        span = Span(min(starts_us), min(ends_us))
        agreed = len(starts_us) == len(ends_us) == len(texts) == 1 and span.length_us > 0
        return [CandidateEvent(span, texts.pop(), source.draft_id)] if agreed else None

    @cached_property
    def is_easy(self) -> bool:
        flagged = any(
            event.flag is not None
            for events in self.events_by_annotator.values()
            for event in events
        )
        return self.combined is not None and not flagged

    @property
    def choices(self) -> list[str]:
        several = len(self.events_by_annotator) > 1
        offered = several and self.combined is not None
        return [*self.events_by_annotator, *[COMBINED] * offered, *[BOTH] * several, NEITHER]

    def outcome(self, choice: str) -> list[CandidateEvent]:
        if choice in self.events_by_annotator:
            return self.candidates_of(choice)
        if choice == BOTH:
            return list(
                {
                    (w.span, w.text): w
                    for name in self.events_by_annotator
                    for w in self.candidates_of(name)
                }.values()
            )
        return (self.combined or []) if choice == COMBINED else []

    def describe(self) -> dict[str, list[str]]:
        """Return a line for each event of the drafts, of each side and of their combination."""
        lines = {"draft": [f"{draft.span} {draft.text}" for draft in self.drafts]}
        for name, events in self.events_by_annotator.items():
            lines[name] = [_line(event) for event in events] or ["(nothing here)"]
        if COMBINED in self.choices and all(
            _said(self.outcome(COMBINED)) != _said(self.candidates_of(n))
            for n in self.events_by_annotator
        ):
            lines[COMBINED] = [f"{w.span} {w.text}" for w in self.outcome(COMBINED)]
        return lines

    @property
    def _ancestor(self) -> CandidateEvent | None:
        """The draft, or the imported event, that every side began with."""
        sources = {
            _source(event) for events in self.events_by_annotator.values() for event in events
        }
        return sources.pop() if len(sources) == 1 else None


def _line(event: Event) -> str:
    said = "(rejected)" if event.status is EventStatus.REJECTED else f"{event.span} {event.text}"
    return said if event.flag is None else f"{said} (flagged: {event.flag})"


def _said(wordings: Sequence[CandidateEvent]) -> list[tuple[Span, str]]:
    return sorted((wording.span.rounded, wording.text) for wording in wordings)


def _source(event: Event) -> CandidateEvent | None:
    if event.draft is not None:
        return CandidateEvent(event.draft.span, event.draft.text, event.draft.id)
    return (
        CandidateEvent(event.imported.span, normalize_whitespace(event.imported.text))
        if event.imported
        else None
    )


def find_cases(work: VideoAnnotations) -> list[AdjudicationItem]:
    """Return a video's cases in start order. Events go together by descent, or else by time."""
    members = [
        (n, e)
        for n in work.independent_annotators
        for e in work.events_by_annotator[n]
        if e.status is not EventStatus.DRAFT
    ]
    group = list(range(len(members)))

    def join(places: Sequence[int]) -> None:
        joined = {group[place] for place in places}
        if len(joined) > 1:
            group[:] = [min(joined) if number in joined else number for number in group]

    by_ancestor = defaultdict(list)
    for place, (_, event) in enumerate(members):
        for key in _ancestry(event):
            by_ancestor[key].append(place)
    for places in by_ancestor.values():
        join(places)
    for two in combinations(work.independent_annotators, 2):
        seen = [{group[p] for p, (n, _) in enumerate(members) if n == name} for name in two]
        left, right = (
            [
                p
                for p, (n, e) in enumerate(members)
                if n == name and e.is_label and group[p] not in theirs
            ]
            for name, theirs in zip(two, reversed(seen), strict=True)
        )
        for a, b in matching.match_groups(
            *([members[p][1].span for p in side] for side in (left, right))
        ):
            join([*(left[n] for n in a), *(right[n] for n in b)])
    gathered = defaultdict(list)
    for number, member in zip(group, members, strict=True):
        gathered[number].append(member)
    return sorted((_case(work, each) for each in gathered.values()), key=lambda c: (c.span, c.id))


def _ancestry(event: Event) -> set[str]:
    return {event.id, *event.origins, *([event.draft.id] if event.draft else [])}


def _case(work: VideoAnnotations, members: Sequence[tuple[str, Event]]) -> AdjudicationItem:
    """Someone who finished the video and has nothing here disagrees. Anyone else abstains."""
    ancestors = {key for _, event in members for key in _ancestry(event)}
    sides = {
        name: [event for n, event in members if n == name] for name in work.independent_annotators
    }
    return AdjudicationItem(
        work.video,
        {name: events for name, events in sides.items() if events or work.is_finished_by(name)},
        [draft for run in work.runs for draft in run.drafts if draft.id in ancestors],
    )


def open_cases(work: VideoAnnotations) -> list[AdjudicationItem]:
    settled = {key for revision in work.revisions.get(CONSENSUS, ()) for key in revision.origins}
    return [case for case in find_cases(work) if case.id not in settled]


def adjudicate(work: VideoAnnotations, case: AdjudicationItem, choice: str) -> list[Revision]:
    """Return the revisions by which the consensus takes a choice, in place of any earlier one."""
    origins = (case.id, *sorted(case.event_ids))
    taken = [
        Revision(
            stable_id(case.id, number),
            wording.span,
            wording.text,
            wording.draft_id,
            origins=origins,
        )
        for number, wording in enumerate(case.outcome(choice))
    ]
    if not taken:  # a rejected event records the decision, and can be restored
        event = next(event for events in case.events_by_annotator.values() for event in events)
        draft_id = event.draft.id if event.draft else None
        taken = [
            Revision(
                stable_id(case.id, 0),
                event.span,
                event.text,
                draft_id,
                RevisionKind.REJECTED,
                origins=origins,
            )
        ]
    earlier = [
        e
        for e in work.events_by_annotator.get(CONSENSUS, ())
        if case.event_ids.intersection(e.origins)
    ]
    ended: dict[str, Event | Draft] = {event.id: event for event in earlier}
    ended |= {draft.id: draft for draft in case.drafts}
    for revision in taken:
        ended.pop(revision.event_id, None)
    return [
        *taken,
        *(Revision(key, e.span, e.text, None, RevisionKind.REPLACED) for key, e in ended.items()),
    ]
