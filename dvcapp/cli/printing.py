"""Warnings on standard error, and results on standard output."""

import json
import sys
from collections.abc import Iterable, Sequence

from dvcapp.core.errors import UserError, error_summary


def print_status(text: object) -> None:
    print(text, file=sys.stderr, flush=True)


def print_warning(text: str) -> None:
    print_status(f"Warning: {text}")


def print_error(error: Exception) -> None:
    print_status(f"Error: {error}")


def print_bytes(content: bytes) -> None:
    """Write a result as UTF-8, whatever the terminal's encoding."""
    try:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = f"it cannot be written ({error_summary(error)})"
        raise UserError("Standard output", cause, "Make room on its disk.") from error


def print_lines(lines: Iterable[str]) -> None:
    print_bytes("".join(f"{line}\n" for line in lines).encode(errors="replace"))


def print_json(value: object) -> None:
    print_lines([json.dumps(value)])


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print_lines("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
