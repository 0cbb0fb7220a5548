"""The interfaces through which long jobs report to whoever started them."""

from collections.abc import Iterator
from typing import Protocol, Self


class DownloadStage(str):
    """The label of a stage that downloads a model.

    It is displayed like any other label. Its type tells `NestedReporter` not to hide it.
    """


class CancelledError(Exception):
    """Raised inside a job, at its next progress report, once the user has cancelled it."""


class ProgressReporter(Protocol):
    """Receives a job's progress and notices."""

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        """Report how far a stage has come. A total of 0 means that it is unknown.

        Raises `CancelledError` if the user has cancelled the job.
        """

    def notice(self, text: str) -> None:
        """Tell the user something that does not stop the job."""


class NestedReporter:
    """Reports the progress of a loop over many items, and hides the stages within each item.

    Every inner report repeats the loop's position, so the job can still be cancelled inside an
    item. Downloads stay visible, and so does every stage before the first `start_item`.
    """

    def __init__(self, reporter: ProgressReporter) -> None:
        self._reporter = reporter
        self._loop_position: tuple[str, int, int] | None = None

    def start_item(self, stage: str, done: int, total: int) -> Self:
        """Report that the loop has finished `done` of `total` items."""
        self._loop_position = stage, done, total
        self._reporter.progress(stage, done, total)
        return self

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        if self._loop_position is None or isinstance(stage, DownloadStage):
            self._reporter.progress(stage, done, total)
        else:
            self._reporter.progress(*self._loop_position)

    def notice(self, text: str) -> None:
        self._reporter.notice(text)


class NullReporter:
    """A reporter that discards everything."""

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        pass

    def notice(self, text: str) -> None:
        pass


class ChangePreview(Protocol):
    """A description of what an import or a merge would add, to be shown before it is applied."""

    @property
    def summary(self) -> str:
        """The totals over all files."""

    def contents(self) -> Iterator[str]:
        """Yield one line about each file."""

    def warnings(self) -> Iterator[str]:
        """Yield one line about each thing that the user should check first."""
