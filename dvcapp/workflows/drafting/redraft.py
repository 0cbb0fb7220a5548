"""Replacing an earlier model's drafts with a new model's, except where someone has edited them."""

from collections.abc import Iterator

from dvcapp.core.annotation.events import current_events, latest_run
from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import DRAFTED_TRACKS, EventStatus
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.store.project import Project
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.videos import is_missing


def plan_redrafts(project: Project, model: ModelSelection) -> Iterator[DraftTask]:
    """Yield a task for each of the project's videos that has drafts to replace."""
    settings = project.settings
    for annotations in project.load_annotations():
        task = plan_redraft(settings, annotations, model)
        if task is not None:
            yield task


def plan_redraft(
    settings: ProjectSettings, annotations: VideoAnnotations, model: ModelSelection
) -> DraftTask | None:
    """Return the task that replaces a video's untouched drafts, or None if there are none.

    If nobody has edited the video and its spans are the proposer's default ones, it gets new
    spans too. Otherwise the untouched drafts keep their spans and get new captions.
    """
    video = annotations.video
    run = latest_run(annotations.runs)
    if run is None or is_missing(video) or video.id in settings.blind:
        return None
    run_sha256 = run.provenance.get("checkpoint_sha256")
    was_imported = run_sha256 is None
    is_up_to_date = run_sha256 == model.sha256 and run.finished
    has_several_annotators = len(annotations.revisions) > 1
    is_concluded = any(decision.state != "reopened" for decision in annotations.decisions.values())
    if was_imported or is_up_to_date or has_several_annotators or is_concluded:
        return None

    revisions = next(iter(annotations.revisions.values()), ())  # of the only annotator, if any
    # The provenance key "detail" holds the granularity, which is 0 by default.
    has_default_spans = run.provenance.get("proposer") and not run.provenance.get("detail")
    if not revisions and has_default_spans:
        return DraftTask(settings, video, model)

    touched_ids = {revision.event_id for revision in revisions}
    spans = tuple(
        event.span
        for event in current_events(annotations.runs, revisions)
        if event.status is EventStatus.DRAFT
        and event.id not in touched_ids
        and event.track in DRAFTED_TRACKS
    )
    tracks = {draft.span: draft.track for draft in run.drafts if draft.track in DRAFTED_TRACKS}
    return DraftTask(settings, video, model, spans, tracks=tracks) if spans else None
