"""Print results to standard output, and status lines, warnings and errors to standard error."""

import io
import json
import re
import sys
from collections.abc import Iterable, Sequence

from dvcapp.core.errors import UserError, error_summary

# All control codes but tabs and line ends, and the codes that reverse the direction of text.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202d\u202e]|\r(?!\n)")


def use_utf8_output() -> None:
    """Make `print` and the help write UTF-8 to standard output, as the functions below do.

    On Windows, a pipe or a file would otherwise get a code page that lacks α and most alphabets.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors, newline="\n")


def escape_controls(text: str) -> str:
    """Spell out the characters that a terminal would obey. Captions and names may hold any."""
    return _CONTROL_CHARACTER.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def print_status(text: object) -> None:
    print(escape_controls(str(text)), file=sys.stderr, flush=True)


def print_warning(text: str) -> None:
    print_status(f"Warning: {text}")


def print_error(error: Exception) -> None:
    print_status(f"Error: {error}")


def _print_bytes(content: bytes) -> None:
    """Write bytes to standard output, bypassing the terminal's text encoding."""
    try:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise  # The reader has gone, as with `| head`. Typer then exits quietly.
    except OSError as error:
        cause = f"it cannot be written ({error_summary(error)})"
        raise UserError("Standard output", cause, "Free some space on its disk.") from error


def print_file(content: bytes) -> None:
    """Write a file's content to standard output: exactly, unless a terminal shows it."""
    if sys.stdout.isatty():
        content = escape_controls(content.decode(errors="replace")).encode()
    _print_bytes(content)


def print_lines(lines: Iterable[str]) -> None:
    """Write lines to standard output as UTF-8."""
    text = "".join(f"{line}\n" for line in lines)
    _print_bytes(escape_controls(text).encode(errors="replace"))


def print_json(value: object) -> None:
    print_lines([json.dumps(value)])


def print_table(rows: Sequence[Sequence[str]]) -> None:
    print_lines(format_table(rows))


def format_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return rows of equal length as lines with left-aligned columns."""
    rows = [[escape_controls(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(cells).rstrip())
    return lines
