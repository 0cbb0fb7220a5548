"""Audacity's label tracks: a start, an end and a text on each line, separated by tabs."""

from dvcapp.formats.base import Format
from dvcapp.formats.context import ParseContext
from dvcapp.formats.tables.rows import read_rows
from dvcapp.formats.tables.table import RawTable, TableRow
from dvcapp.formats.times import is_time

_NAMES = {0: "start", 1: "end", 2: "label"}
_FREQUENCY_MARK = "\\"  # starts a line with the frequency range of the label above it


def detect(context: ParseContext) -> bool:
    """Look for two times at the start. More than three cells would be a table without a header."""
    cells = context.head.partition("\n")[0].partition("\r")[0].rstrip().split("\t")
    return 2 <= len(cells) <= len(_NAMES) and all(map(is_time, cells[:2]))


def read(context: ParseContext) -> None:
    rows = []
    for number, line in enumerate(context.lines, start=1):
        if line.strip() and not line.startswith(_FREQUENCY_MARK):
            cells = line.rstrip("\t").split("\t", maxsplit=2)
            rows.append(TableRow(number, dict.fromkeys(_NAMES, "") | dict(enumerate(cells))))
    read_rows(context, RawTable(_NAMES, rows))


FORMAT = Format(
    title="Audacity label track", suffixes=(".txt",), detect=detect, priority=6, read=read
)
