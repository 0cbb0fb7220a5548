"""The log of unexpected errors. It stays on this machine."""

import platform
import traceback
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TextIO

from dvcapp.core.errors import UserError, error_summary
from dvcapp.system import paths

_MOST_BYTES = 1_000_000  # then it becomes NAME.log.1


def log_path(name: str = "dvcapp") -> Path:
    return paths.cache_folder() / f"{name}.log"


def open_log(name: str = "dvcapp") -> TextIO:
    """Open a log to add to. Raises `OSError`."""
    path = log_path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):
        if path.stat().st_size > _MOST_BYTES:
            path.replace(path.with_suffix(".log.1"))
    return path.open("a", encoding="utf-8", errors="replace")


def format_error_report(error: BaseException) -> str:
    head = f"dvcapp {paths.version()}, Python {platform.python_version()}, {platform.system()}"
    return f"{head}\n{''.join(traceback.format_exception(error))}"


def log_unexpected_error(error: BaseException) -> UserError:
    """Write an error to the log, and return what to tell the user."""
    remedy = "Saved edits are safe."
    with suppress(OSError):
        with open_log() as log:
            log.write(f"\n{datetime.now():%Y-%m-%d %H:%M:%S} {format_error_report(error)}")
        remedy += f" The details, for a bug report, are in {log_path()}."
    cause = f"something unexpected went wrong ({type(error).__name__}: {error_summary(error)})"
    return UserError("dvcapp", cause, remedy)
