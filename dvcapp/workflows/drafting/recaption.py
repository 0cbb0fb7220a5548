"""Drafting a video that someone has worked on, without doubling the events that they touched."""

from dataclasses import replace

from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.recaptions import RECAPTION_KEY, can_be_recaptioned
from dvcapp.core.annotation.records import DRAFTED_TRACKS, Event, EventStatus, Video
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.jobs import Reply, RunStarted
from dvcapp.core.time import Span
from dvcapp.store.project import Project
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection

_MIN_ORIGIN_IOU = 0.1  # a neighbour that only touches an undecided draft is not its origin


class RecaptionTask(DraftTask):
    """Captions the spans of events that exist already. See `core.annotation.recaptions`."""

    def __init__(
        self,
        settings: ProjectSettings,
        video: Video,
        model: ModelSelection,
        spans: tuple[Span, ...],
    ) -> None:
        super().__init__(settings, video, model, spans)
        own_tracks = tuple(each for each in self._request.tracks if each.name in DRAFTED_TRACKS)
        self.job = replace(self._request, tracks=own_tracks)

    @property
    def is_suggestion(self) -> bool:
        return True

    def save_reply(self, project: Project, reply: Reply) -> None:
        if isinstance(reply, RunStarted):
            reply = replace(reply, provenance={**reply.provenance, RECAPTION_KEY: True})
        super().save_reply(project, reply)


def touched_spans(annotations: VideoAnnotations, annotator: str) -> tuple[Span, ...]:
    """Return the spans that a new run must leave out, since the annotator has worked on them.

    They are the spans of the events that have a revision, and of the drafts that those began as.
    """
    revised_ids = {revision.event_id for revision in annotations.revisions.get(annotator, ())}
    spans = [event.span for event in _touched_events(annotations, annotator)]
    spans += [
        draft.span
        for run in annotations.runs
        for draft in run.drafts
        if draft.id in revised_ids and draft.track in DRAFTED_TRACKS
    ]
    return tuple(dict.fromkeys(spans))


def touched_draft_spans(annotations: VideoAnnotations, annotator: str) -> tuple[Span, ...]:
    """Return the spans of the drafts that were flagged or changed, and are still undecided."""
    events = filter(can_be_recaptioned, _touched_events(annotations, annotator))
    return tuple(dict.fromkeys(event.span for event in events))


def spans_in_progress(annotations: VideoAnnotations) -> tuple[Span, ...]:
    """Return the spans of the changed but undecided drafts, and of the drafts that they began as.

    All annotators share a run, so a span counts only if every one of them has worked on it.
    """
    touched = [set(touched_spans(annotations, name)) for name in annotations.revisions]
    undecided = [
        event.span
        for name in annotations.revisions
        for event in _touched_events(annotations, name)
        if event.status is EventStatus.DRAFT
    ]
    if not undecided:
        return ()
    return tuple(
        span
        for span in sorted(set.intersection(*touched))
        if any(span.iou(other) >= _MIN_ORIGIN_IOU for other in undecided)
    )


def _touched_events(annotations: VideoAnnotations, annotator: str) -> list[Event]:
    revised_ids = {revision.event_id for revision in annotations.revisions.get(annotator, ())}
    return [
        event
        for event in annotations.events_of(annotator)
        if event.id in revised_ids and event.track in DRAFTED_TRACKS
    ]
