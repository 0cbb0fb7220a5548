"""Flat records, as in a table or JSON Lines: which field is which, and the event in each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.core.time import Span, to_ms
from dvcapp.formats.context import Entry, Place, Source, status_of, text_of
from dvcapp.formats.times import LONGEST_TIME, Unit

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
_UNITS: dict[str, Unit] = {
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
class Field:
    key: int | str  # in a row, or in an object
    unit: Unit = "s"


Fields = Mapping[str, Field]  # by role
Row = tuple[Place, Fields, Mapping[Any, object]]


def fields_of(names: Iterable[tuple[int | str, str]]) -> Fields:
    """Return the role of each named key. Raises `ValueError` if two have the very same name."""
    ranked: dict[str, tuple[int, Field]] = {}
    for key, written in names:
        if (found := _role(written)) is not None:
            role, rank, unit = found
            if role in ranked and ranked[role][0] == rank:
                raise ValueError(f'two fields are both called "{written.strip()}"')
            if role not in ranked or rank < ranked[role][0]:
                ranked[role] = rank, Field(key, unit)
    return {role: field for role, (_, field) in ranked.items()}


def lacking(fields: Fields, *, spans_only: bool = False) -> list[str]:
    """Return what an event needs and these fields do not give."""
    missing = [] if "span" in fields else [role for role in ("start", "end") if role not in fields]
    if missing == ["end"] and "duration" in fields:
        missing = []
    return missing + ["caption"] * ("text" not in fields and not spans_only)


@lru_cache(maxsize=1024)
def _role(written: str) -> tuple[str, int, Unit] | None:
    name = re.sub(r"[\W_]", "", written.casefold())
    if name in _ROLES:
        return *_ROLES[name], "s"
    for order, (suffix, unit) in enumerate(_UNITS.items(), 1):
        role, rank = _ROLES.get(name.removesuffix(suffix), ("", 0))
        if role in _TIMED:
            return role, rank + 100 * (order + 100 * (unit == "frames")), unit
    return None


def read_rows(source: Source, rows: Sequence[Row]) -> None:
    records = [
        (place, fields, {role: row.get(f.key) for role, f in fields.items()})
        for place, fields, row in rows
    ]
    source.fit_clock(values.get(role) for _, _, values in records for role in _TIMED)
    _check_ids(source, [values for _, _, values in records])
    lengths = defaultdict(list)
    for place, fields, values in records:
        with source.item(place):
            span = _span(source, fields, values)
            text = "" if source.hints.spans_only else text_of(values["text"])
            key = next((role for role in ("video", "id") if role in values), None)
            entry = source.video(values[key]) if key else source.video_in(None)
            extras = (values.get(role) for role in ("video_duration", "split", "category"))
            source.describe(entry, place, *extras)
            entry.captions.append(_caption(span, text, values))
            if "duration" in values and fields.keys() & {"end", "span"}:
                lengths[entry.name].append(
                    (entry, span, values["duration"], fields["duration"].unit)
                )
    for found in lengths.values():
        _take_duration(source, found)


def _check_ids(source: Source, records: list[dict[str, object]]) -> None:
    """A field called "id" may number the rows, and then it names no video."""
    ids = [
        str(values["id"]).strip() for values in records if "id" in values and "video" not in values
    ]
    if len(set(ids)) == len(ids) and all(map(str.isdigit, ids)):
        for values in records:
            values.pop("id", None)


def _span(source: Source, fields: Fields, values: Mapping[str, object]) -> Span:
    if "start" not in fields:
        pair = values["span"]
        if isinstance(pair, str) and len(pair := pair.strip()) <= 2 * LONGEST_TIME:
            pair = re.split(r"\s*(?:-->|;|, |,(?=[^,]*\.)|(?<=\d)[-–])\s*", pair.strip("[]() "))
        if not isinstance(pair, list) or len(pair) != 2:
            raise ValueError("its timestamp is not a start and an end")
        return source.span(*pair)
    last = "end" if "end" in fields else "duration"
    span = source.span(
        values["start"], values.get(last), (fields["start"].unit, fields.get(last, Field(0)).unit)
    )
    return span if last == "end" else Span(span.start_us, span.start_us + span.end_us)


def _caption(span: Span, text: str, values: Mapping[str, object]) -> Caption:
    name, flag = values.get("annotator"), values.get("flag")
    annotator = None if name is None else text_of(name, "the annotator").strip() or None
    note = text_of(flag) if isinstance(flag, str) else None
    return Caption(
        span, text, status_of(values["status"]) if "status" in values else None, annotator, note
    )


def _take_duration(source: Source, rows: list[tuple[Entry, Span, object, Unit]]) -> None:
    """Beside a start and an end, a duration is the video's only if it cannot be the event's."""
    try:
        [duration_us] = {source.clock.time_us(value, unit) for _, _, value, unit in rows}
    except ValueError:
        return
    entry, spans = rows[0][0], [span for _, span, _, _ in rows]
    holds_all = all(span.end_us <= duration_us + _OVERRUN_US for span in spans)
    if holds_all and any(abs(span.length_us - duration_us) > _OVERRUN_US for span in spans):
        entry.duration_us = entry.duration_us or duration_us


def record_of(video: CaptionedVideo, caption: Caption) -> dict[str, object]:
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
