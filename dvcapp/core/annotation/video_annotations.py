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
        skipped = {name for name, decision in self.decisions.items() if decision.state == "skipped"}
        return sorted(self.events_by_annotator.keys() - skipped - {CONSENSUS})

    @property
    def label_authors(self) -> list[str]:
        """The annotators whose events are the video's labels: the consensus, or else everyone."""
        if CONSENSUS in self.events_by_annotator:
            return [CONSENSUS]
        return list(self.events_by_annotator)

    def is_finished_by(self, annotator: str) -> bool:
        return annotator in self.decisions and self.decisions[annotator].state == "finished"

    def labels(self, annotator: str) -> list[Event]:
        """Return the captioned events that an annotator has kept."""
        return [event for event in self.events_by_annotator.get(annotator, ()) if event.is_label]

    def undecided_drafts(self, annotators: Sequence[str]) -> list[Event]:
        """Return the drafts that none of these annotators has reviewed.

        There are none if one of them wrote every caption without drafts and finished the video,
        as happens in a blind assignment.
        """
        active = [name for name in annotators if name in self.events_by_annotator]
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

    def _finished_without_drafts(self, annotator: str) -> bool:
        statuses = {event.status for event in self.events_by_annotator[annotator]}
        statuses.discard(EventStatus.DRAFT)
        return self.is_finished_by(annotator) and statuses == {EventStatus.WRITTEN}
