"""Spot checks: a seeded sample of annotators' events, and sending events back with a note."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from dvcapp.core.annotation.fields import describe_content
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

DEFAULT_SAMPLE_SIZE = 20  # events for each annotator
_CODE_LENGTH = 10


@dataclass(frozen=True)
class SpotCheckItem:
    """One event of one annotator, for a lead to check."""

    video: Video
    annotator: str
    event: Event

    @property
    def code(self) -> str:
        """A stable id that is short enough to type on the command line."""
        return stable_id(self.video.name, self.annotator, self.event.id)[:_CODE_LENGTH]

    @property
    def table_cells(self) -> tuple[str, ...]:
        """The item as a row of a table: video, annotator, span, status, caption and note."""
        return (
            self.video.name,
            self.annotator,
            str(self.event.span),
            self.event.status,
            describe_content(self.event.text, self.event.track, self.event.fields),
            self.event.flag or "",
        )


def list_spot_check_items(annotations: Sequence[VideoAnnotations]) -> list[SpotCheckItem]:
    """Return every label of every independent annotator in these videos."""
    items = []
    for each in annotations:
        for annotator in each.independent_annotators:
            items += [SpotCheckItem(each.video, annotator, e) for e in each.labels(annotator)]
    return items


def sample_spot_check_items(
    annotations: Sequence[VideoAnnotations], size: int, seed: int
) -> list[SpotCheckItem]:
    """Return up to `size` events of each annotator, by video and time. The seed fixes which."""
    items = list_spot_check_items(annotations)
    shuffled = sorted(items, key=lambda item: stable_id(seed, item.code))
    sample = []
    sampled_counts: Counter[str] = Counter()
    for item in shuffled:
        if sampled_counts[item.annotator] < size:
            sampled_counts[item.annotator] += 1
            sample.append(item)
    return sorted(sample, key=lambda item: (item.video.name, item.event.span, item.annotator))


def send_back(project: Project, items: Sequence[SpotCheckItem], note: str, actor: str) -> None:
    """Flag events with a note from `actor`, and reopen their videos for their annotators.

    The events' captions and spans are not changed.
    """
    flag = f"{actor}: {normalize_whitespace(note)}"
    batch = ImportBatch()
    for item in items:
        event = item.event
        revision = Revision(
            event_id=event.id,
            span=event.span,
            text=event.text,
            draft_id=event.draft.id if event.draft else None,
            fate=RevisionKind.NOTED,
            flag=flag,
            track=event.track,
            fields=event.fields,
        )
        batch.revisions[item.annotator].append((item.video.id, revision))
        batch.decisions[item.annotator].append((item.video.id, VideoDecision("reopened")))
    insert_batch(project.database, actor, "Send back", batch)
