"""Drafting the fields that existing events lack. The values wait until a person takes them."""

from collections.abc import Iterable

from dvcapp.core.annotation.events import current_events, drafted_fields, suggestions_for
from dvcapp.core.annotation.field_prompts import CAPTION, FieldRequest, fields_to_draft
from dvcapp.core.annotation.intervals import without_rejected
from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import Event
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.jobs import FieldsJob
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection


def plan_missing_fields(
    settings: ProjectSettings,
    annotations: VideoAnnotations,
    model: ModelSelection,
    events: Iterable[Event],
) -> DraftTask | None:
    """Return the task that drafts what these events lack, or None if there is nothing to ask."""
    requests: dict[FieldRequest, None] = {}
    for event in without_rejected(list(events)):
        known = {CAPTION: event.text, **event.fields}
        present = {*event.fields, *drafted_fields(event, annotations.runs)}
        if event.text or suggestions_for(event, annotations.runs):
            present.add(CAPTION)
        fields = fields_to_draft(settings.schema, event.track)
        missing = tuple(field for field in fields if field.name not in present)
        is_in_video = (
            event.span.length_us > 0 and event.span.start_us < annotations.video.duration_us
        )
        if missing and is_in_video:
            requests[FieldRequest(event.span, event.track, missing, known)] = None
    if not requests:
        return None
    task = DraftTask(settings, annotations.video, model, spans=())
    job = task.job
    task.job = FieldsJob(job.source, job.model, job.runtime, tuple(requests), job.prompt_context)
    return task


def edited_events(annotations: VideoAnnotations) -> list[Event]:
    """Return everyone's events but the untouched drafts, which get their fields with their run."""
    untouched = current_events(annotations.runs, revisions=())
    untouched_by_id = {event.id: event for event in untouched}
    return [
        event
        for events in annotations.events_by_annotator.values()
        for event in events
        if event != untouched_by_id.get(event.id)
    ]
