"""The driver of a batch that many workers draft. It alone reads and writes the project.

Each file passes through three stages. A thread here takes its fingerprint, a worker probes it, and
then workers run its tasks. Only a few files for each worker are under way at any time.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.excerpts import file_of
from dvcapp.core.jobs import Failed, ProbedVideo, ProbeJob, Reply
from dvcapp.core.text import pluralize
from dvcapp.media.probe import fingerprint, probe
from dvcapp.runner.pool import MAX_JOBS_TOGETHER, PoolJob, WorkerPool
from dvcapp.store.database import ProjectError
from dvcapp.workflows.drafting.batch_report import BatchCallbacks, BatchResult
from dvcapp.workflows.drafting.eta import ThroughputMeter
from dvcapp.workflows.drafting.planning import BatchPlanner
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.namesakes import NameResolver
from dvcapp.workflows.videos import register_video

_TURNS_PER_WORKER = 3  # that are under way, so that no worker waits while the driver writes
_PROGRESS_INTERVAL_S = 10


@dataclass(eq=False)
class _NewFile:
    """A file that is not yet registered in the project."""

    path: Path
    name: str
    fingerprint: Future[str]
    probe_replies: Future[list[Reply]] | None = None  # set once the fingerprint is known


@dataclass(eq=False)
class _RunningTask:
    """A task that the pool has, and the tasks of the same video that must wait for it."""

    task: DraftTask
    replies: Future[list[Reply]]
    later_tasks: Iterator[DraftTask]


class PoolDriver:
    """Keeps a pool's workers busy, and saves each run whole, in one transaction.

    A driver that is killed thus leaves each video either drafted or not, and the same command
    does the rest. All that has arrived meanwhile shares a transaction, because the disk takes as
    long to commit one run as fifty.
    """

    def __init__(
        self,
        planner: BatchPlanner,
        pool: WorkerPool,
        callbacks: BatchCallbacks,
        result: BatchResult,
    ) -> None:
        self._planner = planner
        self._project = planner.project
        self._pool = pool
        self._callbacks = callbacks
        self._result = result
        self._names = NameResolver()
        self._meter = ThroughputMeter()
        self._new_files: list[_NewFile] = []  # in the order in which the user gave them
        self._running: list[_RunningTask] = []
        self._seen_video_ids: set[str] = set()
        self._reports: list[Callable[[], None]] = []  # calls that wait for the next commit
        self._fatal_error: ModelError | None = None

    def draft(self, files: Sequence[Path]) -> None:
        """Draft the files. Before it raises an error, it saves the runs that have arrived."""
        waiting = deque(files)
        next_progress_s = 0.0
        files_at_once = MAX_JOBS_TOGETHER if self._planner.model_drafts_ahead else 1
        max_under_way = _TURNS_PER_WORKER * files_at_once * self._pool.size
        with ThreadPoolExecutor() as readers:
            while waiting or self._count_under_way():
                while waiting and self._count_under_way() < max_under_way:
                    path = waiting.popleft()
                    name = self._planner.name_of(path)
                    self._new_files.append(_NewFile(path, name, readers.submit(_fingerprint, path)))
                if time.monotonic() >= next_progress_s:
                    next_progress_s = time.monotonic() + _PROGRESS_INTERVAL_S
                    self._report_progress(len(waiting) + self._count_under_way(), len(files))
                wait(self._awaited(), _PROGRESS_INTERVAL_S, FIRST_COMPLETED)
                self._advance()

    def _count_under_way(self) -> int:
        return len(self._new_files) + len(self._running)

    def _report_progress(self, remaining: int, total: int) -> None:
        workers = pluralize(self._pool.size, "worker")
        if self._pool.ready_count < self._pool.size:
            workers = f"{self._pool.ready_count} of {workers} ready"
        self._callbacks.progress(self._meter.annotate(workers, remaining), total - remaining, total)

    def _awaited(self) -> list[Future[Any]]:
        """Return the futures whose end gives the driver something to do."""
        futures: list[Future[Any]] = [running.replies for running in self._running]
        futures += [new.fingerprint for new in self._new_files if new.probe_replies is None]
        futures += [new.probe_replies for new in self._first_namesakes() if new.probe_replies]
        return futures

    def _first_namesakes(self) -> list[_NewFile]:
        """Return the first new file of each name.

        The others wait for it, so that "clip" and "clip-2" do not depend on which worker is faster.
        """
        first_by_name: dict[str, _NewFile] = {}
        for new in self._new_files:
            first_by_name.setdefault(new.name, new)
        return list(first_by_name.values())

    def _advance(self) -> None:
        """Take every file whose present stage has ended to its next one."""
        for new in list(self._new_files):
            if new.probe_replies is None and new.fingerprint.done():
                self._start_probe(new)
        probed = self._take_probed_files()
        ended = [running for running in self._running if running.replies.done()]
        if probed or ended:
            with self._project.database.begin_write():
                for running in ended:
                    self._running.remove(running)
                    with self._reporting_failure():
                        self._save(running)
                for path, name, media in probed:
                    with self._reporting_failure():
                        self._register(name, replace(media, path=path))

        reports, self._reports = self._reports, []
        for report in reports:
            report()
        if self._fatal_error is not None:
            raise self._fatal_error

    def _start_probe(self, new: _NewFile) -> None:
        new.probe_replies = Future()
        try:
            file_fingerprint = new.fingerprint.result()
        except UserError as error:
            new.probe_replies.set_result([Failed(error)])
            return
        known = self._find_drafted(new.path, file_fingerprint)
        if known is None:
            job = ProbeJob(new.path.resolve())
            new.probe_replies = self._pool.submit(PoolJob(job, file_fingerprint))
        else:
            new.probe_replies.set_result([known])

    def _find_drafted(self, path: Path, file_fingerprint: str) -> ProbedVideo | None:
        """Return what the project knows of a file that it has drafted, so that resuming is fast."""
        if self._planner.again or self._project.database.is_blank:
            return None
        for video in self._project.videos.find_by_fingerprint(file_fingerprint):
            if self._project.runs.last_finished_request(video.id) is not None:
                return ProbedVideo(path, file_fingerprint, video.duration_us)
        return None

    def _take_probed_files(self) -> list[tuple[Path, str, ProbedVideo]]:
        """Remove the files whose turn has come to be registered, and return the readable ones."""
        probed = []
        for new in self._first_namesakes():
            if new.probe_replies is None or not new.probe_replies.done():
                continue
            self._new_files.remove(new)
            with self._reporting_failure():
                for reply in new.probe_replies.result():
                    if isinstance(reply, Failed):
                        raise reply.error
                    if isinstance(reply, ProbedVideo):
                        probed.append((new.path, new.name, reply))
        return probed

    def _register(self, name: str, media: ProbedVideo) -> None:
        video = register_video(self._project, media, name, self._warn, self._names)
        is_repeat = video.id in self._seen_video_ids  # such as a link to a file that is under way
        self._seen_video_ids.add(video.id)
        tasks = self._planner.tasks_for(media.path, video, self._warn)
        if is_repeat or not self._submit_next(tasks):
            self._result.already_done += 1

    def _submit_next(self, tasks: Iterator[DraftTask]) -> bool:
        """Give a video's next task to the pool, and return whether there was one."""
        task = next(tasks, None)
        if task is None:
            return False
        can_draft_ahead = self._planner.can_draft_ahead(task.job)
        replies = self._pool.submit(PoolJob(task.job, str(task.video.fingerprint), can_draft_ahead))
        self._running.append(_RunningTask(task, replies, tasks))
        self._meter.start()
        return True

    def _save(self, running: _RunningTask) -> None:
        task = running.task
        for reply in running.replies.result():
            task.save_reply(self._project, reply)
            if isinstance(reply, Failed):
                raise reply.error
            self._reports.append(partial(self._callbacks.on_reply, task.video, reply))
        if not self._submit_next(running.later_tasks):
            self._result.drafted += 1
            self._meter.count_videos()

    def _warn(self, text: str) -> None:
        self._reports.append(partial(self._callbacks.notice, text))

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        """Within the block, an error ends only one file's work, and the transaction goes on."""
        try:
            yield
        except ProjectError:
            raise
        except ModelError as error:
            self._fatal_error = self._fatal_error or error
        except UserError as error:
            self._reports.append(partial(self._callbacks.on_failure, error))
            self._result.failed += 1


def _fingerprint(path: Path) -> str:
    """Return a file's fingerprint. Raises `UserError` if the file cannot be read."""
    with suppress(OSError):
        if file_of(path).is_file():
            return fingerprint(path)
    return probe(path).fingerprint  # this explains what is wrong with it
