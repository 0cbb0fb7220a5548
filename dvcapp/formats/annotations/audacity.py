"""Audacity's label tracks: a start, an end and a text on each line, separated by tabs."""

from dvcapp.formats.base import Format
from dvcapp.formats.context import ParseContext
from dvcapp.formats.tables import tabbed
from dvcapp.formats.tables.rows import read_rows
from dvcapp.formats.tables.storage import TableRow, TableRows
from dvcapp.formats.tables.table import RawTable
from dvcapp.formats.times import is_time

_NAMES = {0: "start", 1: "end", 2: "label"}
_FREQUENCY_MARK = "\\"  # starts a line with the frequency range of the label above it


def detect(context: ParseContext) -> bool:
    """Look for two times at the start. More than three cells would be a table without a header."""
    if context.looks_like_json:
        return False
    _, cells = next(tabbed.split_rows(context.head), (0, []))
    has_two_times = len(cells) >= 2 and all(map(is_time, cells[:2]))
    return has_two_times and not any(cells[len(_NAMES) :])


def read(context: ParseContext) -> None:
    rows = []
    for line, cells in tabbed.split_rows(context.text):
        if not cells[0].startswith(_FREQUENCY_MARK):
            start, end, *label = [*cells, ""]
            rows.append(TableRow(line, {0: start, 1: end, 2: "\t".join(label).rstrip("\t")}))
    read_rows(context, RawTable(_NAMES, TableRows(rows)))


FORMAT = Format(
    title="Audacity label track", suffixes=(".txt",), detect=detect, priority=6, read=read
)
