"""Errors that a user can understand and fix."""

from os import PathLike


class UserError(Exception):
    """An expected failure, which is shown without a traceback.

    It reads as "subject: cause. Remedy". The subject is usually a file, the cause is a clause in
    lower case, and the remedy is a full sentence that says what to do.
    """

    def __init__(self, subject: str | PathLike[str], cause: str, remedy: str) -> None:
        super().__init__(str(subject), cause, remedy)  # pickling rebuilds it from these arguments
        self.subject = str(subject)
        self.cause = cause.rstrip(".")
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.subject}: {self.cause}. {self.remedy}"


class ModelError(UserError):
    """The model cannot run at all, so there is no point in trying the next video."""


def error_summary(error: BaseException) -> str:
    """Return the first line of an exception's message, or its type if it has no message."""
    # An OSError's `strerror` leaves out the error number and the path.
    message = str(getattr(error, "strerror", None) or error).strip()
    if not message:
        return type(error).__name__
    return message.splitlines()[0].rstrip(".")
