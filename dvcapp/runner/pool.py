"""A pool of workers, each of which has a model process and runs one whole job at a time."""

import os
import queue
import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol, Self

import psutil

from dvcapp.core.errors import UserError
from dvcapp.core.jobs import (
    AnalyzeJob,
    DraftAheadJob,
    Failed,
    Job,
    Notice,
    ProbeJob,
    Progress,
    Reply,
    VideoJob,
)
from dvcapp.runner.local import LocalRunner

MAX_RETRIES = 2  # of a job whose process has died. The video itself may be what kills it.
MAX_JOBS_TOGETHER = 8  # of short videos, which a worker takes at once and drafts ahead
STOP_CHECK_INTERVAL_S = 0.2
THREADS_VARIABLE = "OMP_NUM_THREADS"  # torch and NumPy both read it when they are imported

_GPUS_VARIABLE = "CUDA_VISIBLE_DEVICES"


@dataclass(frozen=True)
class PoolJob:
    """A job, with the fingerprint by which another machine can recognise its video."""

    job: ProbeJob | VideoJob
    fingerprint: str
    can_draft_ahead: bool = False  # whether it may be part of a `DraftAheadJob`
    upcoming: tuple["PoolJob", ...] = ()  # the worker's next jobs, to draft ahead with this one


_Waiting = tuple[PoolJob, Future[list[Reply]]]


class ProcessDiedError(UserError):
    """A model process ended in the middle of a job, which may succeed in a new process."""


class PoolWorker(Protocol):
    """One worker, which only its own thread of the pool uses. Waits end once `stop` is set."""

    def wait_until_ready(self, stop: threading.Event) -> None:
        """Wait until the worker can take a job. Raises `ModelError` if it never will."""

    def run(self, request: PoolJob, stop: threading.Event) -> list[Reply] | None:
        """Return a job's replies up to its outcome, or None if another worker must run it."""

    def close(self) -> None:
        """End the worker's process."""


