"""A seeded sample of people's events, and notes that go back to them."""

from collections.abc import Sequence
from dataclasses import dataclass

from dvcapp.core.annotation.records import (
    Event,
    Revision,
    RevisionKind,
    Video,
    VideoDecision,
    normalize_whitespace,
    stable_id,
)
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.store.bulk_import import ImportBatch, insert_batch
from dvcapp.store.project import Project

DEFAULT_SAMPLE_SIZE = 20


@dataclass(frozen=True)
class SpotCheckItem:
    video: Video
    annotator: str
    event: Event

    @property
    def code(self) -> str:
        """Short enough to type."""
        return stable_id(self.video.name, self.annotator, self.event.id)[:10]

    @property
    def table_cells(self) -> tuple[str, ...]:
        event = self.event
        return (
            self.video.name,
            self.annotator,
            str(event.span),
            event.status,
            event.text,
            event.flag or "",
        )


def list_spot_check_items(works: Sequence[VideoAnnotations]) -> list[SpotCheckItem]:
    return [
        SpotCheckItem(w.video, name, e)
        for w in works
        for name in w.independent_annotators
        for e in w.labels(name)
    ]


def sample_spot_check_items(
    works: Sequence[VideoAnnotations], size: int, seed: int
) -> list[SpotCheckItem]:
    """Return `size` events of each annotator; the same ones for the same seed."""
    chosen: dict[str, list[SpotCheckItem]] = {}
    for pick in sorted(list_spot_check_items(works), key=lambda pick: stable_id(seed, pick.code)):
        if len(own := chosen.setdefault(pick.annotator, [])) < size:
            own.append(pick)
    found = (pick for own in chosen.values() for pick in own)
    return sorted(found, key=lambda pick: (pick.video.name, pick.event.span, pick.annotator))


def send_back(project: Project, chosen: Sequence[SpotCheckItem], note: str, actor: str) -> None:
    """Flag events in their annotators' lanes, and reopen their videos. Their words stay theirs."""
    lot = ImportBatch()
    for pick in chosen:
        event, draft_id = pick.event, pick.event.draft.id if pick.event.draft else None
        noted = Revision(
            event.id,
            event.span,
            event.text,
            draft_id,
            RevisionKind.NOTED,
            f"{actor}: {normalize_whitespace(note)}",
        )
        lot.revisions[pick.annotator].append((pick.video.id, noted))
        lot.decisions[pick.annotator].append((pick.video.id, VideoDecision("reopened")))
    insert_batch(project.database, actor, "Send back", lot)
