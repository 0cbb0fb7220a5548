"""Drafting many files in a row, going on past bad ones and skipping finished ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from dvcapp.core.annotation.records import Video
from dvcapp.core.dataset import name_from_path, name_variants
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import Failed, Reply
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import Span, format_timestamp
from dvcapp.formats.registry import read_segments
from dvcapp.media.probe import probe
from dvcapp.runner.local import LocalRunner
from dvcapp.store.database import ProjectError
from dvcapp.store.project import Project
from dvcapp.workflows.drafting.redraft import plan_redraft
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.videos import find_video_files, register_video


class BatchCallbacks(ProgressReporter, Protocol):
    def on_reply(self, video: Video, reply: Reply) -> None:
        """Take a reply of the model process, which is already saved."""

    def on_failure(self, error: UserError) -> None:
        """Take the reason why one file was given up."""


@dataclass
class BatchResult:
    drafted: int = 0
    already_done: int = 0
    failed: int = 0
    unlisted: list[Path] = field(default_factory=list)  # not in the segments file


def draft_files(
    paths: Sequence[Path],
    project: Project,
    model: ModelSelection,
    listener: BatchCallbacks,
    *,
    segments_file: Path | None = None,
    again: bool = False,
) -> BatchResult:
    """Draft videos and folders. Raises only what would stop every other video too."""
    segments = read_segments(segments_file) if segments_file else None
    tally = BatchResult()
    files = _files(paths, listener, tally)
    with LocalRunner() as runner:
        for number, file in enumerate(files):
            listener.progress(file.name, number, len(files))
            name = name_from_path(file) if segments is None else _listed_name(file, segments)
            if name is None and file.exists():
                tally.unlisted.append(file)
                continue
            try:
                video = register_video(
                    project, probe(file), name or name_from_path(file), listener.notice
                )
                spans = _usable(segments[name], video, listener) if segments and name else None
                drafting = _due(project, video, model, spans, again=again)
                if drafting is None:
                    tally.already_done += 1
                    continue
                for reply in runner.replies(drafting.job):
                    drafting.save_reply(reply)
                    if isinstance(reply, Failed):
                        raise reply.error
                    listener.on_reply(video, reply)
                tally.drafted += 1
            except (ModelError, ProjectError):
                raise
            except UserError as error:
                listener.on_failure(error)
                tally.failed += 1
    if segments_file and tally.unlisted:
        _explain_unlisted(segments_file, tally.unlisted, len(files), listener)
    return tally


def _due(
    project: Project,
    video: Video,
    model: ModelSelection,
    spans: tuple[Span, ...] | None,
    *,
    again: bool,
) -> DraftTask | None:
    """Once a project has learnt, a drafted video gets only its untouched drafts replaced."""
    drafting = DraftTask(project, video, model, spans)
    if again:
        return drafting
    drafted = project.runs.last_finished_request(video.id) is not None
    if drafted and spans is None and model.checkpoint.name in project.settings.models:
        return plan_redraft(project, project.load_annotations(video)[0], model)
    return None if drafting.is_already_done() else drafting


def _files(paths: Sequence[Path], listener: BatchCallbacks, tally: BatchResult) -> list[Path]:
    files: list[Path] = []
    for path in paths:
        try:
            files += find_video_files(path)
        except UserError as error:
            listener.on_failure(error)
            tally.failed += 1
    return list(dict.fromkeys(files))


def _listed_name(file: Path, segments: Mapping[str, object]) -> str | None:
    return next((name for name in name_variants(name_from_path(file)) if name in segments), None)


def _usable(spans: Sequence[Span], video: Video, listener: BatchCallbacks) -> tuple[Span, ...]:
    """Return the spans that show something, and say which do not."""
    usable = []
    for span in spans:
        if span.length_us <= 0:
            listener.notice(f"{video.name}: skipped {span}, which does not end after it starts.")
        elif span.start_us >= video.duration_us:
            end = format_timestamp(video.duration_us)
            listener.notice(f"{video.name}: skipped {span}, since the video ends at {end}.")
        else:
            usable.append(span)
    if not usable:
        cause = "none of its segments lies in the video"
        raise UserError(video.path or video.name, cause, "Give their times in seconds.")
    return tuple(usable)


def _explain_unlisted(
    path: Path, unlisted: list[Path], total: int, listener: BatchCallbacks
) -> None:
    which = f'"{name_from_path(unlisted[0])}"' + (
        f" and {len(unlisted) - 1} more" * (len(unlisted) > 1)
    )
    remedy = "A video's id must be its file name without the extension."
    error = UserError(path, f"it has no segments for {which}", remedy)
    if len(unlisted) == total:
        raise error
    listener.notice(f"{error} Those videos were skipped.")
