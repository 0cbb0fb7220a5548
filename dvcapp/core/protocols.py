"""How long jobs talk to whoever started them."""

from typing import Protocol


class CancelledError(Exception):
    """Raised inside a job, at its next progress report, once the user has cancelled it."""


class Reporter(Protocol):
    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        """Say how far a stage is; a total of 0 means unknown. May raise `CancelledError`."""

    def notice(self, text: str) -> None:
        """Tell the user something that does not stop the job."""


class Silent:
    """A reporter for callers with nobody to tell."""

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        pass

    def notice(self, text: str) -> None:
        pass
