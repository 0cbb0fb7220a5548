"""Run a job in the model process, and show its progress on standard error."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from rich import progress
from rich.console import Console

from dvcapp.cli.printing import escape_controls, print_status
from dvcapp.core.jobs import Failed, Job, Notice, Progress, Reply
from dvcapp.runner.local import LocalRunner

# Without a terminal to draw a bar on, a line is logged for each of this many steps of a stage.
_LOGGED_STEPS = 5


class ProgressDisplay:
    """Shows a job's progress as a bar in a terminal, or as a few lines in a log.

    It is a context manager, and it implements `ProgressReporter`.
    """

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._is_interactive = console.is_interactive
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            console=console,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            disable=not self._is_interactive,
        )
        self._stage = ""
        self._logged_step = 0

    def __enter__(self) -> Self:
        if self._is_interactive:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_interactive:
            self._bar.stop()

    def show(self, reply: Reply) -> None:
        """Show a notice or a progress report from the model process. Ignore other replies."""
        if isinstance(reply, Notice):
            self.notice(reply.text)
        elif isinstance(reply, Progress):
            self.progress(reply.stage, reply.done, reply.total)

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        if self._is_interactive:
            self._update_bar(stage, done, total)
        else:
            self._log_progress(stage, done, total)
        self._stage = stage

    def notice(self, text: str) -> None:
        print_status(text)

    def _update_bar(self, stage: str, done: int, total: int) -> None:
        known_total = total if total else None
        if stage != self._stage:
            for task_id in self._bar.task_ids:
                self._bar.remove_task(task_id)
            self._bar.add_task(escape_controls(stage), total=known_total)
        self._bar.update(self._bar.task_ids[0], completed=done, total=known_total)

    def _log_progress(self, stage: str, done: int, total: int) -> None:
        step = _LOGGED_STEPS * done // max(total, 1)
        if stage == self._stage and step == self._logged_step:
            return
        self._logged_step = step
        if total:
            print_status(f"  {stage}: {done} of {total}")
        else:
            print_status(f"  {stage}")


def job_replies(job: Job, *, quiet: bool = False) -> Iterator[Reply]:
    """Run a job and yield its replies, showing its progress. Raises the job's error if it fails."""
    with LocalRunner() as runner:
        yield from shown_replies(runner, job, quiet=quiet)


def shown_replies(runner: LocalRunner, job: Job, *, quiet: bool = False) -> Iterator[Reply]:
    """Do what `job_replies` does, in a model process that outlives the job."""
    with ProgressDisplay() as display:
        for reply in runner.replies(job):
            if isinstance(reply, Failed):
                raise reply.error
            if not quiet:
                display.show(reply)
            yield reply


def run_job(job: Job, output: Path, *, quiet: bool = False) -> None:
    """Run a job whose only result is the file `output`."""
    for _ in job_replies(job, quiet=quiet):
        pass
    if not quiet:
        print_status(f"Wrote {output}.")
