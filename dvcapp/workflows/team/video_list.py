"""Read a lead's list of videos, which may also say who gets each of them."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from itertools import takewhile
from pathlib import Path

from dvcapp.core.annotation.records import normalize_whitespace
from dvcapp.core.csv_escape import unescape_formula
from dvcapp.core.dataset import name_variants
from dvcapp.core.errors import UserError
from dvcapp.formats.annotations import xlsx
from dvcapp.formats.context import ParseContext, ReadOptions
from dvcapp.formats.text_io import decode_text
from dvcapp.formats.video_names import is_media_file, parse_location

_Row = tuple[int, list[str]]  # a line number, and the cells

_SEPARATORS = "\t;,"
_EXCEL_SEPARATOR_LINE = re.compile(r"sep=.\s*")
_NAME_SEPARATOR = re.compile(r"[;,]")
_VIDEO_HEADER = re.compile(r"(video|clip|file|path|id|name)s?([\W_]*(id|name|file|path)s?)?", re.I)
_ANNOTATOR_HEADER = re.compile(
    r"(annotator|assignee|assigned|labell?er|reviewer|owner|person|people|who|to)s?"
    r"([\W_]*(to|name|id|\d+))?",
    re.I,
)


def read_video_list(
    path: Path, known_names: Collection[str], warn: Callable[[str], None]
) -> dict[str, list[str]]:
    """Return the annotators that a list names for each of its videos, by the video's name.

    The file is text with a video on each line, or a table with a further column of annotators.
    Raises `UserError` if it lists no video, or one that is not among `known_names`.
    """
    rows = _read_rows(path, known_names, warn)
    header: list[str] = []
    # A title may stand above the header, but no video does.
    preamble = takewhile(lambda row: not _has_video(row[1], known_names), rows)
    header_indices = [index for index, (_, cells) in enumerate(preamble) if _is_header(cells)]
    if header_indices:
        (_, header), *rows = rows[header_indices[-1] :]
    if not rows:
        raise UserError(path, "it lists no videos", "Write a video's id on each line.")

    columns = range(max(len(cells) for _, cells in rows))
    rows = [(line, cells + [""] * (len(columns) - len(cells))) for line, cells in rows]
    video_column = _video_column(rows, header, known_names)
    annotator_columns = [column for column in columns if column != video_column]
    if header:
        annotator_columns = _annotator_columns(path, header, annotator_columns, warn)

    annotators_by_video: dict[str, list[str]] = {}
    for line, cells in rows:
        name = _find_video_name(cells[video_column], known_names)
        if name is None:
            cause = f'on line {line}, "{cells[video_column][:80]}" is not a video of the project'
            raise UserError(path, cause, "Correct it, or remove that line.")
        annotators = annotators_by_video.setdefault(name, [])
        for column in annotator_columns:
            for annotator in map(normalize_whitespace, _NAME_SEPARATOR.split(cells[column])):
                if annotator and annotator not in annotators:
                    annotators.append(annotator)
    return annotators_by_video


def _find_video_name(text: str, known_names: Collection[str]) -> str | None:
    """Return the known name that a video's id, or the name or path of its file, stands for."""
    candidates = list(name_variants(text))
    if is_media_file(text):
        location = parse_location(text)
        parts = *location.folders, location.name
        candidates += ["/".join(parts[start:]) for start in range(len(location.folders))]
        candidates += name_variants(location.name)
    return next((name for name in candidates if name in known_names), None)


def _read_rows(path: Path, known_names: Collection[str], warn: Callable[[str], None]) -> list[_Row]:
    """Return the rows that are neither empty nor comments, with their cells stripped."""
    context = ParseContext(path, ReadOptions())
    if xlsx.detect(context):
        sheets = xlsx.load_sheets(context)
        if len(sheets) > 1:
            warn(f'{path}: only its first sheet, "{next(iter(sheets))}", was read.')
        rows = [
            (line, ["" if cell is None else str(cell) for cell in cells])
            for line, cells in next(iter(sheets.values()), [])
        ]
    else:
        text = decode_text(context.data, path, warn=lambda note: warn(f"{path}: {note}"))
        rows = _split_text(path, text, known_names)
    stripped = [(line, list(map(_clean, cells))) for line, cells in rows]
    return [
        (line, cells)
        for line, cells in stripped
        if any(cells) and (not cells[0].startswith("#") or cells[0] in known_names)
    ]


def _clean(cell: str) -> str:
    return unescape_formula(unicodedata.normalize("NFC", cell.strip()))


def _split_text(path: Path, text: str, known_names: Collection[str]) -> list[_Row]:
    lines = list(io.StringIO(text, newline=None))
    if _EXCEL_SEPARATOR_LINE.fullmatch(lines[0]):
        lines[0] = ""
    # An id may hold a separator, so a line that is one id is quoted, and has no say in which it is.
    sample = "".join(line for line in lines if line.strip() not in known_names and line[:1] != "#")
    separator = min(_SEPARATORS, key=lambda each: (sample + _SEPARATORS).index(each))
    quoted = (_quote(line.strip()) if line.strip() in known_names else line for line in lines)
    reader = csv.reader(quoted, delimiter=separator, skipinitialspace=True)
    try:
        return [(reader.line_num, cells) for cells in reader]
    except csv.Error as error:
        cause = f"line {reader.line_num} is not a row of a table ({error})"
        raise UserError(path, cause, "Write a video's id on each line.") from error


def _quote(cell: str) -> str:
    escaped = cell.replace('"', '""')
    return f'"{escaped}"'


def _has_video(cells: Sequence[str], known_names: Collection[str]) -> bool:
    return any(_find_video_name(cell, known_names) for cell in cells)


def _is_header(cells: Sequence[str]) -> bool:
    return any(_VIDEO_HEADER.fullmatch(cell) or _ANNOTATOR_HEADER.fullmatch(cell) for cell in cells)


def _video_column(rows: Sequence[_Row], header: Sequence[str], known_names: Collection[str]) -> int:
    """Return the column that holds the most known videos. Its header decides a tie."""

    def evidence(column: int) -> tuple[int, bool]:
        known_count = sum(bool(_find_video_name(cells[column], known_names)) for _, cells in rows)
        return known_count, column < len(header) and bool(_VIDEO_HEADER.fullmatch(header[column]))

    _, first_cells = rows[0]
    return max(range(len(first_cells)), key=evidence)


def _annotator_columns(
    path: Path, header: Sequence[str], columns: Sequence[int], warn: Callable[[str], None]
) -> list[int]:
    titles = {column: header[column] for column in columns if column < len(header)}
    found = [column for column, title in titles.items() if _ANNOTATOR_HEADER.fullmatch(title)]
    unused = [f'"{title}"' for column, title in titles.items() if title and column not in found]
    if unused:
        message = f"{path}: these columns were not used: {', '.join(unused)}."
        if not found:
            message += ' To say who gets each video, call a column "annotator".'
        warn(message)
    return found
