"""JSON Lines, with one event on each line.

The reader also takes a JSON list of the same objects, and objects that each hold a whole video in
the shape of ActivityNet's labels.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.core.errors import UserError, error_summary
from dvcapp.formats import fields
from dvcapp.formats.annotations import activitynet
from dvcapp.formats.base import Format, WriteContext
from dvcapp.formats.context import ParseContext
from dvcapp.formats.text_io import parse_json
from dvcapp.formats.values import one_or_many

_LINES_TO_SEARCH = 5
_LINE_PREFIXES = "\ufeff\x1e"  # a joined file's byte-order mark, and RFC 7464's record separator
_ESCAPE_LINE_BREAKS = str.maketrans({mark: f"\\u{ord(mark):04x}" for mark in "\x85\u2028\u2029"})


def detect(context: ParseContext) -> bool:
    if not context.looks_like_json:
        return False
    try:
        document = context.json
    except UserError:  # several lines of JSON are not one JSON document
        return any(map(_is_json_object, context.lines[:_LINES_TO_SEARCH]))
    return any(map(_is_event_or_video, one_or_many(document)))


def _is_json_object(line: str) -> bool:
    if not line.startswith("{"):
        return False
    try:
        json.loads(line.strip().removesuffix(","), strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def _is_event_or_video(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    if isinstance(value.get("sentences"), list):
        return True
    try:
        return not fields.missing_roles(_match_keys(tuple(value)), spans_only=True)
    except ValueError:
        return True  # two keys name the same field, which the reader reports


def read(context: ParseContext) -> None:
    rows = []
    for line, value in _values_with_lines(context):
        with context.skip_on_error(line):
            if not isinstance(value, dict):
                raise ValueError("it is not an object")
            columns = _match_keys(tuple(value))
            if "sentences" in value:
                id_column = columns.get("video") or columns.get("id")
                video = context.video(value[id_column.key] if id_column else None)
                activitynet.read_video(context, video, value, line)
                continue
            missing = fields.missing_roles(columns, spans_only=context.options.spans_only)
            if missing:
                raise ValueError(f"it has no {' and no '.join(missing)}")
            rows.append(fields.ParsedRow(line, columns, value))
    fields.read_rows(context, rows)


def _values_with_lines(context: ParseContext) -> list[tuple[int, Any]]:
    """Return each JSON value of the file with the number of the line on which it starts."""
    try:
        document = context.json
    except UserError:
        return _parse_lines(context)
    if isinstance(document, list):
        return list(zip(_item_lines(context.text), document, strict=False))
    return [(1, document)]


def _parse_lines(context: ParseContext) -> list[tuple[int, Any]]:
    values = []
    for number, line in enumerate(context.lines, start=1):
        text = line.strip().lstrip(_LINE_PREFIXES).removesuffix(",")
        if not text:
            continue
        try:
            values.append((number, parse_json(text, context.path)))
        except ValueError as error:
            # `msg` leaves out the position, which would always say "line 1".
            reason = getattr(error, "msg", error_summary(error))
            context.skip(number, f"it is not valid JSON ({reason})")
    return values


def _item_lines(text: str) -> Iterator[int]:
    """Yield the line on which each item of a valid JSON list starts."""
    decoder = json.JSONDecoder(strict=False)
    line = 1
    counted_to = 0
    position = text.index("[") + 1
    while True:
        while text[position] in " \t\r\n,":
            position += 1
        if text[position] == "]":
            return
        line += text.count("\n", counted_to, position)
        counted_to = position
        yield line
        _, position = decoder.raw_decode(text, position)


@lru_cache(maxsize=64)
def _match_keys(keys: tuple[str, ...]) -> fields.ColumnsByRole:
    return fields.match_columns((key, key) for key in keys)


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> str:
    return dump_lines(_record(video, caption) for video in videos for caption in video.captions)


def _record(video: CaptionedVideo, caption: Caption) -> dict[str, object]:
    """Return an event's known fields. "annotator" is always there, and null for a draft."""
    record = fields.caption_record(video, caption)
    del record["video_duration"]
    return {key: value for key, value in record.items() if value is not None or key == "annotator"}


def dump_lines(records: Iterable[object]) -> str:
    """Return records as JSON Lines, escaping the Unicode line breaks that some readers split at."""
    text = "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records)
    return text if text.isascii() else text.translate(_ESCAPE_LINE_BREAKS)


FORMAT = Format(
    title="JSON Lines",
    suffixes=(".jsonl",),
    detect=detect,
    priority=40,
    read=read,
    write=write,
    omits=("durations",),
)
