"""Deciding what a batch must do for one video, whether one process drafts it or many."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from dvcapp.captioners.checkpoints import CheckpointBackend
from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import Video
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.dataset import name_from_path, name_variants
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import AnalyzeJob, VideoJob
from dvcapp.core.time import SECOND_US, Span, format_timestamp
from dvcapp.store.project import Project
from dvcapp.workflows.drafting.fields import edited_events, plan_missing_fields
from dvcapp.workflows.drafting.recaption import spans_in_progress
from dvcapp.workflows.drafting.redraft import plan_redraft
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection

_LazyAnnotations = Callable[[], VideoAnnotations]  # most videos can be planned without them

_MAX_SHORT_VIDEO_US = 60 * SECOND_US  # a longer one fills batches with its own events
_CHANGED_DRAFTS_NOTICE = (
    "its changed but undecided drafts stay, so this run leaves out their spans."
)


@dataclass(frozen=True)
class BatchPlanner:
    """What the user has asked of a batch, and the tasks that this gives for each video."""

    project: Project
    model: ModelSelection
    segments: Mapping[str, Sequence[Span]] | None  # by video name; None if events are proposed
    again: bool  # whether finished videos are drafted too

    @property
    def model_drafts_ahead(self) -> bool:
        """Whether the model can draft several videos together."""
        backend = self.model.backend
        is_able = isinstance(backend, CheckpointBackend) and backend.drafts_ahead
        return is_able and self.model.proposer is None

    def can_draft_ahead(self, job: VideoJob) -> bool:
        """Return whether a job can be part of a `DraftAheadJob`, and would gain from that."""
        if not self.model_drafts_ahead or not isinstance(job, AnalyzeJob) or job.video is None:
            return False
        return job.video.duration_us <= _MAX_SHORT_VIDEO_US and not job.decided_spans

    def is_unlisted(self, file: Path) -> bool:
        """Return whether a file is skipped because the segments lack it."""
        if self.segments is None or self._listed_name(file) is not None:
            return False
        # A file that does not exist is not skipped, so that it is reported as a failure.
        return os.path.exists(file)  # noqa: PTH110, as Path.exists can raise

    def name_of(self, file: Path) -> str:
        """Return the name that a file's video gets, unless another video has it."""
        return self._listed_name(file) or name_from_path(file)

    def tasks_for(
        self, file: Path, video: Video, warn: Callable[[str], None]
    ) -> Iterator[DraftTask]:
        """Yield the tasks that a video needs. Each must be saved before the next is asked for."""
        settings = self.project.settings
        if video.id in settings.blind:
            warn(f"{video.name}: skipped, since it was assigned to be captioned without drafts.")
            return
        listed_name = self._listed_name(file)
        spans = None
        if self.segments is not None and listed_name is not None:
            spans = _usable_spans(self.segments[listed_name], video, warn)

        @cache
        def annotations() -> VideoAnnotations:
            [loaded] = self.project.load_annotations(video)
            return loaded

        task = self._plan_captions(settings, video, spans, annotations)
        if task is not None:
            if isinstance(task.job, AnalyzeJob) and task.job.decided_spans:
                warn(f"{video.name}: {_CHANGED_DRAFTS_NOTICE}")
            yield task
            annotations.cache_clear()  # they now have that task's run too
        fields_task = self._plan_fields(annotations)
        if fields_task is not None:
            yield fields_task

    def _listed_name(self, file: Path) -> str | None:
        """Return the name under which the segments list a video, with or without "v_"."""
        listed = self.segments or {}
        return next((name for name in name_variants(name_from_path(file)) if name in listed), None)

    def _plan_captions(
        self,
        settings: ProjectSettings,
        video: Video,
        spans: tuple[Span, ...] | None,
        annotations: _LazyAnnotations,
    ) -> DraftTask | None:
        """Return the task that drafts a video's events, or None if the video needs none.

        With one of the project's fine-tuned models, a video that has drafts already gets only its
        untouched drafts replaced. Any other run leaves out the drafts that someone has changed and
        not yet decided.
        """
        project, model = self.project, self.model
        is_finetuned = model.checkpoint is not None and model.checkpoint.name in settings.models
        may_redraft = is_finetuned and spans is None and not self.again
        if may_redraft and project.runs.last_finished_request(video.id) is not None:
            return plan_redraft(settings, annotations(), model)
        if not self.again and DraftTask(settings, video, model, spans).is_already_done(project):
            return None

        in_progress: tuple[Span, ...] = ()
        if project.history.has_revisions(video.id):
            in_progress = spans_in_progress(annotations())
        return DraftTask(settings, video, model, spans, decided_spans=in_progress)

    def _plan_fields(self, annotations: _LazyAnnotations) -> DraftTask | None:
        """Return the task that drafts the fields that people's events lack, if they lack any."""
        backend = self.model.backend
        if not backend.supports_fields and not backend.supports_proposals:
            return None
        settings = self.project.settings
        if settings.schema.is_plain:
            return None
        events = edited_events(annotations())
        task = plan_missing_fields(settings, annotations(), self.model, events)
        if task is None or (not self.again and task.is_already_done(self.project)):
            return None
        return task


def _usable_spans(
    spans: Sequence[Span], video: Video, warn: Callable[[str], None]
) -> tuple[Span, ...]:
    """Return the spans that cover part of the video, with a warning for each of the others."""
    usable = []
    for span in spans:
        if span.length_us <= 0:
            warn(f"{video.name}: skipped {span}, which does not end after it starts.")
        elif span.start_us >= video.duration_us:
            end = format_timestamp(video.duration_us)
            warn(f"{video.name}: skipped {span}, since the video ends at {end}.")
        else:
            usable.append(span)
    if not usable:
        cause = "none of its segments lies within the video"
        raise UserError(video.path or video.name, cause, "Give their times in seconds.")
    return tuple(usable)
