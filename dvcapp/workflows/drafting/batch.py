"""Drafting many files in a row, going on past bad ones and skipping finished ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from dvcapp.core.annotation.records import Video
from dvcapp.core.dataset import name_of, spellings
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import Failed, Reply
from dvcapp.core.progress import Reporter
from dvcapp.core.time import Span, clock_text
from dvcapp.formats.registry import read_segments
from dvcapp.media.probe import probe
from dvcapp.runner.local import Runner
from dvcapp.store.database import ProjectError
from dvcapp.store.project import Project
from dvcapp.workflows.drafting.redraft import redraft
from dvcapp.workflows.drafting.task import Drafting
from dvcapp.workflows.models import Model
from dvcapp.workflows.videos import register, video_files


class Listener(Reporter, Protocol):
    def reply(self, video: Video, reply: Reply) -> None:
        """Take a reply of the model process, which is already saved."""

    def failure(self, error: UserError) -> None:
        """Take the reason why one file was given up."""


@dataclass
class Tally:
    drafted: int = 0
    already_done: int = 0
    failed: int = 0
    unlisted: list[Path] = field(default_factory=list)  # not in the segments file


def analyze(
    paths: Sequence[Path],
    project: Project,
    model: Model,
    listener: Listener,
    *,
    segments_file: Path | None = None,
    again: bool = False,
) -> Tally:
    """Draft videos and folders. Raises only what would stop every other video too."""
    segments = read_segments(segments_file) if segments_file else None
    tally = Tally()
    files = _files(paths, listener, tally)
    with Runner() as runner:
        for number, file in enumerate(files):
            listener.progress(file.name, number, len(files))
            name = name_of(file) if segments is None else _listed_name(file, segments)
            if name is None and file.exists():
                tally.unlisted.append(file)
                continue
            try:
                video = register(project, probe(file), name or name_of(file), listener.notice)
                spans = _usable(segments[name], video, listener) if segments and name else None
                drafting = _due(project, video, model, spans, again=again)
                if drafting is None:
                    tally.already_done += 1
                    continue
                for reply in runner.replies(drafting.job):
                    drafting.save(reply)
                    if isinstance(reply, Failed):
                        raise reply.error
                    listener.reply(video, reply)
                tally.drafted += 1
            except (ModelError, ProjectError):
                raise
            except UserError as error:
                listener.failure(error)
                tally.failed += 1
    if segments_file and tally.unlisted:
        _explain_unlisted(segments_file, tally.unlisted, len(files), listener)
    return tally


def _due(
    project: Project, video: Video, model: Model, spans: tuple[Span, ...] | None, *, again: bool
) -> Drafting | None:
    """Once a project has learnt, a drafted video gets only its untouched drafts replaced."""
    drafting = Drafting(project, video, model, spans)
    if again:
        return drafting
    drafted = project.runs.last_finished_request(video.id) is not None
    if drafted and spans is None and model.checkpoint.name in project.terms.models:
        return redraft(project, project.works(video)[0], model)
    return None if drafting.already_done() else drafting


def _files(paths: Sequence[Path], listener: Listener, tally: Tally) -> list[Path]:
    files: list[Path] = []
    for path in paths:
        try:
            files += video_files(path)
        except UserError as error:
            listener.failure(error)
            tally.failed += 1
    return list(dict.fromkeys(files))


def _listed_name(file: Path, segments: Mapping[str, object]) -> str | None:
    return next((name for name in spellings(name_of(file)) if name in segments), None)


def _usable(spans: Sequence[Span], video: Video, listener: Listener) -> tuple[Span, ...]:
    """Return the spans that show something, and say which do not."""
    usable = []
    for span in spans:
        if span.length_us <= 0:
            listener.notice(f"{video.name}: skipped {span}, which does not end after it starts.")
        elif span.start_us >= video.duration_us:
            end = clock_text(video.duration_us)
            listener.notice(f"{video.name}: skipped {span}, since the video ends at {end}.")
        else:
            usable.append(span)
    if not usable:
        cause = "none of its segments lies in the video"
        raise UserError(video.path or video.name, cause, "Give their times in seconds.")
    return tuple(usable)


def _explain_unlisted(path: Path, unlisted: list[Path], total: int, listener: Listener) -> None:
    which = f'"{name_of(unlisted[0])}"' + (f" and {len(unlisted) - 1} more" * (len(unlisted) > 1))
    remedy = "A video's id must be its file name without the extension."
    error = UserError(path, f"it has no segments for {which}", remedy)
    if len(unlisted) == total:
        raise error
    listener.notice(f"{error} Those videos were skipped.")
