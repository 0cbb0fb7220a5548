"""How long jobs talk to whoever started them."""

from collections.abc import Iterator
from typing import Protocol, Self

DOWNLOADING = "Downloading"


class CancelledError(Exception):
    """Raised inside a job, at its next progress report, once the user has cancelled it."""


class ProgressReporter(Protocol):
    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        """Say how far a stage is; a total of 0 means unknown. May raise `CancelledError`."""

    def notice(self, text: str) -> None:
        """Tell the user something that does not stop the job."""


class NestedReporter:
    """Reports one item of many, in place of the stages within it. Downloads still show."""

    def __init__(self, reporter: ProgressReporter) -> None:
        """Until the first `start_item`, every stage shows."""
        self._reporter = reporter
        self._place: tuple[str, int, int] | None = None

    def start_item(self, stage: str, done: int, total: int) -> Self:
        self._place = stage, done, total
        self._reporter.progress(*self._place)
        return self

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        held = None if stage.startswith(DOWNLOADING) else self._place
        self._reporter.progress(*(held or (stage, done, total)))

    def notice(self, text: str) -> None:
        self._reporter.notice(text)


class NullReporter:
    """A reporter for callers with nobody to tell."""

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        pass

    def notice(self, text: str) -> None:
        pass


class ChangePreview(Protocol):
    """What an import or a merge would bring."""

    @property
    def summary(self) -> str: ...

    def contents(self) -> Iterator[str]:
        """Yield a line about each file."""

    def warnings(self) -> Iterator[str]: ...
