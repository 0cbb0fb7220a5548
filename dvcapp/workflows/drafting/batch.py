"""Drafting many video files in a row. Finished videos are skipped, and bad files do not stop it."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from dvcapp.core.annotation.records import Video
from dvcapp.core.dataset import name_from_path, name_variants
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import AnalyzeJob, Failed, Reply
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import Span, format_timestamp
from dvcapp.formats.registry import read_segments
from dvcapp.media.probe import probe
from dvcapp.runner.local import LocalRunner
from dvcapp.store.database import ProjectError
from dvcapp.store.project import Project
from dvcapp.workflows.drafting.fields import edited_events, plan_missing_fields
from dvcapp.workflows.drafting.recaption import spans_in_progress
from dvcapp.workflows.drafting.redraft import plan_redraft
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.videos import find_video_files, register_video

_CHANGED_DRAFTS_NOTICE = (
    "its changed but undecided drafts stay, so this run leaves out their spans."
)


class BatchCallbacks(ProgressReporter, Protocol):
    """What `draft_files` reports to its caller as it goes."""

    def on_reply(self, video: Video, reply: Reply) -> None:
        """Receive a reply from the model process. It has already been saved."""

    def on_failure(self, error: UserError) -> None:
        """Receive the reason why one file or folder could not be drafted."""


@dataclass
class BatchResult:
    """How many of a batch's videos were drafted, skipped or failed."""

    drafted: int = 0
    already_done: int = 0
    failed: int = 0
    unlisted: list[Path] = field(default_factory=list)  # skipped, as the segments file lacks them


def draft_files(
    paths: Sequence[Path],
    project: Project,
    model: ModelSelection,
    callbacks: BatchCallbacks,
    *,
    segments_file: Path | None = None,
    again: bool = False,
    runner: LocalRunner | None = None,
) -> BatchResult:
    """Add video files, and the videos in folders, to a project and draft their captions.

    With `segments_file`, the spans come from that file and not from the proposer. With `again`,
    finished videos are not skipped. An error in one video goes to `callbacks.on_failure`. Only
    errors that would stop every other video too are raised. A given `runner` is left running.
    """
    segments = read_segments(segments_file) if segments_file else None
    result = BatchResult()
    files = _expand_folders(paths, callbacks, result)
    with nullcontext(runner) if runner else LocalRunner() as runner:
        for position, file in enumerate(files):
            callbacks.progress(file.name, position, len(files))
            listed_name = None if segments is None else _name_in_segments(file, segments)
            # A file that does not exist goes on to `probe`, which reports it as a failure.
            if segments is not None and listed_name is None and file.exists():
                result.unlisted.append(file)
                continue
            try:
                name = listed_name or name_from_path(file)
                video = register_video(project, probe(file), name, callbacks.notice)
                spans = None
                if segments is not None and listed_name is not None:
                    spans = _usable_spans(segments[listed_name], video, callbacks)
                task = _plan_task(project, video, model, spans, again=again)
                if task is not None:
                    if isinstance(task.job, AnalyzeJob) and task.job.decided_spans:
                        callbacks.notice(f"{video.name}: {_CHANGED_DRAFTS_NOTICE}")
                    _run_task(project, runner, task, callbacks)
                fields_task = _plan_fields_task(project, video, model, again=again)
                if fields_task is not None:
                    _run_task(project, runner, fields_task, callbacks)
                if task is None and fields_task is None:
                    result.already_done += 1
                else:
                    result.drafted += 1
            except (ModelError, ProjectError):
                raise
            except UserError as error:
                callbacks.on_failure(error)
                result.failed += 1
    if segments_file and result.unlisted:
        _report_unlisted(segments_file, result.unlisted, len(files), callbacks)
    return result


def _expand_folders(
    paths: Sequence[Path], callbacks: BatchCallbacks, result: BatchResult
) -> list[Path]:
    """Return each video file once. A folder without videos counts as a failure in `result`."""
    files: list[Path] = []
    for path in paths:
        try:
            files += find_video_files(path)
        except UserError as error:
            callbacks.on_failure(error)
            result.failed += 1
    return list(dict.fromkeys(files))


def _name_in_segments(file: Path, segments: Mapping[str, object]) -> str | None:
    """Return the name under which the segments file lists a video, with or without "v_"."""
    return next((name for name in name_variants(name_from_path(file)) if name in segments), None)


def _usable_spans(
    spans: Sequence[Span], video: Video, callbacks: BatchCallbacks
) -> tuple[Span, ...]:
    """Return the spans that cover part of the video, with a notice for each of the others."""
    usable = []
    for span in spans:
        if span.length_us <= 0:
            callbacks.notice(f"{video.name}: skipped {span}, which does not end after it starts.")
        elif span.start_us >= video.duration_us:
            end = format_timestamp(video.duration_us)
            callbacks.notice(f"{video.name}: skipped {span}, since the video ends at {end}.")
        else:
            usable.append(span)
    if not usable:
        cause = "none of its segments lies within the video"
        raise UserError(video.path or video.name, cause, "Give their times in seconds.")
    return tuple(usable)


def _plan_task(
    project: Project,
    video: Video,
    model: ModelSelection,
    spans: tuple[Span, ...] | None,
    *,
    again: bool,
) -> DraftTask | None:
    """Return the task to run for a video, or None if the video needs none.

    With one of the project's fine-tuned models, a video that has drafts already gets only its
    untouched drafts replaced. With any other, the proposer leaves out the drafts that someone has
    changed and not yet decided.
    """
    has_drafts = project.runs.last_finished_request(video.id) is not None
    is_finetuned = model.checkpoint is not None and model.checkpoint.name in project.settings.models
    task = DraftTask(project.settings, video, model, spans)
    if not again and has_drafts and spans is None and is_finetuned:
        [annotations] = project.load_annotations(video)
        return plan_redraft(project.settings, annotations, model)
    if not again and task.is_already_done(project):
        return None
    if spans is not None:
        return task
    [annotations] = project.load_annotations(video)
    return DraftTask(project.settings, video, model, decided_spans=spans_in_progress(annotations))


def _plan_fields_task(
    project: Project, video: Video, model: ModelSelection, *, again: bool
) -> DraftTask | None:
    """Return the task that drafts the fields that people's events lack, if they lack any."""
    settings = project.settings
    if settings.schema.is_plain:
        return None
    if not model.backend.supports_fields and not model.backend.supports_proposals:
        return None
    [annotations] = project.load_annotations(video)
    task = plan_missing_fields(settings, annotations, model, edited_events(annotations))
    if task is None or (not again and task.is_already_done(project)):
        return None
    return task


def _run_task(
    project: Project, runner: LocalRunner, task: DraftTask, callbacks: BatchCallbacks
) -> None:
    for reply in runner.replies(task.job):
        task.save_reply(project, reply)
        if isinstance(reply, Failed):
            raise reply.error
        callbacks.on_reply(task.video, reply)


def _report_unlisted(
    segments_file: Path, unlisted: list[Path], file_count: int, callbacks: BatchCallbacks
) -> None:
    """Say which videos the segments file lacks. It is an error if it lacks them all."""
    cause = f'it has no segments for "{name_from_path(unlisted[0])}"'
    if len(unlisted) > 1:
        cause += f" and {len(unlisted) - 1} more"
    remedy = "A video's id must be its file name without the extension."
    error = UserError(segments_file, cause, remedy)
    if len(unlisted) == file_count:
        raise error
    callbacks.notice(f"{error} Those videos were skipped.")
