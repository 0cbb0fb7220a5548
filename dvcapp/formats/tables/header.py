"""Find the header of a grid of cells, and turn the rows below it into a table."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from dvcapp.formats.context import ParseContext
from dvcapp.formats.tables import mapping
from dvcapp.formats.tables.names import parse_unit, role_of
from dvcapp.formats.tables.storage import TableRow, TableRows
from dvcapp.formats.tables.table import (
    ColumnError,
    ColumnsByRole,
    MappedColumn,
    RawTable,
    is_blank,
    quote_names,
)
from dvcapp.formats.times import TimeUnit, holds_time

MAX_HEADER_LINE = 50
SHEET_COLUMN = "sheet"  # in a workbook of several tables, every row gets its sheet's name here
_TOTALS_LABEL = re.compile(r"\s*(grand |sub)?(totals?|sum):?\s*", re.IGNORECASE)
_REMEDY = (
    "Name the columns video_id, start, end and caption, or say which is which, as in "
    "--column {role}=NAME. A column's number can stand for its name."
)


@dataclass(frozen=True)
class HeaderLine:
    """A line that may be a table's header or, if there is none, its first row."""

    line: int
    cells: Sequence[object]
    separator: str = ""
    sheet: str = ""

    @cached_property
    def is_data(self) -> bool:
        """Whether it holds times. A header may have numbers too, but then it has known names."""
        cells = [cell for cell in self.cells if not is_blank(cell)]
        roles = {role_of(cell) for cell in cells if isinstance(cell, str)}
        return not roles & {"start", "span"} and any(map(holds_time, cells))

    @cached_property
    def names(self) -> dict[Any, str]:
        """The columns' names by key. A column without a name is called by its number."""
        width = len(self.cells)
        while width and is_blank(self.cells[width - 1]):
            width -= 1
        names: dict[Any, str] = {}
        has_names = not self.is_data
        for index, cell in enumerate(self.cells[:width]):
            names[index] = str(cell).strip() if has_names and not is_blank(cell) else str(index + 1)
        return names | ({SHEET_COLUMN: SHEET_COLUMN} if self.sheet else {})


def find_header(context: ParseContext, lines: Iterable[HeaderLine]) -> HeaderLine:
    """Return the first line that gives the columns of an event. Raises `ColumnError` otherwise."""
    choices = context.options.columns
    tried = []
    for line in lines:
        names = line.names
        roles = mapping.match_columns(names, choices)
        is_complete = not mapping.missing_roles(roles, spans_only=context.options.needs_no_caption)
        if is_complete and not mapping.absent_choices(names, choices):
            return line
        tried.append((len(roles), len(names), line))
    if not tried:
        raise ColumnError(context.path, "it is empty", "Choose another file.")
    _, _, closest = max(tried, key=lambda each: each[:2])
    raise _explain(context, closest)


def _explain(context: ParseContext, line: HeaderLine) -> ColumnError:
    names = line.names
    listed = quote_names(list(names.values()))
    roles = mapping.match_columns(names, context.options.columns)
    if absent := mapping.absent_choices(names, context.options.columns):
        cause = f"it has no column {quote_names(absent)}"
        return mapping.column_error(context, names, cause, f"Choose among {listed}.")
    missing = mapping.missing_roles(roles, spans_only=context.options.needs_no_caption)
    remedy = _REMEDY.format(role=missing[0])
    if len(roles) > 1:
        cause = f"on line {line.line}, the header has no {' and no '.join(missing)} among {listed}"
        return mapping.column_error(context, names, cause, remedy)
    cause = "it is in no format that dvcapp knows, and is not a table with a header that it knows"
    return mapping.column_error(context, names, cause, f"If it is a table: {remedy}")


def make_table(
    context: ParseContext, header: HeaderLine, lines: Iterable[tuple[int, Sequence[object]]]
) -> RawTable:
    """Return the table of these numbered rows, without blank rows, totals and repeated headers."""
    columns = mapping.match_columns(header.names, context.options.columns)
    rows = _rows_of_events(context, header, lines, columns.get("caption", []))
    first = next(rows, None)
    unit = None
    if first is not None:
        unit = _unit_of_row(first, columns)
        if unit is None:
            rows = chain([first], rows)
    return RawTable(header.names, TableRows(rows), header.sheet, unit, has_merged_cells=True)


def _rows_of_events(
    context: ParseContext,
    header: HeaderLine,
    lines: Iterable[tuple[int, Sequence[object]]],
    caption_columns: Sequence[MappedColumn],
) -> Iterator[TableRow]:
    width = sum(isinstance(key, int) for key in header.names)
    repeated_header = None if header.is_data else list(header.cells)
    for line, cells in lines:
        if all(map(is_blank, cells)) or cells == repeated_header:
            continue
        values: dict[Any, object] = dict.fromkeys(range(width))
        values.update(enumerate(cells[:width]))
        if header.sheet:
            values[SHEET_COLUMN] = header.sheet
        # In a workbook, a cell beyond the header is a note in the margin and not a cut caption.
        if header.separator and not all(map(is_blank, cells[width:])):
            context.skip(
                line,
                f"it has {len(cells)} cells, and the header has {width}; put quotes around "
                "text that contains the separator",
            )
        elif _TOTALS_LABEL.fullmatch(str(cells[0])) and all(
            is_blank(values[column.key]) for column in caption_columns
        ):
            context.skip(line, "it is a row of totals")
        else:
            yield TableRow(line, values)


def _unit_of_row(row: TableRow, columns: ColumnsByRole) -> TimeUnit | None:
    """Return the unit if this row, which is below the header, gives one for all of the times."""
    keys = [columns[role][0].key for role in ("start", "end", "span") if role in columns]
    units = {parse_unit(str(row.values[key])) for key in keys}
    return units.pop() if len(units) == 1 else None
