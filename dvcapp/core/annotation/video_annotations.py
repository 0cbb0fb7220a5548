"""Everything that models and people have done on one video."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from dvcapp.core.annotation.events import current_events
from dvcapp.core.annotation.records import Event, Revision, Run, Status, Verdict, Video

CONSENSUS = "consensus"  # the annotator whose events are what a lead has settled on


@dataclass(frozen=True)
class Work:
    video: Video
    runs: Sequence[Run]
    revisions: Mapping[str, Sequence[Revision]]  # by annotator, oldest first
    verdicts: Mapping[str, Verdict]

    @cached_property
    def lanes(self) -> dict[str, list[Event]]:
        """The events of each annotator who has worked on the video, by name."""
        names = {*self.revisions, *(name for name in self.verdicts if self.finished_by(name))}
        return {n: current_events(self.runs, self.revisions.get(n, ())) for n in sorted(names)}

    @property
    def people(self) -> list[str]:
        """Those whose own opinion counts: not the consensus, nor anyone who skipped the video."""
        skipped = (name for name, verdict in self.verdicts.items() if verdict.state == "skipped")
        return sorted(self.lanes.keys() - {CONSENSUS, *skipped})

    @property
    def standing_for(self) -> list[str]:
        """Whose events are the video's labels: the consensus if there is one, else everyone's."""
        return [CONSENSUS] if CONSENSUS in self.lanes else list(self.lanes)

    def finished_by(self, name: str) -> bool:
        return name in self.verdicts and self.verdicts[name].state == "finished"

    def labels(self, name: str) -> list[Event]:
        return [event for event in self.lanes.get(name, ()) if event.is_label]

    def undecided(self, names: Sequence[str]) -> list[Event]:
        """Return the drafts on which none of these annotators has decided.

        None wait in a video that someone captioned by hand, as blind ones are, and finished.
        """
        if any(self._done_by_hand(name) for name in names if name in self.lanes):
            return []
        lanes = [self.lanes[name] for name in names if name in self.lanes]
        first, *others = lanes or [current_events(self.runs, ())]
        waiting = [{e.id for e in lane if e.status is Status.DRAFT} for lane in others]
        return [e for e in first if e.status is Status.DRAFT and all(e.id in w for w in waiting)]

    def _done_by_hand(self, name: str) -> bool:
        statuses = {event.status for event in self.lanes[name]} - {Status.DRAFT}
        return self.finished_by(name) and statuses == {Status.WRITTEN}
