"""Everything that models and annotators have done on one video."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from dvcapp.core.annotation.events import current_events, events_after
from dvcapp.core.annotation.recaptions import recaptions_by_span
from dvcapp.core.annotation.records import Event, EventStatus, Revision, Run, Video, VideoDecision
from dvcapp.core.annotation.schema import DEFAULT_SCHEMA, Schema

CONSENSUS = "consensus"  # the reserved annotator name under which adjudicated events are stored


@dataclass(frozen=True)
class VideoAnnotations:
    """A video with its runs, and with the revisions and the decision of every annotator."""

    video: Video
    runs: Sequence[Run]  # oldest first
    revisions: Mapping[str, Sequence[Revision]]  # by annotator, oldest first
    decisions: Mapping[str, VideoDecision]  # by annotator
    schema: Schema = DEFAULT_SCHEMA  # the project's
    _derived_events: dict[str, list[Event]] = field(
        default_factory=dict, init=False, compare=False, repr=False
    )

    def events_of(self, annotator: str) -> list[Event]:
        """Return an annotator's current events. It is the same list until they change."""
        if annotator not in self._derived_events:
            revisions = self.revisions.get(annotator, ())
            self._derived_events[annotator] = current_events(self.runs, revisions)
        return self._derived_events[annotator]

    def with_revisions(self, annotator: str, added: Sequence[Revision]) -> Self:
        """Return the annotations after more revisions, without deriving all events again."""
        earlier = self.revisions.get(annotator, ())
        updated = replace(self, revisions={**self.revisions, annotator: [*earlier, *added]})
        updated._derived_events.update(self._derived_events)
        if annotator in self._derived_events:
            drafts_by_id = {draft.id: draft for run in self.runs for draft in run.drafts}
            recaptions = recaptions_by_span(self.runs)
            events = events_after(
                self.events_of(annotator), drafts_by_id, earlier, added, recaptions
            )
            updated._derived_events[annotator] = events
        return updated

    def with_decision(self, annotator: str, decision: VideoDecision) -> Self:
        updated = replace(self, decisions={**self.decisions, annotator: decision})
        updated._derived_events.update(self._derived_events)
        return updated

    @cached_property
    def events_by_annotator(self) -> dict[str, list[Event]]:
        """The current events of everyone who has edited or finished the video, sorted by name."""
        finishers = [name for name in self.decisions if self.is_finished_by(name)]
        return {name: self.events_of(name) for name in sorted({*self.revisions, *finishers})}

    @property
    def independent_annotators(self) -> list[str]:
        """The annotators whose opinions count: all but the consensus and those who skipped."""
        names = self.events_by_annotator.keys() - {CONSENSUS}
        return sorted(name for name in names if not self.is_skipped_by(name))

    @property
    def label_authors(self) -> list[str]:
        """The annotators whose events are the video's labels: the consensus, or else everyone."""
        if CONSENSUS in self.events_by_annotator:
            return [CONSENSUS]
        return list(self.events_by_annotator)

    def is_finished_by(self, annotator: str) -> bool:
        return annotator in self.decisions and self.decisions[annotator].state == "finished"

    def is_skipped_by(self, annotator: str) -> bool:
        return annotator in self.decisions and self.decisions[annotator].state == "skipped"

    def labels(self, annotator: str) -> list[Event]:
        """Return the events with a caption or fields that an annotator has kept, on all tracks."""
        return [event for event in self.events_by_annotator.get(annotator, ()) if event.is_label]

    def undecided_drafts(self, annotator: str | None = None) -> list[Event]:
        """Return the drafts that an annotator has not reviewed or, by default, that nobody has.

        There are none in a skipped video, unless someone else has begun to review them. Nor are
        there any if someone wrote every caption and finished, as in a blind assignment.
        """
        names = [annotator] if annotator else [*self.events_by_annotator, *self.decisions]
        active = [name for name in self.events_by_annotator if name in names]
        if any(map(self.is_skipped_by, names)) and not any(map(self._reviews_drafts, active)):
            return []
        if not active:
            return current_events(self.runs, revisions=())
        if any(self._finished_without_drafts(name) for name in active):
            return []
        undecided = self._drafts_of(active[0])
        for name in active[1:]:
            undecided_ids = {event.id for event in self._drafts_of(name)}
            undecided = [event for event in undecided if event.id in undecided_ids]
        return undecided

    def _drafts_of(self, annotator: str) -> list[Event]:
        events = self.events_by_annotator[annotator]
        return [event for event in events if event.status is EventStatus.DRAFT]

    def _reviews_drafts(self, annotator: str) -> bool:
        if self.is_skipped_by(annotator):
            return False
        events = self.events_by_annotator[annotator]
        return any(event.draft and event.status is not EventStatus.DRAFT for event in events)

    def _finished_without_drafts(self, annotator: str) -> bool:
        statuses = {event.status for event in self.events_by_annotator[annotator]}
        statuses.discard(EventStatus.DRAFT)
        return self.is_finished_by(annotator) and statuses == {EventStatus.WRITTEN}
