"""Flat records, as in a table or JSON Lines: which field is which, and the event in each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.core.time import Span, to_ms
from dvcapp.formats.context import FileLocation, ParseContext, ParsedVideo, as_text, parse_status
from dvcapp.formats.times import MAX_TIME_LENGTH, TimeUnit

# Each role's names, without case, spaces or marks. An earlier name outranks a later one.
_NAMES = {
    "video": "videoid video videoname vid youtubeid clipid clip filename file videofile videopath",
    "start": "start starttime begin begintime from in tstart onset starttimestamp segmentstart",
    "end": "end endtime stop stoptime to out tend offset finish endtimestamp segmentend",
    "span": "timestamp timestamps segment span",
    "text": "caption sentence text description annotation narration subtitle transcript label",
    "status": "status",
    "annotator": "annotator annotatorname",
    "flag": "flag",
    "split": "split subset",
    "category": "category recipetype",
    "video_duration": "videoduration videolength",
    "duration": "duration length",
    "id": "id name",
}
_ROLES = {
    name: (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names.split())
}
_UNITS: dict[str, TimeUnit] = {
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds", "inms"), "ms"),
    **dict.fromkeys(
        ("s", "sec", "secs", "seconds", "inseconds", "ssmsec", "hhmmssms", "hhmmss"), "s"
    ),
    **dict.fromkeys(("min", "minutes"), "min"),
    **dict.fromkeys(("frame", "frames"), "frames"),
}
_TIMED = "start", "end", "duration", "video_duration"
_OVERRUN_US = 10_000
REMEDY = "Name the columns or keys video_id, start, end and caption."


@dataclass(frozen=True)
class Column:
    key: int | str  # in a row, or in an object
    unit: TimeUnit = "s"


ColumnsByRole = Mapping[str, Column]  # by role
ParsedRow = tuple[FileLocation, ColumnsByRole, Mapping[Any, object]]


def match_columns(names: Iterable[tuple[int | str, str]]) -> ColumnsByRole:
    """Return the role of each named key. Raises `ValueError` if two have the very same name."""
    ranked: dict[str, tuple[int, Column]] = {}
    for key, written in names:
        if (found := _role(written)) is not None:
            role, rank, unit = found
            if role in ranked and ranked[role][0] == rank:
                raise ValueError(f'two fields are both called "{written.strip()}"')
            if role not in ranked or rank < ranked[role][0]:
                ranked[role] = rank, Column(key, unit)
    return {role: field for role, (_, field) in ranked.items()}


def missing_roles(fields: ColumnsByRole, *, spans_only: bool = False) -> list[str]:
    """Return what an event needs and these fields do not give."""
    missing = [] if "span" in fields else [role for role in ("start", "end") if role not in fields]
    if missing == ["end"] and "duration" in fields:
        missing = []
    return missing + ["caption"] * ("text" not in fields and not spans_only)


@lru_cache(maxsize=1024)
def _role(written: str) -> tuple[str, int, TimeUnit] | None:
    name = re.sub(r"[\W_]", "", written.casefold())
    if name in _ROLES:
        return *_ROLES[name], "s"
    for order, (suffix, unit) in enumerate(_UNITS.items(), 1):
        role, rank = _ROLES.get(name.removesuffix(suffix), ("", 0))
        if role in _TIMED:
            return role, rank + 100 * (order + 100 * (unit == "frames")), unit
    return None


def read_rows(source: ParseContext, rows: Sequence[ParsedRow]) -> None:
    records = [
        (place, fields, {role: row.get(f.key) for role, f in fields.items()})
        for place, fields, row in rows
    ]
    source.infer_decimal_mark(values.get(role) for _, _, values in records for role in _TIMED)
    _check_ids(source, [values for _, _, values in records])
    lengths = defaultdict(list)
    for place, fields, values in records:
        with source.item(place):
            span = _span(source, fields, values)
            text = "" if source.options.spans_only else as_text(values["text"])
            key = next((role for role in ("video", "id") if role in values), None)
            entry = source.video(values[key]) if key else source.video_from_file(None)
            extras = (values.get(role) for role in ("video_duration", "split", "category"))
            source.set_metadata(entry, place, *extras)
            entry.captions.append(_caption(span, text, values))
            if "duration" in values and fields.keys() & {"end", "span"}:
                lengths[entry.name].append(
                    (entry, span, values["duration"], fields["duration"].unit)
                )
    for found in lengths.values():
        _take_duration(source, found)


def _check_ids(source: ParseContext, records: list[dict[str, object]]) -> None:
    """A field called "id" may number the rows, and then it names no video."""
    ids = [
        str(values["id"]).strip() for values in records if "id" in values and "video" not in values
    ]
    if len(set(ids)) == len(ids) and all(map(str.isdigit, ids)):
        for values in records:
            values.pop("id", None)


def _span(source: ParseContext, fields: ColumnsByRole, values: Mapping[str, object]) -> Span:
    if "start" not in fields:
        pair = values["span"]
        if isinstance(pair, str) and len(pair := pair.strip()) <= 2 * MAX_TIME_LENGTH:
            pair = re.split(r"\s*(?:-->|;|, |,(?=[^,]*\.)|(?<=\d)[-–])\s*", pair.strip("[]() "))
        if not isinstance(pair, list) or len(pair) != 2:
            raise ValueError("its timestamp is not a start and an end")
        return source.span(*pair)
    last = "end" if "end" in fields else "duration"
    span = source.span(
        values["start"], values.get(last), (fields["start"].unit, fields.get(last, Column(0)).unit)
    )
    return span if last == "end" else Span(span.start_us, span.start_us + span.end_us)


def _caption(span: Span, text: str, values: Mapping[str, object]) -> Caption:
    name, flag = values.get("annotator"), values.get("flag")
    annotator = None if name is None else as_text(name, "the annotator").strip() or None
    note = as_text(flag) if isinstance(flag, str) else None
    return Caption(
        span, text, parse_status(values["status"]) if "status" in values else None, annotator, note
    )


def _take_duration(
    source: ParseContext, rows: list[tuple[ParsedVideo, Span, object, TimeUnit]]
) -> None:
    """Beside a start and an end, a duration is the video's only if it cannot be the event's."""
    try:
        [duration_us] = {source.time_parser.parse_us(value, unit) for _, _, value, unit in rows}
    except ValueError:
        return
    entry, spans = rows[0][0], [span for _, span, _, _ in rows]
    holds_all = all(span.end_us <= duration_us + _OVERRUN_US for span in spans)
    if holds_all and any(abs(span.length_us - duration_us) > _OVERRUN_US for span in spans):
        entry.duration_us = entry.duration_us or duration_us


def caption_record(video: CaptionedVideo, caption: Caption) -> dict[str, object]:
    """Return an event's fields. Those that are unknown or empty are None."""
    start, end = caption.span.seconds
    return {
        "video_id": video.name,
        "start": start,
        "end": end,
        "caption": caption.text,
        "status": caption.status,
        "annotator": caption.annotator,
        "flag": caption.flag,
        "split": "+".join(video.splits) or None,
        "category": video.category or None,
        "video_duration": to_ms(video.duration_us) / 1000 or None,
    }
