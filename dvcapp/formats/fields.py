"""Read and write flat records, which are the rows of a table or the objects of JSON Lines.

People name their columns in many ways, so each column is first matched to a role, such as "start"
or "text". Events are then read by role.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from dvcapp.core.annotation.records import Caption, CaptionedVideo, EventStatus
from dvcapp.core.time import Span, to_ms
from dvcapp.formats.context import FileLocation, ParseContext, ParsedVideo
from dvcapp.formats.times import MAX_TIME_LENGTH, TimeUnit
from dvcapp.formats.values import as_text

REMEDY = "Name the columns or keys video_id, start, end and caption."

# The column names of each role, in lower case and without spaces or punctuation. If a file has
# several names of one role, the earliest in this list wins.
_NAMES_BY_ROLE = {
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
_ROLE_AND_POSITION = {
    name: (role, position)
    for role, names in _NAMES_BY_ROLE.items()
    for position, name in enumerate(names.split())
}
# The endings that give a time column's unit, as in "start_ms". Here too the earliest wins, so a
# column of frames is used only if there is no other.
_UNIT_BY_SUFFIX: dict[str, TimeUnit] = {
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds", "inms"), "ms"),
    **dict.fromkeys(("s", "sec", "secs", "seconds", "inseconds"), "s"),
    **dict.fromkeys(("ssmsec", "hhmmssms", "hhmmss"), "s"),  # as in ELAN's tab-separated export
    **dict.fromkeys(("min", "minutes"), "min"),
    **dict.fromkeys(("frame", "frames"), "frames"),
}
_TIME_ROLES = ("start", "end", "duration", "video_duration")
_SPAN_SEPARATOR = re.compile(r"\s*(?:-->|;|, |,(?=[^,]*\.)|(?<=\d)[-–])\s*")
_STATUS_BY_NAME = {status.value: status for status in EventStatus}
_DURATION_TOLERANCE_US = 10_000


@dataclass(frozen=True)
class Column:
    """Where a record holds the value of one role."""

    key: int | str  # an index in a table's row, or a key in a JSON object
    unit: TimeUnit = "s"


ColumnsByRole = Mapping[str, Column]


class ParsedRow(NamedTuple):
    """One record, with its values under the keys that `columns` gives."""

    location: FileLocation
    columns: ColumnsByRole
    values: Mapping[Any, object]


class _NameMatch(NamedTuple):
    role: str
    rank: tuple[int, int]  # the positions of its unit suffix and its name; the lowest wins
    unit: TimeUnit


class _DurationCell(NamedTuple):
    """The "duration" of a row that also has an end, which may be its event's or its video's."""

    video: ParsedVideo
    span: Span
    value: object
    unit: TimeUnit


def match_columns(names: Iterable[tuple[int | str, str]]) -> ColumnsByRole:
    """Assign roles to (key, name) pairs. Raises `ValueError` if two have the same name."""
    columns: dict[str, Column] = {}
    ranks: dict[str, tuple[int, int]] = {}
    for key, name in names:
        match = _match_name(name)
        if match is None:
            continue
        best_rank = ranks.get(match.role)
        if match.rank == best_rank:
            raise ValueError(f'two fields are both called "{name.strip()}"')
        if best_rank is None or match.rank < best_rank:
            ranks[match.role] = match.rank
            columns[match.role] = Column(key, match.unit)
    return columns


@lru_cache(maxsize=1024)
def _match_name(written: str) -> _NameMatch | None:
    name = re.sub(r"[\W_]", "", written.casefold())
    if name in _ROLE_AND_POSITION:
        role, position = _ROLE_AND_POSITION[name]
        return _NameMatch(role, rank=(0, position), unit="s")
    for suffix_position, (suffix, unit) in enumerate(_UNIT_BY_SUFFIX.items(), start=1):
        role, position = _ROLE_AND_POSITION.get(name.removesuffix(suffix), ("", 0))
        if role in _TIME_ROLES:
            return _NameMatch(role, rank=(suffix_position, position), unit=unit)
    return None


def missing_roles(columns: ColumnsByRole, *, spans_only: bool = False) -> list[str]:
    """Return the names of what an event needs and these columns do not give."""
    missing = []
    if "span" not in columns:
        if "start" not in columns:
            missing.append("start")
        has_start_and_duration = "start" in columns and "duration" in columns
        if "end" not in columns and not has_start_and_duration:
            missing.append("end")
    if "text" not in columns and not spans_only:
        missing.append("caption")
    return missing


def read_rows(context: ParseContext, rows: Sequence[ParsedRow]) -> None:
    """Add the event of each row to its video."""
    records = [
        {role: row.values.get(column.key) for role, column in row.columns.items()} for row in rows
    ]
    context.infer_decimal_mark(record.get(role) for record in records for role in _TIME_ROLES)
    _drop_row_numbers(records)
    duration_cells: dict[str, list[_DurationCell]] = defaultdict(list)
    for (location, columns, _), record in zip(rows, records, strict=True):
        with context.skip_on_error(location):
            span = _parse_span(context, columns, record)
            text = "" if context.options.spans_only else as_text(record["text"])
            video = _find_video(context, record)
            context.set_metadata(
                video,
                location,
                duration=record.get("video_duration"),
                split=record.get("split"),
                category=record.get("category"),
            )
            video.captions.append(_parse_caption(span, text, record))
            if "duration" in columns and ("end" in columns or "span" in columns):
                cell = _DurationCell(video, span, record["duration"], columns["duration"].unit)
                duration_cells[video.name].append(cell)
    for cells in duration_cells.values():
        _infer_video_duration(context, cells)


def _drop_row_numbers(records: list[dict[str, object]]) -> None:
    """Remove the "id" role if its values are distinct numbers, which count rows and not videos."""
    ids = [str(each["id"]).strip() for each in records if "id" in each and "video" not in each]
    if len(set(ids)) == len(ids) and all(map(str.isdigit, ids)):
        for record in records:
            record.pop("id", None)


def _find_video(context: ParseContext, record: Mapping[str, object]) -> ParsedVideo:
    if "video" in record:
        return context.video(record["video"])
    if "id" in record:
        return context.video(record["id"])
    return context.video_from_file()


def _parse_span(
    context: ParseContext, columns: ColumnsByRole, record: Mapping[str, object]
) -> Span:
    if "start" not in columns:
        start, end = _split_span(record["span"])
        return context.span(start, end)
    start = record["start"]
    unit = columns["start"].unit
    if "end" in columns:
        return context.span(start, record["end"], unit=unit, end_unit=columns["end"].unit)
    duration_unit = columns["duration"].unit if "duration" in columns else "s"
    # The second time of this pair is a length.
    pair = context.span(start, record.get("duration"), unit=unit, end_unit=duration_unit)
    return Span(pair.start_us, pair.start_us + pair.end_us)


def _split_span(value: object) -> list[object]:
    """Return the two times of a list, or of text such as "[1.5, 3]" or "0:01 --> 0:04"."""
    if isinstance(value, str) and len(value.strip()) <= 2 * MAX_TIME_LENGTH:
        value = _SPAN_SEPARATOR.split(value.strip().strip("[]() "))
    if not isinstance(value, list) or len(value) != 2:
        raise ValueError("its timestamp is not a start and an end")
    return value


def _parse_caption(span: Span, text: str, record: Mapping[str, object]) -> Caption:
    status = None
    if "status" in record:
        status = _STATUS_BY_NAME.get(str(record["status"]).strip().lower())
    annotator = None
    if record.get("annotator") is not None:
        annotator = as_text(record["annotator"], "the annotator").strip() or None
    flag = None
    if isinstance(record.get("flag"), str):
        flag = as_text(record["flag"])
    return Caption(span, text, status=status, annotator=annotator, flag=flag)


def _infer_video_duration(context: ParseContext, cells: list[_DurationCell]) -> None:
    """Take one video's "duration" values as its own, but only if they cannot be its events'."""
    try:
        durations_us = {context.time_parser.parse_us(cell.value, cell.unit) for cell in cells}
    except ValueError:
        return
    video = cells[0].video
    if video.duration_us or len(durations_us) > 1:
        return
    [duration_us] = durations_us
    spans = [cell.span for cell in cells]
    if any(span.end_us > duration_us + _DURATION_TOLERANCE_US for span in spans):
        return
    if any(abs(span.length_us - duration_us) > _DURATION_TOLERANCE_US for span in spans):
        video.duration_us = duration_us


def caption_record(video: CaptionedVideo, caption: Caption) -> dict[str, object]:
    """Return an event as a flat record. Values that are unknown or empty are None."""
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
