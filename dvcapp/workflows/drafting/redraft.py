"""Replacing an earlier model's drafts, and nothing that anyone has touched."""

from collections.abc import Iterator

from dvcapp.core.annotation.events import current_events, latest_run
from dvcapp.core.annotation.records import EventStatus
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.store.project import Project
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.videos import is_missing


def plan_redrafts(project: Project, model: ModelSelection) -> Iterator[DraftTask]:
    return filter(None, (plan_redraft(project, work, model) for work in project.load_annotations()))


def plan_redraft(
    project: Project, work: VideoAnnotations, model: ModelSelection
) -> DraftTask | None:
    """An untouched video gets new proposals too. Any other keeps the spans of its drafts."""
    run, video = latest_run(work.runs), work.video
    made_by = run.provenance.get("checkpoint_sha256") if run else None
    if run is None or video.path is None or is_missing(video) or made_by is None:
        return None
    if (made_by == model.sha256 and run.finished) or len(work.revisions) > 1:
        return None
    if any(verdict.state != "reopened" for verdict in work.decisions.values()):
        return None
    revisions = next(iter(work.revisions.values()), ())
    if not revisions and run.provenance.get("proposer") and not run.provenance.get("detail"):
        return DraftTask(project, video, model)
    touched = {revision.event_id for revision in revisions}
    events = current_events(work.runs, revisions)
    spans = tuple(e.span for e in events if e.status is EventStatus.DRAFT and e.id not in touched)
    return DraftTask(project, video, model, spans) if spans else None
