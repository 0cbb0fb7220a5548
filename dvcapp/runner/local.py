"""Running jobs in a model process on this machine: starting it, talking to it and killing it."""

import faulthandler
import gc
import importlib
import logging
import multiprocessing
import os
import queue
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Self

from dvcapp.core.errors import ModelError, UserError, error_summary
from dvcapp.core.jobs import Cancelled, Failed, Job, JobOutcome, Reply
from dvcapp.system import cache_eviction, partial_downloads
from dvcapp.system.log import log_path, open_log
from dvcapp.system.memory import gc_disabled, keep_freed_memory
from dvcapp.system.spawning import start_process

CANCEL_GRACE_S = 3.0  # how long a cancelled job has to stop before its process is killed

_CANCEL_MESSAGE = "cancel"
_POLL_INTERVAL_S = 0.1
_BACKGROUND_NICENESS = 10
_LOG_NAME = "model"  # this log gets the process's tracebacks and whatever its libraries print
_STDOUT_FD = 1
_STDERR_FD = 2


@dataclass(frozen=True)
class _Child:
    """The model process, and the parent's end of the pipe to it."""

    process: BaseProcess
    pipe: "Connection[Any, Any]"


class LocalRunner:
    """Runs one job at a time in a child process, which keeps its model loaded between jobs.

    The process starts with the first job at the latest, and starts again if it has died.
    """

    def __init__(
        self, *, background: bool = False, environment: Mapping[str, str] | None = None
    ) -> None:
        """With `background`, the process runs at a low priority, so that playback stays smooth.

        `environment` has variables to set in the process, besides those of this one.
        """
        self._background = background
        self._environment = environment
        self._child: _Child | None = None
        self._job: Job | None = None
        self._kill_deadline: float | None = None  # by `time.monotonic`; set by `cancel`

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pid(self) -> int | None:
        """The id of the model process, or None if there is none."""
        return self._child.process.pid if self._child else None

    @property
    def is_busy(self) -> bool:
        """Whether a job has been submitted, and its outcome has not been read yet."""
        return self._job is not None

    def start(self) -> None:
        """Start the process, unless it is running. It needs seconds to import torch."""
        if self._child is None or not self._child.process.is_alive():
            self.close()
            self._child = _start_child(self._environment, background=self._background)

    def submit(self, job: Job) -> None:
        """Start a job. Its replies must then be read with `poll`, up to its outcome."""
        if self._job is not None:
            raise RuntimeError("a job is already running")
        self.start()
        self._job = job
        self._send(job)

    def interrupt(self) -> None:
        """Ask the job to stop at its next progress report. The process is never killed for it."""
        if self._job is not None:
            self._send(_CANCEL_MESSAGE)

    def cancel(self) -> None:
        """Ask the job to stop. If it has not after `CANCEL_GRACE_S`, `poll` kills the process."""
        if self._job is not None and self._kill_deadline is None:
            self._kill_deadline = time.monotonic() + CANCEL_GRACE_S
            self._send(_CANCEL_MESSAGE)

    def poll(self, timeout_s: float = 0.0) -> Reply | None:
        """Return the running job's next reply, or None if none arrives in time.

        If the process has died or has to be killed, the reply is `Failed` or `Cancelled`.
        """
        if self._child is None or self._job is None:
            return None
        child = self._child
        job = self._job
        try:
            if child.pipe.poll(timeout_s):
                reply: Reply = child.pipe.recv()
                if isinstance(reply, JobOutcome):
                    self._forget_job()
                return reply
            if self._kill_deadline is None or time.monotonic() < self._kill_deadline:
                return None
        except (EOFError, OSError):
            child.process.join(timeout=1)  # so that its exit code is known

        outcome: JobOutcome
        if self._kill_deadline is not None:
            outcome = Cancelled()
        else:
            outcome = Failed(_process_died_error(job, child.process.exitcode))
        self.close()
        return outcome

    def replies(self, job: Job) -> Iterator[Reply]:
        """Run a job and yield its replies, the last of which is its outcome."""
        self.submit(job)
        while self._job is not None:
            reply = self.poll(_POLL_INTERVAL_S)
            if reply is not None:
                yield reply

    def close(self) -> None:
        """Kill the process. That is safe at any moment, because it writes all files atomically."""
        if self._child is not None:
            process = self._child.process
            partial_files = []
            if self._job is not None and process.pid is not None and process.is_alive():
                partial_files = partial_downloads.open_partial_files(process.pid)
            process.kill()
            process.join()
            partial_downloads.delete_files(partial_files)
            self._child.pipe.close()
            self._child = None
        self._forget_job()

    def _forget_job(self) -> None:
        self._job = None
        self._kill_deadline = None

    def _send(self, message: Job | str) -> None:
        if self._child is not None:
            with suppress(OSError):  # the process has died, which `poll` will report
                self._child.pipe.send(message)


