"""Replacing an earlier model's drafts, and nothing that anyone has touched."""

from collections.abc import Iterator

from dvcapp.core.annotation.events import current_events, latest_run
from dvcapp.core.annotation.records import Status
from dvcapp.core.annotation.video_annotations import Work
from dvcapp.store.project import Project
from dvcapp.workflows.drafting.task import Drafting
from dvcapp.workflows.models import Model
from dvcapp.workflows.videos import is_lost


def redrafts(project: Project, model: Model) -> Iterator[Drafting]:
    return filter(None, (redraft(project, work, model) for work in project.works()))


def redraft(project: Project, work: Work, model: Model) -> Drafting | None:
    """An untouched video gets new proposals too. Any other keeps the spans of its drafts."""
    run, video = latest_run(work.runs), work.video
    made_by = run.provenance.get("checkpoint_sha256") if run else None
    if run is None or video.path is None or is_lost(video) or made_by is None:
        return None
    if (made_by == model.sha256 and run.finished) or len(work.revisions) > 1:
        return None
    if any(verdict.state != "reopened" for verdict in work.verdicts.values()):
        return None
    revisions = next(iter(work.revisions.values()), ())
    if not revisions and run.provenance.get("proposer") and not run.provenance.get("detail"):
        return Drafting(project, video, model)
    touched = {revision.event_id for revision in revisions}
    events = current_events(work.runs, revisions)
    spans = tuple(e.span for e in events if e.status is Status.DRAFT and e.id not in touched)
    return Drafting(project, video, model, spans) if spans else None
