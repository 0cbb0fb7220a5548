"""Failures that a user can understand and mend."""

from os import PathLike


class UserError(Exception):
    """An expected failure, shown without a traceback: what it concerns, why, and what to do."""

    def __init__(self, subject: str | PathLike[str], cause: str, remedy: str) -> None:
        super().__init__(str(subject), cause, remedy)
        self.subject, self.cause, self.remedy = str(subject), cause.rstrip("."), remedy

    def __str__(self) -> str:
        return f"{self.subject}: {self.cause}. {self.remedy}"


class ModelError(UserError):
    """The model cannot run at all, so trying the next video is pointless."""


def error_summary(error: BaseException) -> str:
    """Return the first line of what a library says about a failure."""
    text = str(getattr(error, "strerror", None) or error).strip()
    return text.splitlines()[0].rstrip(".") if text else type(error).__name__