def _start_child(environment: Mapping[str, str] | None, *, background: bool) -> _Child:
    context = multiprocessing.get_context("spawn")
    parent_end, child_end = context.Pipe()
    process = context.Process(target=_child_main, args=(child_end, background), daemon=True)
    start_process(process, environment)
    child_end.close()
    return _Child(process, parent_end)


def _process_died_error(job: Job, exit_code: int | None) -> UserError:
    if exit_code is not None and exit_code < 0:
        status = f"signal {-exit_code}"
    else:
        status = f"exit status {exit_code}"
    return UserError(
        job.source,
        f"the model process stopped unexpectedly ({status}), perhaps for lack of memory",
        "Saved work is kept. Close other programs and try again.",
    )


# Everything below runs in the model process.


def _child_main(pipe: "Connection[Any, Any]", background: bool) -> None:
    """Run jobs until the parent closes the pipe.

    The pipe is read on a thread that starts before torch is imported, so the process can be
    stopped at any moment.
    """
    _configure_process(background=background)
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
    cancelled = threading.Event()
    threading.Thread(target=_receive_messages, args=(pipe, jobs, cancelled), daemon=True).start()
    worker: Future[Any] = Future()  # if it cannot be created, every job fails with the reason
    try:
        worker.set_result(_create_worker())
    except Exception as error:
        worker.set_exception(error)
    while True:
        job = jobs.get()
        try:
            cache_eviction.evict_if_due()
            outcome = worker.result().run(job, pipe.send, cancelled.is_set)
        except Exception as error:
            logging.exception("job failed: %s", job)
            outcome = Failed(_unexpected_error(job, error))
        pipe.send(outcome)


def _configure_process(*, background: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl+C
    if background and hasattr(os, "nice"):
        os.nice(_BACKGROUND_NICENESS)
    # Torch's OpenMP threads busy-wait for each other, by default for 30 times as long as this.
    # When playback or other work is running, that takes the CPU from the thread they wait for.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    keep_freed_memory()
    with suppress(OSError):
        with open_log(_LOG_NAME) as log:
            os.dup2(log.fileno(), _STDOUT_FD)
            os.dup2(log.fileno(), _STDERR_FD)
        faulthandler.enable()


def _create_worker() -> Any:
    """Import the engine, and with it torch. The parent process must never import either."""
    with gc_disabled():
        worker = importlib.import_module("dvcapp.engine.worker").Worker()
        gc.freeze()  # what the imports created is permanent, so collections need not scan it
    return worker


def _receive_messages(
    pipe: "Connection[Any, Any]", jobs: "queue.SimpleQueue[Job]", cancelled: threading.Event
) -> None:
    with suppress(EOFError, OSError):
        while True:
            message = pipe.recv()
            if message == _CANCEL_MESSAGE:
                cancelled.set()
            else:
                cancelled.clear()
                jobs.put(message)
    try:  # the parent has gone
        partial_downloads.delete_files(partial_downloads.open_partial_files(os.getpid()))
    finally:
        os._exit(0)


def _unexpected_error(job: Job, error: Exception) -> UserError:
    if isinstance(error, ImportError):
        cause = f"a library that it needs cannot be loaded ({error_summary(error)})"
        return ModelError("The model", cause, "Install dvcapp again.")
    return UserError(
        job.source,
        f"the model failed unexpectedly ({error_summary(error)})",
        f"Saved work is kept. Try again, or use the CPU. The details are in {log_path(_LOG_NAME)}.",
    )
