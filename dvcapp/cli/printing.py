"""Warnings on standard error, and results on standard output."""

import json
import sys
from collections.abc import Iterable, Sequence

from dvcapp.core.errors import UserError, reason


def say(text: object) -> None:
    print(text, file=sys.stderr, flush=True)


def warn(text: str) -> None:
    say(f"Warning: {text}")


def complain(error: Exception) -> None:
    say(f"Error: {error}")


def emit(content: bytes) -> None:
    """Write a result as UTF-8, whatever the terminal's encoding."""
    try:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = f"it cannot be written ({reason(error)})"
        raise UserError("Standard output", cause, "Make room on its disk.") from error


def emit_lines(lines: Iterable[str]) -> None:
    emit("".join(f"{line}\n" for line in lines).encode(errors="replace"))


def emit_json(value: object) -> None:
    emit_lines([json.dumps(value)])


def emit_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    emit_lines("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
