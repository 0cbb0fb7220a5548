"""Keeping text from being run as a spreadsheet's formula."""

import re

# A spreadsheet runs such a cell, unless an apostrophe leads. Text that already has apostrophes
# there gets one more, so that taking one away always gives the text back.
_FORMULA = r"'*\s*[=+\-@]|'*[\t\r]"
_NEEDS_GUARD, _GUARDED = re.compile(_FORMULA), re.compile(f"'(?:{_FORMULA})")


def escape_formula(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _NEEDS_GUARD.match(value) else value


def unescape_formula(cell: str) -> str:
    return cell[1:] if _GUARDED.match(cell) else cell
