"""JSON Lines, with one event on each line, and lists of events inside any other JSON.

The reader also takes objects that each hold a whole video in the shape of ActivityNet's labels.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.text import encode_text
from dvcapp.formats import fields
from dvcapp.formats.annotations import activitynet
from dvcapp.formats.base import DeferredFile, Format, WriteContext
from dvcapp.formats.context import ParseContext
from dvcapp.formats.tables import json_records, mapping
from dvcapp.formats.tables.rows import read_rows
from dvcapp.formats.text_io import parse_json
from dvcapp.formats.values import one_or_many
from dvcapp.system.packed_list import PackedList

_LINES_TO_SEARCH = 5
_LINE_PREFIXES = "\ufeff\x1e"  # a joined file's byte-order mark, and RFC 7464's record separator
_UNICODE_LINE_BREAK = re.compile("[\x85\u2028\u2029]")


def detect(context: ParseContext) -> bool:
    if not context.looks_like_json:
        return False
    try:
        document = context.json
    except UserError:  # several lines of JSON are not one JSON document
        return first_value(context) is not None
    finder = json_records.RecordFinder(context)
    objects = (value for value in one_or_many(document) if isinstance(value, dict))
    return any(json_records.holds_whole_video(each) or finder.has_times(each) for each in objects)


def detect_nested(context: ParseContext) -> bool:
    if not context.looks_like_json:
        return False
    return bool(json_records.RecordFinder(context).find(context.json, location=1))


def first_value(context: ParseContext) -> object:
    """Return the first item of a JSON list or the first object of JSON Lines, if there is one."""
    with suppress(UserError):
        return next(iter(one_or_many(context.json)), None)
    for line in islice(context.iter_lines(), _LINES_TO_SEARCH):
        if line.startswith("{"):
            with suppress(ValueError, RecursionError):
                return json.loads(line.strip().removesuffix(","), strict=False)
    return None


def read(context: ParseContext) -> None:
    events = _find_events(context)
    if events:
        read_rows(context, json_records.make_table(context, events))


def _find_events(context: ParseContext) -> PackedList[json_records.FoundRecord]:
    """Return the objects that are single events. Those that hold a whole video are read at once."""
    finder = json_records.RecordFinder(context)
    values = values_with_lines(context)
    first_two = list(islice(values, 2))
    is_one_object = len(first_two) == 1 and not context.head.startswith("[")
    events: PackedList[json_records.FoundRecord] = PackedList()
    for number, (line, value) in enumerate(chain(first_two, values), start=1):
        records = finder.find(value, line, 0 if is_one_object else number)
        if not records and isinstance(value, dict):
            records = [json_records.FoundRecord(line, value)]  # the table reports what it lacks
        elif not records:
            context.skip(line, "it is not an object")
        for record in records:
            if json_records.holds_whole_video(record.values):
                _read_whole_video(context, record)
            else:
                events.append(record)
    return events


def _read_whole_video(context: ParseContext, record: json_records.FoundRecord) -> None:
    values = record.values
    columns = mapping.match_columns({key: key for key in values}, context.options.columns)
    video_ids = [values[str(column.key)] for column in columns.get("video", ())]
    video_ids += [*reversed(record.keys), context.options.video]
    with context.skip_on_error(record.location):
        activitynet.read_video(context, context.video(video_ids[0]), values, record.location)


def values_with_lines(context: ParseContext) -> Iterator[tuple[int, Any]]:
    """Yield each JSON value of the file with the number of the line on which it starts."""
    try:
        document = context.json
    except UserError:
        return _parse_lines(context)
    if isinstance(document, list):
        return zip(_item_lines(context.text), document, strict=False)
    return iter([(1, document)])


def _parse_lines(context: ParseContext) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(context.iter_lines(), start=1):
        text = line.strip().lstrip(_LINE_PREFIXES).removesuffix(",")
        if not text:
            continue
        try:
            yield number, parse_json(text, context.path)
        except ValueError as error:
            # `msg` leaves out the position, which would always say "line 1".
            reason = getattr(error, "msg", error_summary(error))
            context.skip(number, f"it is not valid JSON ({reason})")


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


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> Iterator[str]:
    include = context.options.include
    return (
        dump_line(_record(video, caption) | fields.extra_columns(video, caption, include))
        for video in videos
        for caption in video.captions
    )


def _record(video: CaptionedVideo, caption: Caption) -> dict[str, object]:
    """Return an event's known fields. "annotator" is always there, and null for a draft."""
    record = fields.caption_record(video, caption)
    del record["video_duration"]
    return {key: value for key, value in record.items() if value is not None or key == "annotator"}


def dump_line(record: object) -> str:
    """Return a line of JSON, escaping the Unicode line breaks that some readers split at."""
    text = json.dumps(record, ensure_ascii=False)
    return _UNICODE_LINE_BREAK.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"


def dump_lines(records: Iterable[object]) -> str:
    return "".join(map(dump_line, records))


def lines_file(records: Callable[[], Iterable[object]]) -> DeferredFile:
    """Return a file that is written a line at a time, so that it is never whole in memory."""

    def write_lines(path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(encode_text(dump_line(record)) for record in records())

    return write_lines


FORMAT = Format(
    title="JSON Lines",
    suffixes=(".jsonl",),
    detect=detect,
    priority=40,
    read=read,
    write=write,
    omits=("durations",),
    supports_tracks=True,
    supports_fields=True,
)
NESTED_FORMAT = Format(
    title="JSON with lists of events",
    suffixes=(".json",),
    detect=detect_nested,
    priority=25,
    read=read,
)
