"""Print results to standard output, and status lines, warnings and errors to standard error."""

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
    """Write bytes to standard output, bypassing the terminal's text encoding."""
    try:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise  # The reader has gone, as with `| head`. Typer then exits quietly.
    except OSError as error:
        cause = f"it cannot be written ({error_summary(error)})"
        raise UserError("Standard output", cause, "Free some space on its disk.") from error


def print_lines(lines: Iterable[str]) -> None:
    """Write lines to standard output as UTF-8."""
    text = "".join(f"{line}\n" for line in lines)
    print_bytes(text.encode(errors="replace"))


def print_json(value: object) -> None:
    print_lines([json.dumps(value)])


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Write rows of equal length to standard output, in left-aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(cells).rstrip())
    print_lines(lines)
