"""Everything that models and annotators have done on one video."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from dvcapp.core.annotation.events import current_events
from dvcapp.core.annotation.records import Event, EventStatus, Revision, Run, Video, VideoDecision

CONSENSUS = "consensus"  # the reserved annotator name under which adjudicated events are stored


@dataclass(frozen=True)
class VideoAnnotations:
    """A video with its runs, and with the revisions and the decision of every annotator."""

    video: Video
    runs: Sequence[Run]  # oldest first
    revisions: Mapping[str, Sequence[Revision]]  # by annotator, oldest first
    decisions: Mapping[str, VideoDecision]  # by annotator

    @cached_property
    def events_by_annotator(self) -> dict[str, list[Event]]:
        """The current events of everyone who has edited or finished the video, sorted by name."""
        finishers = [name for name in self.decisions if self.is_finished_by(name)]
        return {
            name: current_events(self.runs, self.revisions.get(name, ()))
            for name in sorted({*self.revisions, *finishers})
        }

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
        """Return the captioned events that an annotator has kept."""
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
