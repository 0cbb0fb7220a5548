"""Split the tab-separated text of tools that write no header and quote nothing.

The csv module would let a caption that opens a quotation swallow the next rows. Yet a spreadsheet
may have saved the file again, so a cell that is quoted as a whole is still unquoted.
"""

import re
from collections.abc import Iterator

from dvcapp.formats.context import LINE_END
from dvcapp.formats.tables.names import role_of

# The later lines of a quoted cell have no tabs, which tells them from rows.
_CELL = re.compile(r'(?:"((?:[^"\n]|"")*+(?:\n(?:[^"\t\n]|"")*+){0,50}+)"|([^\t\n]*+))(\t|\n|\Z)')
_NEEDS_QUOTES = re.compile(r'["\t\n]')
_MAX_TITLE_CELLS = 2

TabbedRow = tuple[int, list[str]]  # the number of its first line, and its cells


def split_rows(text: str) -> Iterator[TabbedRow]:
    """Yield the rows that are not blank, without the titles that may stand above the first."""
    is_below_titles = False
    for line, cells in _all_rows(LINE_END.sub("\n", text)):
        filled = [cell for cell in cells if cell.strip()]
        if filled and (is_below_titles or not _is_title(filled)):
            is_below_titles = True
            yield line, cells


def _is_title(cells: list[str]) -> bool:
    has_header_names = any(role_of(cell) in ("start", "span") for cell in cells)
    return len(cells) <= _MAX_TITLE_CELLS and not cells[0][0].isdigit() and not has_header_names


def _all_rows(text: str) -> Iterator[TabbedRow]:
    line = 1
    cells: list[str] = []
    quotes_everything = False
    for match in _CELL.finditer(text):
        quoted, plain, ending = match.groups()
        if not cells:
            quotes_everything = quoted is not None
        if quoted is None:
            cells.append(plain)
        elif quotes_everything or _NEEDS_QUOTES.search(quoted):
            cells.append(quoted.replace('""', '"'))
        else:
            cells.append(f'"{quoted}"')  # the quotes belong to the text
        if ending != "\t":
            yield line, cells
            line += 1 + sum(cell.count("\n") for cell in cells)
            cells = []
