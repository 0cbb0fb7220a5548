"""Everything that models and people have done on one video."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from dvcapp.core.annotation.events import current_events
from dvcapp.core.annotation.records import Event, EventStatus, Revision, Run, Video, VideoDecision

CONSENSUS = "consensus"  # the annotator whose events are what a lead has settled on


@dataclass(frozen=True)
class VideoAnnotations:
    video: Video
    runs: Sequence[Run]
    revisions: Mapping[str, Sequence[Revision]]  # by annotator, oldest first
    decisions: Mapping[str, VideoDecision]

    @cached_property
    def events_by_annotator(self) -> dict[str, list[Event]]:
        """The events of each annotator who has worked on the video, by name."""
        names = {*self.revisions, *(name for name in self.decisions if self.is_finished_by(name))}
        return {n: current_events(self.runs, self.revisions.get(n, ())) for n in sorted(names)}

    @property
    def independent_annotators(self) -> list[str]:
        """Those whose own opinion counts: not the consensus, nor anyone who skipped the video."""
        skipped = (name for name, verdict in self.decisions.items() if verdict.state == "skipped")
        return sorted(self.events_by_annotator.keys() - {CONSENSUS, *skipped})

    @property
    def label_authors(self) -> list[str]:
        """Whose events are the video's labels: the consensus if there is one, else everyone's."""
        return (
            [CONSENSUS] if CONSENSUS in self.events_by_annotator else list(self.events_by_annotator)
        )

    def is_finished_by(self, name: str) -> bool:
        return name in self.decisions and self.decisions[name].state == "finished"

    def labels(self, name: str) -> list[Event]:
        return [event for event in self.events_by_annotator.get(name, ()) if event.is_label]

    def undecided_drafts(self, names: Sequence[str]) -> list[Event]:
        """Return the drafts on which none of these annotators has decided.

        None wait in a video that someone captioned by hand, as blind ones are, and finished.
        """
        if any(self._done_by_hand(name) for name in names if name in self.events_by_annotator):
            return []
        lanes = [
            self.events_by_annotator[name] for name in names if name in self.events_by_annotator
        ]
        first, *others = lanes or [current_events(self.runs, ())]
        waiting = [{e.id for e in lane if e.status is EventStatus.DRAFT} for lane in others]
        return [
            e for e in first if e.status is EventStatus.DRAFT and all(e.id in w for w in waiting)
        ]

    def _done_by_hand(self, name: str) -> bool:
        statuses = {event.status for event in self.events_by_annotator[name]} - {EventStatus.DRAFT}
        return self.is_finished_by(name) and statuses == {EventStatus.WRITTEN}
