"""Read and write tables of events. The CSV and TSV formats share this code."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from dvcapp.core import limits
from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.core.csv_escape import escape_formula, unescape_formula
from dvcapp.formats import fields
from dvcapp.formats.context import ParseContext

_SEPARATORS = ",;\t|"
_MAX_HEADER_LINE = 50
_MAX_HEADER_LENGTH = 10_000  # characters
_FIXED_COLUMNS = ("video_id", "start", "end", "caption", "status", "annotator")
_OPTIONAL_COLUMNS = ("flag", "split", "category", "video_duration")  # written if any row has one
_TOTALS_LABEL = re.compile(r"\s*(grand |sub)?(totals?|sum):?\s*", re.IGNORECASE)
_FLAG_WITHOUT_NOTE = "(flagged)"  # an empty cell would mean that there is no flag


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    cells: list[str]
    columns: fields.ColumnsByRole


def write_table(videos: Sequence[CaptionedVideo], separator: str) -> str:
    """Return a table with a header and one row for each event."""
    records = [
        fields.caption_record(video, caption) for video in videos for caption in video.captions
    ]
    for record in records:
        if record["flag"] == "":
            record["flag"] = _FLAG_WITHOUT_NOTE
    columns = list(_FIXED_COLUMNS)
    for column in _OPTIONAL_COLUMNS:
        if any(record[column] is not None for record in records):
            columns.append(column)
    output = io.StringIO()
    writer = csv.writer(output, delimiter=separator)
    writer.writerow(columns)
    writer.writerows([escape_formula(record[column]) for column in columns] for record in records)
    return output.getvalue()


def read_table(context: ParseContext) -> None:
    """Read a table with any of the usual separators. Lines above its header are ignored."""
    header = _find_header(context)
    width = max(position for position, name in enumerate(header.cells, start=1) if name.strip())
    rows = []
    for line, cells in _split_rows(context, header):
        if not "".join(cells).strip() or cells == header.cells:
            continue
        if "".join(cells[width:]).strip():
            context.skip(
                line,
                f"it has {len(cells)} cells, and the header has {width}; put quotes around "
                "text that contains the separator",
            )
        elif _is_totals_row(cells, header):
            context.skip(line, "it is a row of totals")
        else:
            rows.append(fields.ParsedRow(line, header.columns, _decode_cells(cells, header)))
    fields.read_rows(context, rows)


def _is_totals_row(cells: list[str], header: _Header) -> bool:
    if not _TOTALS_LABEL.fullmatch(cells[0]):
        return False
    if "text" not in header.columns:
        return True
    caption_index = int(header.columns["text"].key)
    return caption_index >= len(cells) or not cells[caption_index].strip()


def _decode_cells(cells: list[str], header: _Header) -> dict[int, object]:
    """Undo the escapes of `write_table`, and return the values by column index."""
    values: dict[int, object] = dict(enumerate(map(unescape_formula, cells)))
    if "flag" in header.columns:
        flag_index = int(header.columns["flag"].key)
        if values.get(flag_index) == _FLAG_WITHOUT_NOTE:
            values[flag_index] = ""
        elif values.get(flag_index) == "":
            values[flag_index] = None
    return values


def _find_header(context: ParseContext) -> _Header:
    """Return the first line that, split at some separator, names the columns of an event."""
    spans_only = context.options.spans_only
    near_misses = []
    for number, line in enumerate(context.lines[:_MAX_HEADER_LINE], start=1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[:_MAX_HEADER_LENGTH]], delimiter=separator), [])
            try:
                columns = fields.match_columns(enumerate(cells))
            except ValueError as error:
                raise context.error(str(error), "Rename or remove one.", number) from error
            header = _Header(number, separator, cells, columns)
            if not fields.missing_roles(columns, spans_only=spans_only):
                return header
            if len(columns) > 1:
                near_misses.append(header)
    if near_misses:
        closest = max(near_misses, key=lambda header: len(header.columns))
        missing = " and no ".join(fields.missing_roles(closest.columns, spans_only=spans_only))
        raise context.error(f"the header has no {missing}", fields.REMEDY, closest.line)
    raise context.error(
        "it is in no format that dvcapp knows, and is not a table with a header",
        f"If it is a table, add a header. {fields.REMEDY}",
    )


def _split_rows(context: ParseContext, header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line number and the cells of each row below the header.

    Parsing is strict, because a quote that is left open would silently swallow the next rows.
    """
    text = context.text
    if text.partition("\n")[0].endswith("\r\r"):
        # Python's csv module ends lines like this on Windows, in a file opened without newline="".
        text = text.replace("\r\r\n", "\r\n")
    lines = list(islice(io.StringIO(text, newline=""), header.line, None))
    is_padded = all(cell.startswith(" ") for cell in header.cells[1:])
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=is_padded, strict=True)
    while True:
        first_line = header.line + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            is_one_line = header.line + reader.line_num == first_line
            if is_one_line and "field limit" in str(error):
                cause = f"a cell is far over the limit of {limits.MAX_CAPTION_CHARS:,} characters"
                raise context.error(cause, "Shorten it, or remove it.", first_line) from error
            if not is_one_line or "expected after" not in str(error):
                cause = "a quote opens and is not closed"
                remedy = 'Close it. Inside quotes, write a quote twice, as in "a ""b"" c".'
                raise context.error(cause, remedy, first_line) from error
            # The cell merely begins with a quotation, and came from a writer that quotes nothing.
            cells = lines[reader.line_num - 1].rstrip("\r\n").split(header.separator)
        yield first_line, cells
