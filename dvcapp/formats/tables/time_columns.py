"""Decide which columns hold a table's times, and in which unit."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from statistics import median

from dvcapp.core import limits
from dvcapp.core.time import SECOND_US
from dvcapp.formats import times
from dvcapp.formats.context import ParseContext
from dvcapp.formats.tables.mapping import column_error
from dvcapp.formats.tables.names import normalize_name
from dvcapp.formats.tables.table import ColumnsByRole, MappedColumn, RawTable
from dvcapp.formats.times import TimeUnit

_SAMPLE_ROWS = 200
_EVENT_ROLES = ("start", "end", "span")
_WHISPER_COLUMNS = ({"start", "end", "text"}, {"start", "end", "speaker", "text"})
# An event whose length is this number lasts a second or a quarter of an hour, by its unit.
_LIKELY_MS_LENGTH = 1000
_POSSIBLE_MS_LENGTH = 100
_WHISPER_STEP_MS = 10
_MAX_SECONDS = limits.MAX_VIDEO_HOURS * 3600
_TWO_PART_CLOCK = re.compile(r"\s*\d+:\d\d?([.,]\d+)?\s*")
_THREE_PART_CLOCK = re.compile(r"\s*(\d{1,6}):\d\d?:(\d\d(?:[.,]\d+)?)\s*([AP]M)?\s*", re.I)
UNIT_WORDS = {
    "s": "seconds",
    "ms": "milliseconds",
    "us": "microseconds",
    "min": "minutes",
    "frames": "frames",
    "mm:ss": "minutes:seconds",
    "hh:mm": "hours:minutes",
}


def settle_times(context: ParseContext, table: RawTable, columns: ColumnsByRole) -> None:
    """Leave in `columns` the time columns to read, with their units. Raises `ColumnError`."""
    _drop_columns_without_times(table, columns)
    _use_single_times_as_starts(table, columns)
    context.infer_decimal_mark(_all_times(table, columns, (*_EVENT_ROLES, "duration")))
    _check_rivals(context, table, columns)
    unit = context.options.time_unit or table.unit or _infer_unit(context, table, columns)
    if unit is None:
        return
    for role in (*_EVENT_ROLES, "duration"):
        if role in columns:
            columns[role] = [replace(column, unit=unit) for column in columns[role]]


def describe_unit(table: RawTable, column: MappedColumn) -> str:
    """Return in words how the times of a column are read."""
    texts = [str(time) for time in islice(_times_in(table, column), _SAMPLE_ROWS)]
    if any(map(times.is_timecode, texts)):
        return "timecodes"
    if column.unit not in ("mm:ss", "hh:mm"):
        if any(text.count(":") == 2 for text in texts):
            return "hours:minutes:seconds"
        if any(":" in text for text in texts):
            return UNIT_WORDS["mm:ss"]
        if any(map(times.has_written_unit, texts)):
            return "units as written"
    return UNIT_WORDS[column.unit or "s"]


def is_whisper_milliseconds(pairs: Sequence[tuple[int, int]]) -> bool:
    """Return whether whole numbers under Whisper's header are too far apart to be seconds."""
    return bool(pairs) and median(end - start for start, end in pairs) >= _LIKELY_MS_LENGTH


def _times_in(table: RawTable, column: MappedColumn) -> Iterator[object]:
    for value in table.values_of(column):
        yield from times.split_range(value) or [value]


def _all_times(table: RawTable, columns: ColumnsByRole, roles: Sequence[str]) -> Iterator[object]:
    for role in roles:
        for column in columns.get(role, ()):
            if role == "span":
                yield from _times_in(table, column)
            else:
                yield from table.values_of(column)


def _drop_columns_without_times(table: RawTable, columns: ColumnsByRole) -> None:
    """Keep a column such as "from" out of a time's role if it holds names, or nothing."""
    for role in _EVENT_ROLES:
        with_times = [
            column
            for column in columns.get(role, ())
            if any(map(times.holds_time, islice(table.values_of(column), _SAMPLE_ROWS)))
        ]
        if with_times:
            columns[role] = with_times


def _use_single_times_as_starts(table: RawTable, columns: ColumnsByRole) -> None:
    """Read "time" or "timestamp" as the start if it holds no ranges, and there is an end."""
    if "start" in columns or "span" not in columns or not columns.keys() & {"end", "duration"}:
        return
    sample = islice(table.values_of(columns["span"][0]), _SAMPLE_ROWS)
    if not any(map(times.split_range, sample)):
        columns["start"] = columns.pop("span")


def _check_rivals(context: ParseContext, table: RawTable, columns: ColumnsByRole) -> None:
    """Stop if two columns have an equal claim to a role, and hold different times."""
    parse_us = context.time_parser.parse_us
    for role in ("start", "end"):
        if role not in columns:
            continue
        best, *others = columns[role]
        for rival in (column for column in others if column.tier == best.tier):
            for row in islice(table.rows, _SAMPLE_ROWS):
                gap_us = 0
                with suppress(ValueError):
                    best_us = parse_us(row.values.get(best.key), best.unit or "s")
                    gap_us = abs(best_us - parse_us(row.values.get(rival.key), rival.unit or "s"))
                if gap_us >= SECOND_US:  # less is a matter of rounding
                    cause = f'"{best.name}" and "{rival.name}" give different {role}s'
                    remedy = f'Choose one, as in --column {role}="{rival.name}".'
                    raise column_error(context, table.names, cause, remedy)


