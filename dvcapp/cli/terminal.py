"""A job's progress, on standard error."""

import sys
from collections import deque
from collections.abc import Iterator
from typing import Self

from rich import progress
from rich.console import Console

from dvcapp.cli.printing import print_status
from dvcapp.core.jobs import Failed, Job, Notice, Progress, Reply
from dvcapp.runner.local import LocalRunner

_LOGGED_STEPS = 5  # lines for each stage, where there is no terminal to draw a bar on


class ProgressDisplay:
    """Shows a job's progress as a bar, or as a few lines in a log."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            console=console,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            disable=not console.is_interactive,
        )
        self._shown: tuple[str, int] = ("", 0)

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def show(self, reply: Reply) -> None:
        if isinstance(reply, Notice):
            print_status(reply.text)
        elif isinstance(reply, Progress):
            self._advance(reply)

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        self._advance(Progress(stage, done, total))

    def notice(self, text: str) -> None:
        print_status(text)

    def _advance(self, now: Progress) -> None:
        shown = now.stage, _LOGGED_STEPS * now.done // max(now.total, 1)
        if not self._bar.disable:
            if now.stage != self._shown[0]:
                for task in self._bar.task_ids:
                    self._bar.remove_task(task)
                self._bar.add_task(now.stage, total=now.total or None)
            self._bar.update(self._bar.task_ids[0], completed=now.done, total=now.total or None)
        elif shown != self._shown:
            print_status(f"  {now.stage}" + (f": {now.done} of {now.total}" if now.total else ""))
        self._shown = shown


def job_replies(job: Job, *, quiet: bool = False) -> Iterator[Reply]:
    """Run a job, and raise its error if it fails."""
    with LocalRunner() as runner, ProgressDisplay() as display:
        for reply in runner.replies(job):
            if isinstance(reply, Failed):
                raise reply.error
            if not quiet:
                display.show(reply)
            yield reply


def run_job(job: Job, output: object, *, quiet: bool = False) -> None:
    """Run a job that writes one file."""
    deque(job_replies(job, quiet=quiet), maxlen=0)
    if not quiet:
        print_status(f"Wrote {output}.")
