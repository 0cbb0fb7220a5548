"""Excel workbooks, read with openpyxl. Each sheet that has a header of events is a table."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from dvcapp.core import limits
from dvcapp.core.errors import UserError, error_summary
from dvcapp.formats.base import Format
from dvcapp.formats.context import ParseContext
from dvcapp.formats.tables.header import MAX_HEADER_LINE, HeaderLine, find_header, make_table
from dvcapp.formats.tables.rows import read_rows
from dvcapp.formats.tables.table import ColumnError, quote_names
from dvcapp.formats.values import replace_surrogates
from dvcapp.system.packed_list import PackedList

_MAX_COLUMNS = 256
_MAX_ROWS = 1_048_576  # Excel's own limit
_CELL_PREFIX = re.compile(r"\[\$[^\]]*\]")  # a locale, in a number format

_NumberedRows = PackedList[tuple[int, list[object]]]


def detect(context: ParseContext) -> bool:
    return context.data.startswith(b"PK\x03\x04") and b"xl/workbook.xml" in context.data


def read(context: ParseContext) -> None:
    sheets = load_sheets(context)
    headers = {}
    errors = []
    for name, rows in sheets.items():
        sheet = name if len(sheets) > 1 else ""
        first_rows = islice(rows, MAX_HEADER_LINE)
        lines = (HeaderLine(line, cells, sheet=sheet) for line, cells in first_rows)
        try:
            headers[name] = find_header(context, lines)
        except ColumnError as error:
            errors.append(error)
    if not headers:
        raise errors[0] if errors else context.error("it is empty", "Choose another file.")
    if left_out := [name for name in sheets if name not in headers]:
        context.warn(f"Sheets without a header of events were left out: {quote_names(left_out)}.")
    for name, header in headers.items():
        if len(headers) == 1 and not context.options.columns:
            header = replace(header, sheet="")
        first_line = header.line if header.is_data else header.line + 1
        below = ((line, cells) for line, cells in sheets[name] if line >= first_line)
        table = make_table(context, header, below)
        read_rows(context, table if len(headers) > 1 else replace(table, sheet=""))


def load_sheets(context: ParseContext) -> dict[str, _NumberedRows]:
    """Return the rows of the sheets that the user named or else of the visible ones, if any."""
    import openpyxl

    file = io.BytesIO(context.data)
    try:
        _check_size(context, file)
        with warnings.catch_warnings(action="ignore"):  # of styles and charts that it drops
            workbook = openpyxl.load_workbook(
                file, read_only=True, data_only=True, keep_links=False
            )
            chosen = _choose_sheets(context, workbook.worksheets)
            sheets = {sheet.title: PackedList(_numbered_rows(sheet)) for sheet in chosen}
    except UserError:
        raise
    except Exception as error:  # openpyxl lets the errors of ZIP, XML and its own checks through
        cause = f"it is not a workbook that can be read ({error_summary(error)})"
        raise context.error(cause, "Save it again as .xlsx or CSV.") from error
    return {name: rows for name, rows in sheets.items() if rows}


def _check_size(context: ParseContext, file: io.BytesIO) -> None:
    limit = limits.MAX_ANNOTATION_BYTES
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > limit:
            cause = f"it unpacks to over {limit // 10**6} MB, the limit for an annotation file"
            raise context.error(cause, "Split it into several files.")


def _choose_sheets(context: ParseContext, sheets: Sequence[Any]) -> list[Any]:
    names = [sheet.title for sheet in sheets]
    if unknown := set(context.options.sheets) - set(names):
        remedy = f"Choose among {quote_names(names)}."
        raise context.error(f'it has no sheet "{min(unknown)}"', remedy)
    if context.options.sheets:
        return [sheet for sheet in sheets if sheet.title in context.options.sheets]
    if hidden := [sheet.title for sheet in sheets if sheet.sheet_state != "visible"]:
        context.warn(f"Hidden sheets were left out: {quote_names(hidden)}. Use --sheet for one.")
    return [sheet for sheet in sheets if sheet.title not in hidden]


def _numbered_rows(sheet: Any) -> Iterator[tuple[int, list[object]]]:
    sheet.reset_dimensions()  # some writers state a wrong size, which would cut rows off
    for line, row in enumerate(sheet.iter_rows(max_row=_MAX_ROWS), start=1):
        if row and any(cell.value is not None for cell in row[:_MAX_COLUMNS]):
            yield line, [_cell_value(cell) for cell in row[:_MAX_COLUMNS]]


def _cell_value(cell: Any) -> object:
    """Return a number as it is, and any other cell as the text that the user sees."""
    from openpyxl.utils.escape import unescape

    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return replace_surrogates(unescape(value))
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    elif isinstance(value, datetime.datetime) and value.year == 1900 and value.month == 1:
        value -= datetime.datetime(1899, 12, 31)  # a time of 24 hours or more
    if isinstance(value, datetime.timedelta):
        return _clock_text(value, _CELL_PREFIX.sub("", cell.number_format).lower())
    if isinstance(value, bool | datetime.date):
        return str(value)
    return value


def _clock_text(value: datetime.timedelta, number_format: str) -> str:
    """Write a time as the sheet shows it.

    Excel stores a typed 1:10 as an hour and ten minutes, but shows it as 1:10, which in a table of
    events means 70 seconds.
    """
    total_ms = round(value.total_seconds() * 1000)
    if total_ms < 0:
        return f"{total_ms} ms"
    minutes, ms = divmod(total_ms, 60_000)
    seconds = f"{ms / 1000:06.3f}".removesuffix(".000")
    if "h" not in number_format:
        return f"{minutes}:{seconds}"
    hours_and_minutes = f"{minutes // 60}:{minutes % 60:02}"
    if "s" not in number_format and not ms:
        return hours_and_minutes
    return f"{hours_and_minutes}:{seconds}"


FORMAT = Format(
    title="Excel workbook",
    suffixes=(".xlsx",),
    aliases=("excel",),
    detect=detect,
    priority=95,
    read=read,
)
