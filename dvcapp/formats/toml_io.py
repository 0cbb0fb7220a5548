"""Read the files of settings that people type in TOML. JSON with the same keys is read too."""

import re
import tomllib
from pathlib import Path
from typing import Any

from dvcapp.core.errors import UserError, error_summary
from dvcapp.formats.text_io import invalid_json_error, nesting_error, parse_json, read_text

_CODE_FENCE = re.compile(r"(\s*)```\w*(\n.*\n)```\s*", re.DOTALL)
_CURLY_QUOTES = re.compile(r"[=\[,]\s*[\u2018\u201c-\u201e]")


def read_toml(path: Path, remedy: str) -> dict[str, Any]:
    """Return a file's values. `remedy` is for the errors that have no more specific one."""
    text = re.sub(r"\r+\n?", "\n", read_text(path))
    if fenced := _CODE_FENCE.fullmatch(text):  # it was copied from a page of Markdown
        text = fenced[1] + fenced[2]
    if text.lstrip().startswith("{"):
        data = _parse_json(text, path)
    else:
        data = _parse_toml(text, path, remedy)
    if not data:
        raise UserError(path, "it is empty", remedy)
    return data


def _parse_json(text: str, path: Path) -> dict[str, Any]:
    try:
        data: dict[str, Any] = parse_json(text, path)
    except ValueError as error:
        raise invalid_json_error(path, error) from error
    return data


def _parse_toml(text: str, path: Path, remedy: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError as error:
        raise nesting_error(path) from error
    except ValueError as error:
        if _CURLY_QUOTES.search(text):
            remedy = 'Put straight quotes (") around its values, and not curly ones.'
        elif "\N{NO-BREAK SPACE}" in text:
            remedy = "Replace its no-break spaces, which come from copying, with ordinary ones."
        raise UserError(path, f"it is not valid TOML: {error_summary(error)}", remedy) from error
