"""The model process's lifetime: starting it, feeding it jobs, and noticing when it is gone."""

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
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Self

from dvcapp.core.errors import ModelError, UserError, error_summary
from dvcapp.core.jobs import Cancelled, Failed, Job, JobOutcome, Reply
from dvcapp.system import cache_eviction
from dvcapp.system.log import log_path, open_log
from dvcapp.system.memory import gc_disabled, keep_freed_memory

CANCEL_GRACE_S = 3.0
_CANCEL = "cancel"
_LOG = "model"  # it takes the process's tracebacks, and its libraries' chatter


class LocalRunner:
    """Runs one job at a time in a process that keeps its model loaded and is restarted at need."""

    def __init__(self, *, background: bool = False) -> None:
        """With `background`, the process gives way to playback when cores are scarce."""
        self._background = background
        self._child: tuple[BaseProcess, Connection[Any, Any]] | None = None
        self._job: Job | None = None
        self._kill_at: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pid(self) -> int | None:
        return self._child[0].pid if self._child else None

    def submit(self, job: Job) -> None:
        if self._job is not None:
            raise RuntimeError("a job is already running")
        if self._child is None or not self._child[0].is_alive():
            self.close()
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(target=_main, args=(theirs, self._background), daemon=True)
            process.start()
            theirs.close()
            self._child = process, ours
        self._job = job
        self._send(job)

    def interrupt(self) -> None:
        """Ask the job to stop at its next progress report, and keep the model loaded."""
        if self._job is not None:
            self._send(_CANCEL)

    def cancel(self) -> None:
        """Ask the job to stop; `poll` kills the process if it has not within the grace period."""
        if self._job is not None and self._kill_at is None:
            self._kill_at = time.monotonic() + CANCEL_GRACE_S
            self._send(_CANCEL)

    def poll(self, timeout_s: float = 0.0) -> Reply | None:
        """Return the running job's next reply, if one comes in time."""
        if self._child is None or self._job is None:
            return None
        (process, pipe), job = self._child, self._job
        try:
            if pipe.poll(timeout_s):
                reply: Reply = pipe.recv()
                if isinstance(reply, JobOutcome):
                    self._job = self._kill_at = None
                return reply
            if self._kill_at is None or time.monotonic() < self._kill_at:
                return None
        except (EOFError, OSError):
            process.join(1)
        ending = Cancelled() if self._kill_at else Failed(_died(job, process.exitcode))
        self.close()
        return ending

    def replies(self, job: Job) -> Iterator[Reply]:
        """Run a job, and yield its replies up to and including its ending."""
        self.submit(job)
        while self._job is not None:
            if (reply := self.poll(0.1)) is not None:
                yield reply

    def close(self) -> None:
        """Kill the process. That is safe, since it writes files only by renaming whole ones."""
        if self._child is not None:
            process, pipe = self._child
            process.kill()
            process.join()
            pipe.close()
        self._child = self._job = self._kill_at = None

    def _send(self, message: Job | str) -> None:
        with suppress(OSError):  # the process has died, which `poll` reports
            if self._child is not None:
                self._child[1].send(message)


def _died(job: Job, exit_code: int | None) -> UserError:
    how = f"signal {-exit_code}" if exit_code and exit_code < 0 else f"exit status {exit_code}"
    return UserError(
        job.source,
        f"the model process stopped unexpectedly ({how}), perhaps for lack of memory",
        "Saved work is kept. Close other programs and try again.",
    )


def _main(pipe: "Connection[Any, Any]", background: bool) -> None:
    """The model process. It listens before it imports torch, so it can always be stopped."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to handle
    if background and hasattr(os, "nice"):
        os.nice(10)
    # Torch's threads spin while they wait for each other, by default for 30 times as long. Beside
    # playback or any other work, that takes the processor from the thread that they wait for.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    keep_freed_memory()
    with suppress(OSError):
        with open_log(_LOG) as log:
            for descriptor in (1, 2):
                os.dup2(log.fileno(), descriptor)
        faulthandler.enable()
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
    cancelled = threading.Event()
    threading.Thread(target=_listen, args=(pipe, jobs, cancelled), daemon=True).start()
    worker = None
    while job := jobs.get():
        try:
            cache_eviction.evict_if_due()
            if worker is None:
                with gc_disabled():
                    worker = importlib.import_module("dvcapp.engine.worker").Worker()
                    gc.freeze()  # what the imports made stays, and need never be searched
            ending = worker.run(job, pipe.send, cancelled.is_set)
        except Exception as error:
            logging.exception("job failed: %s", job)
            ending = Failed(_unexpected(job, error))
        pipe.send(ending)


def _listen(
    pipe: "Connection[Any, Any]", jobs: "queue.SimpleQueue[Job]", cancelled: threading.Event
) -> None:
    with suppress(EOFError, OSError):
        while True:
            message = pipe.recv()
            if message == _CANCEL:
                cancelled.set()
            else:
                cancelled.clear()
                jobs.put(message)
    os._exit(0)  # the parent is gone


def _unexpected(job: Job, error: Exception) -> UserError:
    if isinstance(error, ImportError):
        cause = f"a library that it needs cannot be loaded ({error_summary(error)})"
        return ModelError("The model", cause, "Install dvcapp again.")
    return UserError(
        job.source,
        f"the model failed unexpectedly ({error_summary(error)})",
        f"Saved work is kept. Try again, or on the CPU; the details are in {log_path(_LOG)}.",
    )
