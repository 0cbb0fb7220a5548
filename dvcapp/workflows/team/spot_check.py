"""A seeded sample of people's events, and notes that go back to them."""

from collections.abc import Sequence
from dataclasses import dataclass

from dvcapp.core.annotation.records import Event, Fate, Revision, Verdict, Video, id_from, tidy
from dvcapp.core.annotation.video_annotations import Work
from dvcapp.store.bulk_import import Lot, take_in
from dvcapp.store.project import Project

SIZE = 20


@dataclass(frozen=True)
class Pick:
    video: Video
    annotator: str
    event: Event

    @property
    def code(self) -> str:
        """Short enough to type."""
        return id_from(self.video.name, self.annotator, self.event.id)[:10]

    @property
    def cells(self) -> tuple[str, ...]:
        event = self.event
        return (
            self.video.name,
            self.annotator,
            str(event.span),
            event.status,
            event.text,
            event.flag or "",
        )


def picks(works: Sequence[Work]) -> list[Pick]:
    return [Pick(w.video, name, e) for w in works for name in w.people for e in w.labels(name)]


def sample(works: Sequence[Work], size: int, seed: int) -> list[Pick]:
    """Return `size` events of each annotator; the same ones for the same seed."""
    chosen: dict[str, list[Pick]] = {}
    for pick in sorted(picks(works), key=lambda pick: id_from(seed, pick.code)):
        if len(own := chosen.setdefault(pick.annotator, [])) < size:
            own.append(pick)
    found = (pick for own in chosen.values() for pick in own)
    return sorted(found, key=lambda pick: (pick.video.name, pick.event.span, pick.annotator))


def send_back(project: Project, chosen: Sequence[Pick], note: str, actor: str) -> None:
    """Flag events in their annotators' lanes, and reopen their videos. Their words stay theirs."""
    lot = Lot()
    for pick in chosen:
        event, draft_id = pick.event, pick.event.draft.id if pick.event.draft else None
        noted = Revision(
            event.id, event.span, event.text, draft_id, Fate.NOTED, f"{actor}: {tidy(note)}"
        )
        lot.revisions[pick.annotator].append((pick.video.id, noted))
        lot.verdicts[pick.annotator].append((pick.video.id, Verdict("reopened")))
    take_in(project.database, actor, "Send back", lot)
