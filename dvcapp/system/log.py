"""The log of unexpected errors. It is never sent anywhere."""

import platform
import traceback
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TextIO

from dvcapp.core.errors import UserError, error_summary
from dvcapp.system import paths

_MAX_LOG_BYTES = 1_000_000  # a larger log is rotated to NAME.log.1


def log_path(name: str = "dvcapp") -> Path:
    return paths.cache_folder() / f"{name}.log"


def open_log(name: str = "dvcapp") -> TextIO:
    """Open a log for appending, after rotating it if it is large. Raises `OSError`."""
    path = log_path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):
        if path.stat().st_size > _MAX_LOG_BYTES:
            path.replace(path.with_suffix(".log.1"))
    return path.open("a", encoding="utf-8", errors="replace")


def format_error_report(error: BaseException) -> str:
    """Return the versions and the traceback that a bug report needs."""
    versions = f"dvcapp {paths.version()}, Python {platform.python_version()}, {platform.system()}"
    return f"{versions}\n{''.join(traceback.format_exception(error))}"


def log_unexpected_error(error: BaseException) -> UserError:
    """Write an error to the log, and return a `UserError` that tells the user about it."""
    remedy = "Saved edits are safe."
    with suppress(OSError):  # if the log cannot be written, the message does not mention it
        with open_log() as log:
            log.write(f"\n{datetime.now():%Y-%m-%d %H:%M:%S} {format_error_report(error)}")
        remedy += f" The details, for a bug report, are in {log_path()}."
    cause = f"something unexpected went wrong ({type(error).__name__}: {error_summary(error)})"
    return UserError("dvcapp", cause, remedy)
