"""Transcripts that Whisper and its ports write, as JSON or as tab-separated milliseconds."""

import re
from typing import Any

from dvcapp.core.annotation.records import Caption
from dvcapp.formats.base import Format
from dvcapp.formats.context import ParseContext
from dvcapp.formats.tables.names import is_video_name
from dvcapp.formats.tables.rows import read_rows
from dvcapp.formats.tables.storage import TableRow, TableRows
from dvcapp.formats.tables.table import RawTable
from dvcapp.formats.tables.time_columns import is_whisper_milliseconds
from dvcapp.formats.values import as_dict, as_list, as_text

# Where OpenAI's program, whisper.cpp and transformers keep the segments.
_SEGMENT_KEYS = ("segments", "transcription", "chunks")
_TSV_HEADER = "start\tend\ttext"
_TSV_ROW = re.compile(r"([0-9]{1,15})\t([0-9]{1,15})(?:\t([^\t]*))?\t*")
_QUOTED_BY_SPREADSHEET = re.compile(r'"((?:[^"]*"")+[^"]*)"')
_SPECIAL_TOKEN = re.compile(r"<\|[\w.]{1,30}\|>|\[_[A-Z]{2,10}_\d*\]")


def detect(context: ParseContext) -> bool:
    if context.looks_like_json:
        return _is_transcript(as_dict(context.json))
    if next(context.iter_lines()) != _TSV_HEADER:
        return False
    rows = [_TSV_ROW.fullmatch(line) for line in context.lines[1:] if line.strip()]
    # People use the same header for seconds. The reader of tables asks about doubtful ones.
    return all(rows) and is_whisper_milliseconds([(int(r[1]), int(r[2])) for r in rows if r])


def _is_transcript(document: dict[str, Any]) -> bool:
    first = as_dict(next(iter(_segments(document)), None))
    has_times = {"start", "end"} <= first.keys() or bool({"offsets", "timestamp"} & first.keys())
    names_video = any(map(is_video_name, [*document, *first]))
    return has_times and "text" in first and not names_video


def _segments(document: dict[str, Any]) -> list[Any]:
    return next((document[key] for key in _SEGMENT_KEYS if as_list(document.get(key))), [])


def read(context: ParseContext) -> None:
    if context.looks_like_json:
        _read_json(context)
    else:
        _read_tsv(context)


def _read_json(context: ParseContext) -> None:
    segments = [as_dict(segment) for segment in _segments(as_dict(context.json))]
    if any("offsets" in segment for segment in segments):  # whisper.cpp's milliseconds
        for number, segment in enumerate(segments, start=1):
            with context.skip_on_error(str(segment.get("text")), f"segment {number}"):
                offsets = as_dict(segment.get("offsets"))
                span = context.span(offsets.get("from"), offsets.get("to"), unit="ms")
                text = _clean(as_text(segment.get("text")))
                context.video_from_file().captions.append(Caption(span, text))
        return
    rows = []
    for segment in segments:
        values = {key: value for key, value in segment.items() if key != "id"}
        written = values.get("text")
        if isinstance(written, str):
            values["text"] = _clean(written)
        rows.append(TableRow(str(written), values))
    names = {key: as_text(key) for row in rows for key in row.values}
    read_rows(context, RawTable(names, TableRows(rows)))


def _read_tsv(context: ParseContext) -> None:
    """Split lines at tabs. Whisper quotes nothing, so a quotation may run over several rows."""
    rows = []
    for number, line in enumerate(context.lines, start=1):
        if row := _TSV_ROW.fullmatch(line):
            text = row[3] or ""
            if quoted := _QUOTED_BY_SPREADSHEET.fullmatch(text):
                text = quoted[1].replace('""', '"')
            rows.append(TableRow(number, {0: row[1], 1: row[2], 2: _clean(text)}))
        elif line.strip() not in ("", _TSV_HEADER):
            context.skip(number, "it is not two whole numbers and a text, separated by tabs")
    names = dict(enumerate(_TSV_HEADER.split()))
    read_rows(context, RawTable(names, TableRows(rows), unit="ms"))


def _clean(text: str) -> str:
    return _SPECIAL_TOKEN.sub("", text).strip()


FORMAT = Format(
    title="Whisper transcript", suffixes=(".json", ".tsv"), detect=detect, priority=48, read=read
)