class WorkerPool:
    """Gives each job to the next worker that is free, or several if they can be drafted ahead.

    A job's replies come all at once, when it has ended. So nothing is left of an attempt that was
    cut short, and a job can be repeated without doubling anything.
    """

    def __init__(self, workers: Sequence[PoolWorker]) -> None:
        self.size = len(workers)
        # Not a `SimpleQueue`: in Python 3.11, its `get` can ignore the timeout if threads compete.
        self._waiting: queue.Queue[_Waiting] = queue.Queue()
        self._ready_workers: set[PoolWorker] = set()
        self._stop = threading.Event()
        self._threads = [
            threading.Thread(target=self._serve, args=(worker,), daemon=True) for worker in workers
        ]
        for thread in self._threads:
            thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def ready_count(self) -> int:
        """How many workers have started, and have not been lost since."""
        return len(self._ready_workers)

    def submit(self, request: PoolJob) -> Future[list[Reply]]:
        """Queue a job. The future's result is its replies, without those that report progress."""
        future: Future[list[Reply]] = Future()
        self._waiting.put((request, future))
        return future

    def close(self) -> None:
        """End all workers, and abandon the jobs that have not ended."""
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _serve(self, worker: PoolWorker) -> None:
        try:
            while not self._stop.is_set():
                try:
                    worker.wait_until_ready(self._stop)
                except Exception as error:
                    self._fail_next_job(error)
                    return
                self._ready_workers.add(worker)
                self._run_jobs(worker)
                self._ready_workers.discard(worker)
        finally:
            worker.close()

    def _run_jobs(self, worker: PoolWorker) -> None:
        """Run jobs until the worker is lost or the pool is closed."""
        while taken := self._take_jobs():
            upcoming = tuple(request for request, _ in taken[1:] if request.can_draft_ahead)
            for index, (request, future) in enumerate(taken):
                if index == 0:
                    request = replace(request, upcoming=upcoming)
                try:
                    replies = worker.run(request, self._stop)
                except Exception as error:
                    future.set_exception(error)
                    continue
                if replies is None:
                    for unfinished in taken[index:]:
                        self._waiting.put(unfinished)
                    return
                future.set_result(replies)

    def _take_jobs(self) -> list[_Waiting]:
        """Wait for a job, and take with it the next ones that can be drafted ahead together.

        A worker takes only its share of those that wait, so that all end at about the same time.
        """
        first = self._next_job()
        if first is None:
            return []
        limit = min(MAX_JOBS_TOGETHER, 1 + self._waiting.qsize() // self.size)
        taken = [first]
        request, _ = first
        with suppress(queue.Empty):
            while request.can_draft_ahead and len(taken) < limit:
                request, future = self._waiting.get_nowait()
                taken.append((request, future))
        return taken

    def _fail_next_job(self, error: Exception) -> None:
        """Pass an error to the pool's user, who is waiting for nothing but jobs."""
        waiting = self._next_job()
        if waiting is not None:
            _, future = waiting
            future.set_exception(error)

    def _next_job(self) -> _Waiting | None:
        while not self._stop.is_set():
            try:
                return self._waiting.get(timeout=STOP_CHECK_INTERVAL_S)
            except queue.Empty:
                continue
        return None


class LocalWorker:
    """A model process on this machine. Implements `PoolWorker`."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._runner = LocalRunner(environment=environment)

    def wait_until_ready(self, stop: threading.Event) -> None:
        pass  # the process starts with the first job

    def run(self, request: PoolJob, stop: threading.Event) -> list[Reply] | None:
        upcoming = [each.job for each in request.upcoming]
        notices = draft_ahead(self._runner, [request.job, *upcoming], stop)
        for _ in range(1 + MAX_RETRIES):
            if stop.is_set():
                return None
            try:
                replies = collect_replies(self._runner, request.job, stop)
                return None if replies is None else [*notices, *replies]
            except ProcessDiedError as error:
                last_error = error
        return [*notices, Failed(last_error)]

    def close(self) -> None:
        self._runner.close()


def draft_ahead(runner: LocalRunner, jobs: Sequence[Job], stop: threading.Event) -> list[Notice]:
    """Have a process draft its coming jobs together, if there are several, and return its notices.

    A failure is not reported, since the job that has caused it will fail again by itself.
    """
    analyze_jobs = [job for job in jobs if isinstance(job, AnalyzeJob)]
    replies = None
    if len(analyze_jobs) > 1:
        with suppress(ProcessDiedError):
            replies = collect_replies(runner, DraftAheadJob.of(analyze_jobs), stop)
    return [reply for reply in replies or () if isinstance(reply, Notice)]


def collect_replies(runner: LocalRunner, job: Job, stop: threading.Event) -> list[Reply] | None:
    """Run a job, and return its replies other than `Progress`, or None if `stop` is set first.

    Raises `ProcessDiedError` if the model process dies.
    """
    replies: list[Reply] = []
    runner.submit(job)
    while runner.is_busy:
        if stop.is_set():
            return None
        reply = runner.poll(STOP_CHECK_INTERVAL_S)
        if isinstance(reply, Failed) and runner.pid is None:
            raise ProcessDiedError(reply.error.subject, reply.error.cause, reply.error.remedy)
        if reply is not None and not isinstance(reply, Progress):
            replies.append(reply)
    return replies


def worker_environments(count: int, gpu_indices: Iterable[int]) -> list[dict[str, str]]:
    """Return the variables that give each local worker its share of the cores, and one GPU.

    `gpu_indices` are CUDA devices as torch numbers them here. They are dealt out in turn.
    """
    threads = os.environ.get(THREADS_VARIABLE) or str(max(1, _usable_core_count() // count))
    environments = [{THREADS_VARIABLE: threads} for _ in range(count)]
    # If the user has hidden some GPUs, torch's numbers are positions in the list of the others.
    visible = os.environ.get(_GPUS_VARIABLE)
    gpus = [visible.split(",")[index].strip() if visible else str(index) for index in gpu_indices]
    if gpus:
        for number, environment in enumerate(environments):
            environment[_GPUS_VARIABLE] = gpus[number % len(gpus)]
    return environments


def _usable_core_count() -> int:
    """Return the number of physical cores, or fewer if a scheduler such as Slurm allows fewer."""
    count: int = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        count = min(count, len(os.sched_getaffinity(0)))
    return count
