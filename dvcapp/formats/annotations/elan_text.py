"""ELAN's export as tab-delimited text, in both of its layouts.

By default there is no header. A row has a tier, a participant, the begin, end and duration in each
notation that the user ticked, the text, and perhaps the file. With "separate column for each tier",
a header names the times and then the tiers.
"""

import re
from collections.abc import Sequence

from dvcapp.formats.base import Format
from dvcapp.formats.context import ParseContext
from dvcapp.formats.elan_tiers import track_of_tier
from dvcapp.formats.tables import tabbed
from dvcapp.formats.tables.names import role_of
from dvcapp.formats.tables.rows import read_rows
from dvcapp.formats.tables.storage import TableRow, TableRows
from dvcapp.formats.tables.table import RawTable
from dvcapp.formats.times import TimeParser
from dvcapp.formats.video_names import is_media_file

_PREAMBLE = re.compile(r'"?#?file:')  # the lines that name the linked files
_TIME_HEADER = re.compile(r"(Begin Time|End Time|Duration)[ -]{3}", re.IGNORECASE)
_FILE_HEADERS = ("File", "File Path", "Filename")
# ELAN's notations, the most exact first, with the unit that a column's name gets.
_NOTATIONS = {
    "hh:mm:ss.ms": re.compile(r"\d+:\d\d:\d\d[.,]\d+"),
    "ss.msec": re.compile(r"\d+[.,]\d+"),
    "msec": re.compile(r"\d+"),
    "hh:mm:ss:ff": re.compile(r"\d+:\d\d:\d\d[:;]\d\d"),
}
_ROUNDING_US = 2000


def detect(context: ParseContext) -> bool:
    """Claim only what cannot be a table of videos without a header, whose first cell is no tier."""
    if context.looks_like_json or "\t" not in context.head:
        return False
    _, cells = next(tabbed.split_rows(context.head), (0, []))
    if _is_header(cells):
        return "caption" not in map(role_of, cells)  # with a caption, it is an ordinary table
    found = _find_times(cells)
    if found is None:
        return False
    notation, indices = found
    has_no_participant = cells[1] == ""
    has_duration = len(indices) == 3 and _is_duration(*(cells[index] for index in indices))
    if notation == "msec":
        return has_no_participant or (has_duration and indices[0] > 1)
    return has_no_participant or has_duration or _PREAMBLE.match(context.head) is not None


def read(context: ParseContext) -> None:
    lines = [row for row in tabbed.split_rows(context.text) if not _PREAMBLE.match(row[1][0])]
    if lines and _is_header(lines[0][1]):
        names, events = _unpivot(lines[0][1], lines[1:])
    else:
        names, events = _name_columns(context, lines), lines
    tiers = context.select_tiers(list(dict.fromkeys(cells[0] for _, cells in events)))
    blank = dict.fromkeys(range(len(names)), "")
    rows = []
    for number, cells in events:
        if any(cells[len(names) :]):
            context.skip(number, f"it has {len(cells)} cells, and the first row has {len(names)}")
        elif cells[0] in tiers:
            values = blank | dict(enumerate(cells[: len(names)])) | {0: track_of_tier(cells[0])}
            rows.append(TableRow(number, values))
    read_rows(context, RawTable(dict(enumerate(names)), TableRows(rows)))


def _is_header(cells: Sequence[str]) -> bool:
    return any(map(_TIME_HEADER.match, cells))


def _unpivot(
    header: list[str], lines: Sequence[tabbed.TabbedRow]
) -> tuple[list[str], list[tabbed.TabbedRow]]:
    """Make a row for each cell that has text in a tier's column."""
    shared = [
        index
        for index, name in enumerate(header)
        if _TIME_HEADER.match(name) or name in _FILE_HEADERS
    ]
    tiers = [index for index, name in enumerate(header) if name and index not in shared]
    events = []
    for number, cells in lines:
        by_index = dict(enumerate(cells))
        shared_cells = [by_index.get(index, "") for index in shared]
        for index in tiers:
            if cells != header and by_index.get(index, "").strip():
                events.append((number, [header[index], cells[index], *shared_cells]))
    return ["Tier", "Annotation", *(header[index] for index in shared)], events


def _name_columns(context: ParseContext, lines: Sequence[tabbed.TabbedRow]) -> list[str]:
    """Return names for the columns of the layout that has no header."""
    cells = lines[0][1] if lines else []
    found = _find_times(cells)
    if found is None:
        remedy = "Export it again from ELAN, with the begin time and the end time."
        raise context.error("its first row has no tier, begin time and end time", remedy)
    notation, indices = found
    names = [str(number) for number in range(1, len(cells) + 1)]
    names[0] = "Tier"
    for index, name in zip(indices, ("Begin Time", "End Time", "Duration"), strict=False):
        names[index] = f"{name} - {notation}"
    text_index = _text_index(cells)
    names[text_index] = "Annotation"
    if text_index + 1 < len(cells) and cells[-1]:
        names[-1] = "File"  # the path if there is one, and otherwise the file's name
    return names


def _text_index(cells: Sequence[str]) -> int:
    """Return where a row has its text, which only file names and empty cells can follow."""
    index = len(cells) - 1
    while index > 0 and (not cells[index] or cells[index].endswith(".eaf")):
        index -= 1
    if index + 1 < len(cells) and not cells[index + 1] and _notation_of(cells[index]):
        return index + 1  # the text is empty
    return index


def _notation_of(cell: str) -> str | None:
    return next((name for name, time in _NOTATIONS.items() if time.fullmatch(cell.strip())), None)


def _find_times(cells: Sequence[str]) -> tuple[str, list[int]] | None:
    """Return the best notation in a row, and the indices of its begin, end and duration."""
    if len(cells) < 4 or is_media_file(cells[0]):
        return None
    notations = [_notation_of(cell) for cell in cells[: _text_index(cells)]]
    for notation in _NOTATIONS:
        indices = [index for index, each in enumerate(notations) if index and each == notation]
        has_spare_number = notation == "msec" and indices[:1] == [1] and len(indices) > 2
        if has_spare_number and (len(indices) > 3 or not _is_duration(*cells[1:4])):
            indices.remove(1)  # a participant's number
        if 2 <= len(indices) <= 3:
            return notation, indices
    return None


def _is_duration(begin: str, end: str, duration: str) -> bool:
    parser = TimeParser.from_samples([begin, end, duration], frame_rate=25)
    try:
        length_us = parser.parse_us(end) - parser.parse_us(begin)
        return abs(length_us - parser.parse_us(duration)) <= _ROUNDING_US
    except ValueError:
        return False


FORMAT = Format(
    title="ELAN tab-delimited text", suffixes=(".txt",), detect=detect, priority=4, read=read
)
