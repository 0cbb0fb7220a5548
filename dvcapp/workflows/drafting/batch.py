"""Drafting many video files. Finished videos are skipped, and bad files do not stop the batch."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from dvcapp.core.dataset import name_from_path
from dvcapp.core.errors import UserError
from dvcapp.formats.registry import read_segments
from dvcapp.runner.local import LocalRunner
from dvcapp.runner.pool import WorkerPool
from dvcapp.store.project import Project
from dvcapp.workflows.drafting.batch_report import BatchCallbacks, BatchResult
from dvcapp.workflows.drafting.driver import PoolDriver
from dvcapp.workflows.drafting.planning import BatchPlanner
from dvcapp.workflows.drafting.serial_driver import SerialDriver
from dvcapp.workflows.drafting.video_list import is_video_list, read_video_list
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.videos import find_video_files


def draft_files(
    paths: Sequence[Path],
    project: Project,
    model: ModelSelection,
    callbacks: BatchCallbacks,
    *,
    segments_file: Path | None = None,
    again: bool = False,
    runner: LocalRunner | None = None,
    open_pool: Callable[[], AbstractContextManager[WorkerPool]] | None = None,
) -> BatchResult:
    """Add video files, and the videos in folders and lists, to a project and draft their captions.

    With `segments_file`, the spans come from that file and not from the proposer. With `again`,
    finished videos are not skipped. An error in one video goes to `callbacks.on_failure`. Only
    errors that would stop every other video too are raised.

    With `open_pool`, its workers draft many videos at once. Otherwise one model process drafts
    them in turn. If that is a given `runner`, it is left running.
    """
    segments = read_segments(segments_file) if segments_file else None
    planner = BatchPlanner(project, model, segments, again)
    result = BatchResult()
    files: list[Path] = []
    for file in _expand_paths(paths, callbacks, result):
        if planner.is_unlisted(file):
            result.unlisted.append(file)
        else:
            files.append(file)

    if open_pool is None:
        with nullcontext(runner) if runner else LocalRunner() as runner:
            SerialDriver(planner, runner, callbacks, result).draft(files)
    elif files:
        with open_pool() as pool:
            PoolDriver(planner, pool, callbacks, result).draft(files)
    if segments_file and result.unlisted:
        _report_unlisted(segments_file, result.unlisted, callbacks, lacks_all=not files)
    return result


def _expand_paths(
    paths: Sequence[Path], callbacks: BatchCallbacks, result: BatchResult
) -> list[Path]:
    """Return each video file once. A folder or list without videos is a failure in `result`."""

    def attempt(expand: Callable[[Path], list[Path]], path: Path) -> list[Path]:
        try:
            return expand(path)
        except UserError as error:
            callbacks.on_failure(error)
            result.failed += 1
            return []

    files: list[Path] = []
    for path in paths:
        entries = attempt(read_video_list, path) if is_video_list(path) else [path]
        for entry in entries:
            files += attempt(find_video_files, entry)
    return list(dict.fromkeys(files))


def _report_unlisted(
    segments_file: Path, unlisted: list[Path], callbacks: BatchCallbacks, *, lacks_all: bool
) -> None:
    """Say which videos the segments file lacks. It is an error if it lacks them all."""
    cause = f'it has no segments for "{name_from_path(unlisted[0])}"'
    if len(unlisted) > 1:
        cause += f" and {len(unlisted) - 1} more"
    remedy = "A video's id must be its file name without the extension."
    error = UserError(segments_file, cause, remedy)
    if lacks_all:
        raise error
    callbacks.notice(f"{error} Those videos were skipped.")
