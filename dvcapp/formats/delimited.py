"""Read and write tables of events. The CSV and TSV formats share this code."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from dvcapp.core import limits
from dvcapp.core.annotation.fields import FieldType, type_of
from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.core.csv_escape import escape_formula, unescape_formula
from dvcapp.formats import fields
from dvcapp.formats.context import ParseContext
from dvcapp.formats.field_values import FIELD_COLUMN_PREFIX, value_to_cell
from dvcapp.formats.tables.header import MAX_HEADER_LINE, HeaderLine, find_header, make_table
from dvcapp.formats.tables.mapping import match_columns
from dvcapp.formats.tables.rows import read_rows

_SEPARATORS = "\t;|,"  # the comma is last, since it also occurs in numbers
_MAX_HEADER_LENGTH = 50_000  # characters
_LINE_WITH_ENDING = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")
_FIRST_LINE_WITH_TWO_RETURNS = re.compile(r"[^\n]*+(?<=\r\r)")
_FIXED_COLUMNS = ("video_id", "start", "end", "caption", "status", "annotator")
_OPTIONAL_COLUMNS = ("flag", "split", "category", "video_duration", "track")  # if any row has one
_FLAG_WITHOUT_NOTE = "(flagged)"  # an empty cell would mean that there is no flag


def write_table(
    videos: Sequence[CaptionedVideo], separator: str, include: Sequence[str]
) -> Iterator[str]:
    """Yield a table's header, and then a row for each event. `include` adds columns."""
    events = [(video, caption) for video in videos for caption in video.captions]
    used_columns: dict[str, None] = {}  # an ordered set
    for video, caption in events:
        record = _table_record(video, caption)
        used_columns.update((key, None) for key, value in record.items() if value is not None)
    columns = [
        *_FIXED_COLUMNS,
        *(column for column in _OPTIONAL_COLUMNS if column in used_columns),
        *fields.extra_column_names(include),
        *(column for column in used_columns if column.startswith(FIELD_COLUMN_PREFIX)),
    ]
    yield _format_row(columns, separator)
    for video, caption in events:
        record = _table_record(video, caption) | fields.extra_columns(video, caption, include)
        yield _format_row([escape_formula(record.get(column)) for column in columns], separator)


def _table_record(video: CaptionedVideo, caption: Caption) -> dict[str, object]:
    record = fields.caption_record(video, caption)
    if record["flag"] == "":
        record["flag"] = _FLAG_WITHOUT_NOTE
    for name, value in caption.fields.items():
        # A number stays one, since text that starts with a minus sign would be escaped.
        is_number = type_of(value) is FieldType.NUMBER
        record[FIELD_COLUMN_PREFIX + name] = value if is_number else value_to_cell(value)
    return record


def _format_row(cells: Sequence[object], separator: str) -> str:
    output = io.StringIO()
    csv.writer(output, delimiter=separator).writerow(cells)
    return output.getvalue()


def read_table(context: ParseContext) -> None:
    """Read a table with any of the usual separators. Lines above its header are ignored."""
    header = find_header(context, _possible_headers(context))
    flag_columns = match_columns(header.names, context.options.columns).get("flag", [])
    flag_keys = [column.key for column in flag_columns]
    rows = _split_rows(context, header)
    lines = ((line, _decode_cells(cells, flag_keys)) for line, cells in rows)
    read_rows(context, make_table(context, header, lines))


def _possible_headers(context: ParseContext) -> Iterator[HeaderLine]:
    for number, line in enumerate(islice(context.iter_lines(), MAX_HEADER_LINE), start=1):
        for separator in [each for each in _SEPARATORS if each in line] or [","]:
            cells = next(csv.reader([line[:_MAX_HEADER_LENGTH]], delimiter=separator), [])
            yield HeaderLine(number, cells, separator)


def _decode_cells(cells: list[str], flag_keys: Sequence[object]) -> list[object]:
    """Undo the escapes of `write_table`."""
    values: list[object] = list(map(unescape_formula, cells))
    for index, cell in enumerate(cells):
        if index in flag_keys and cell in ("", _FLAG_WITHOUT_NOTE):
            values[index] = "" if cell else None
    return values


def _split_rows(context: ParseContext, header: HeaderLine) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line number and the cells of each row below the header.

    Parsing is strict, because a quote that is left open would silently swallow the next rows.
    """
    text = context.text
    if _FIRST_LINE_WITH_TWO_RETURNS.match(text):
        # Python's csv module ends lines like this on Windows, in a file opened without newline="".
        text = text.replace("\r\r\n", "\r\n")
    lines_above = header.line - 1 if header.is_data else header.line
    last_line = ""

    def lines() -> Iterator[str]:
        nonlocal last_line
        for match in islice(_LINE_WITH_ENDING.finditer(text), lines_above, None):
            last_line = match[0]
            yield last_line

    is_padded = all(str(cell).startswith(" ") for cell in header.cells[1:])
    reader = csv.reader(
        lines(), delimiter=header.separator, skipinitialspace=is_padded, strict=True
    )
    while True:
        first_line = lines_above + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            is_one_line = lines_above + reader.line_num == first_line
            if is_one_line and "field limit" in str(error):
                cause = f"a cell is far over the limit of {limits.MAX_CAPTION_CHARS:,} characters"
                raise context.error(cause, "Shorten it, or remove it.", first_line) from error
            if not is_one_line or "expected after" not in str(error):
                cause = "a quote opens and is not closed"
                remedy = 'Close it. Inside quotes, write a quote twice, as in "a ""b"" c".'
                raise context.error(cause, remedy, first_line) from error
            # The cell merely begins with a quotation, and came from a writer that quotes nothing.
            cells = last_line.rstrip("\r\n").split(header.separator)
        yield first_line, cells
