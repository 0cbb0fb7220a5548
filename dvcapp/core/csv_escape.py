"""Escape CSV cells that a spreadsheet would otherwise run as formulas."""

import re

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. Text that
# already starts with apostrophes gets one more, so that removing one always restores the text.
_FORMULA_START = r"'*\s*[=+\-@]|'*[\t\r]"
_NEEDS_ESCAPE = re.compile(_FORMULA_START)
_IS_ESCAPED = re.compile(f"'(?:{_FORMULA_START})")


def escape_formula(value: object) -> object:
    """Put an apostrophe before text that looks like a formula. Other values pass unchanged."""
    if isinstance(value, str) and _NEEDS_ESCAPE.match(value):
        return f"'{value}"
    return value


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `escape_formula` added, if there is one."""
    return cell[1:] if _IS_ESCAPED.match(cell) else cell