def _infer_unit(context: ParseContext, table: RawTable, columns: ColumnsByRole) -> TimeUnit | None:
    """Return the unit of all times if their values show it, and None to follow their names."""
    roles = ["span"]
    if "start" in columns:
        roles = ["start", "end" if "end" in columns else "duration"]
    best = {role: columns[role][:1] for role in roles if role in columns}
    units = {column.unit for [column] in best.values()}
    values = _all_times(table, best, roles)
    clocks = [value for value in values if isinstance(value, str) and ":" in value]
    if any(map(times.is_time, clocks)):
        return _infer_clock_unit(context, table, clocks, units)
    if None in units and units & {"ms", "us", "min", "frames"}:
        names = " and ".join(f'"{column.name}"' for [column] in best.values())
        remedy = "Give the unit of both with --time-unit, or put a unit in each name."
        raise column_error(context, table.names, f"only one of {names} has a unit", remedy)
    # dvcapp's own exports have a status and an annotator, and are always in seconds.
    is_in_seconds = "video_duration" in columns or {"status", "annotator"} <= columns.keys()
    if units == {None} and not is_in_seconds:
        return _infer_whole_number_unit(context, table, best)
    return None


def _whole_number_pairs(
    context: ParseContext, table: RawTable, columns: ColumnsByRole
) -> list[tuple[int, int]]:
    """Return the starts and ends, if all that can be read are whole numbers without a unit."""
    pairs = []
    for row in table.rows:
        cells = [row.values.get(column.key) for [column] in columns.values()]
        if "span" in columns:
            cells = times.split_range(cells[0]) or []
        try:
            start_us, end_us = map(context.time_parser.parse_us, cells)
        except ValueError:
            continue  # the row is reported when it is read
        if start_us % SECOND_US or end_us % SECOND_US or times.has_written_unit(str(cells[1])):
            return []
        if "duration" in columns:
            end_us += start_us
        pairs.append((start_us // SECOND_US, end_us // SECOND_US))
    return pairs


def _infer_whole_number_unit(
    context: ParseContext, table: RawTable, columns: ColumnsByRole
) -> TimeUnit | None:
    """Tell seconds from milliseconds by how long the events would be, or else ask."""
    pairs = _whole_number_pairs(context, table, columns)
    if not pairs:
        return None
    length = median(end - start for start, end in pairs)
    is_one_long_event = len(pairs) == 1 and length % 60 == 0
    is_doubtful = length >= _LIKELY_MS_LENGTH and not is_one_long_event
    if set(map(normalize_name, table.names.values())) in _WHISPER_COLUMNS:
        if is_doubtful:
            return "ms"
        is_on_steps = all(time % _WHISPER_STEP_MS == 0 for pair in pairs for time in pair)
        is_doubtful = length >= _POSSIBLE_MS_LENGTH and is_on_steps
    start, end = max(pairs, key=lambda pair: pair[1])
    if is_doubtful or end > _MAX_SECONDS:
        cause = f"its times, such as {start} to {end}, could be seconds or milliseconds"
        remedy = "Use --time-unit s, ms or frames, or put the unit in the names, as in start_ms."
        raise column_error(context, table.names, cause, remedy)
    return None


def _infer_clock_unit(
    context: ParseContext, table: RawTable, clocks: Sequence[str], units: set[TimeUnit | None]
) -> TimeUnit | None:
    """Notice minutes and seconds that a spreadsheet took for hours and minutes.

    It saves 24:10 as 24:10:00. Some also save 0:05 as 00:05:00 or as 12:05:00 AM.
    """
    if all(map(times.is_timecode, clocks)) and all(each.startswith("01") for each in clocks):
        context.warn(
            "All its timecodes are in the hour 01, where editors often start a timeline. They were "
            "read as times in the video, so the first event is over an hour in."
        )
    long_clocks = [match for text in clocks if (match := _THREE_PART_CLOCK.fullmatch(text))]
    on_the_minute = [match for match in long_clocks if match[2] == "00"]
    too_late = [match for match in on_the_minute if int(match[1]) >= limits.MAX_VIDEO_HOURS]
    if not long_clocks:
        return None
    are_all_on_the_minute = len(on_the_minute) == len(long_clocks)
    if too_late and are_all_on_the_minute:
        example = too_late[0][0].strip()
        context.warn(
            f'"{example}" was read as {example.removesuffix(":00")} in minutes and seconds, since '
            "spreadsheets rewrite those as hours. If that is wrong, use --time-unit s."
        )
        return "mm:ss"
    may_be_rewritten = are_all_on_the_minute and not any(map(_TWO_PART_CLOCK.fullmatch, clocks))
    has_other_sign = "mm:ss" in units or any(match[3] for match in long_clocks)
    if too_late or (may_be_rewritten and has_other_sign):
        example = (too_late or on_the_minute)[-1][0].strip()
        cause = f'"{example}" could be minutes and seconds that a spreadsheet rewrote as hours'
        remedy = "Use --time-unit mm:ss if so, and otherwise --time-unit s."
        raise column_error(context, table.names, cause, remedy)
    if may_be_rewritten and units == {None}:
        context.warn(
            "All its times are whole minutes. If a spreadsheet rewrote minutes and seconds as "
            "hours and minutes, use --time-unit mm:ss."
        )
    return "s" if "mm:ss" in units else None
