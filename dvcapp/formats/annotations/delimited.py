"""CSV and TSV."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import islice

from dvcapp.core import limits
from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.core.csv_escape import escape_formula, unescape_formula
from dvcapp.formats import fields
from dvcapp.formats.context import ParseContext

_SEPARATORS = ",;\t|"
_HEADER_WITHIN, _LONGEST_HEADER = 50, 10_000  # lines, characters
_ALWAYS = "video_id", "start", "end", "caption", "status", "annotator"
_OPTIONAL = "flag", "split", "category", "video_duration"
_TOTAL = re.compile(r"\s*(grand |sub)?(totals?|sum):?\s*", re.IGNORECASE)
_NO_NOTE = "(flagged)"  # since an empty cell means no flag


def write(videos: Sequence[CaptionedVideo], separator: str) -> str:
    records = [
        fields.caption_record(video, caption) for video in videos for caption in video.captions
    ]
    for record in records:
        record["flag"] = _NO_NOTE if record["flag"] == "" else record["flag"]
    columns = [*_ALWAYS, *(c for c in _OPTIONAL if any(r[c] is not None for r in records))]
    output = io.StringIO()
    writer = csv.writer(output, delimiter=separator)
    writer.writerow(columns)
    writer.writerows([escape_formula(record[column]) for column in columns] for record in records)
    return output.getvalue()


def read(source: ParseContext) -> None:
    rows, header, found = _after_header(source)
    width = max(n for n, name in enumerate(header, 1) if name.strip())
    kept: list[fields.ParsedRow] = []
    for first, cells in rows:
        if not "".join(cells).strip() or cells == header:
            continue
        if "".join(cells[width:]).strip():
            source.skip(
                first,
                (
                    f"it has {len(cells)} cells, and the header {width}; put quotes around "
                    "text with a separator in it"
                ),
            )
            continue
        if _TOTAL.fullmatch(cells[0]) and not _cell(cells, found.get("text")):
            source.skip(first, "it is a row of totals")
            continue
        row: dict[int, object] = dict(enumerate(map(unescape_formula, cells)))
        if (flag := found.get("flag")) is not None:
            note = row.get(int(flag.key)) or None
            row[int(flag.key)] = "" if note == _NO_NOTE else note
        kept.append((first, found, row))
    fields.read_rows(source, kept)


def _cell(cells: list[str], field: fields.Column | None) -> str:
    return "".join(cells[int(field.key) :][:1]).strip() if field else ""


def _after_header(
    source: ParseContext,
) -> tuple[list[tuple[int, list[str]]], list[str], fields.ColumnsByRole]:
    """Find the separator and the header together: they are what makes the columns' names appear."""
    nearest: tuple[int, int, list[str]] | None = None
    for number, line in enumerate(source.lines[:_HEADER_WITHIN], 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=separator), [])
            try:
                found = fields.match_columns(enumerate(cells))
            except ValueError as error:
                raise source.error(str(error), "Rename or remove one.", number) from error
            if not (missing := fields.missing_roles(found, spans_only=source.options.spans_only)):
                padded = all(cell[:1] == " " for cell in cells[1:])
                return _rows(source, separator, number, padded=padded), cells, found
            if len(found) > 1 and (nearest is None or len(found) > nearest[0]):
                nearest = len(found), number, missing
    if nearest is not None:
        _, number, missing = nearest
        raise source.error(f"the header has no {' and no '.join(missing)}", fields.REMEDY, number)
    cause = "it is in no format that dvcapp knows, nor a table with a header"
    raise source.error(cause, f"If it is a table, add a header. {fields.REMEDY}")


def _rows(
    source: ParseContext, separator: str, header_line: int, *, padded: bool
) -> list[tuple[int, list[str]]]:
    """Return each row with its first line. A quote that is left open would swallow rows."""
    text = source.text.replace("\r\r\n", "\r\n") if _doubled(source) else source.text
    lines = list(islice(io.StringIO(text, newline=""), header_line, None))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True)
    rows, first = [], header_line + 1
    while True:
        try:
            rows.append((first, next(reader)))
        except StopIteration:
            return rows
        except csv.Error as error:
            if "field limit" in str(error) and header_line + reader.line_num == first:
                cause = f"a cell is far over the limit of {limits.MAX_CAPTION_CHARS:,} characters"
                raise source.error(cause, "Shorten it, or remove it.", first) from error
            if header_line + reader.line_num > first or "expected after" not in str(error):
                remedy = 'Close it. Inside quotes, write a quote twice, as in "a ""b"" c".'
                raise source.error("a quote opens and is not closed", remedy, first) from error
            # Text that only begins with a quotation, from a writer that quotes nothing.
            rows.append((first, lines[reader.line_num - 1].rstrip("\r\n").split(separator)))
        first = header_line + reader.line_num + 1


def _doubled(source: ParseContext) -> bool:
    """Whether lines end as Python's csv module leaves them on Windows, in a file opened as text."""
    return source.text.partition("\n")[0].endswith("\r\r")
