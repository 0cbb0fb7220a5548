"""Read the events of a table by the roles of its columns, and report how they were read."""

import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from dvcapp.core.annotation.records import NO_FIELDS, Caption, EventStatus, Fields
from dvcapp.core.time import Span
from dvcapp.formats import times
from dvcapp.formats.context import ParseContext, ParsedVideo
from dvcapp.formats.tables import mapping, time_columns
from dvcapp.formats.tables.field_columns import FieldColumns, drop_misnamed_columns, read_track
from dvcapp.formats.tables.names import ROLES, TIME_ROLES, normalize_name
from dvcapp.formats.tables.storage import ColumnKey, TableRow, TableRows
from dvcapp.formats.tables.table import (
    ColumnReport,
    ColumnsByRole,
    ColumnUse,
    MappedColumn,
    RawTable,
    is_blank,
    quote_names,
)
from dvcapp.formats.tables.video_column import TimedRows, choose_video_columns
from dvcapp.formats.values import as_text

_STATUS_BY_NAME = {status.value: status for status in EventStatus}
_DURATION_TOLERANCE_US = 10_000
_DITTO_MARKS = ('"', "''", "〃", "”")

_RowColumns = Mapping[str, MappedColumn]  # the column that one row uses for each role


class _DurationCell(NamedTuple):
    """The "duration" of a row that also has an end, which may be its event's or its video's."""

    video: ParsedVideo
    span: Span
    value: object
    unit: times.TimeUnit


class _ColumnPicker:
    """Finds the columns that a row uses. JSON objects of one file can have different keys."""

    def __init__(self, columns: ColumnsByRole) -> None:
        self._columns = columns
        self.by_keys: dict[tuple[ColumnKey, ...], _RowColumns] = {}

    def pick(self, row: TableRow) -> _RowColumns:
        keys = tuple(row.values)
        if keys not in self.by_keys:
            picked = {}
            for role, candidates in self._columns.items():
                if present := [column for column in candidates if column.key in row.values]:
                    picked[role] = present[0]
            if "start" in picked and picked.keys() & {"end", "duration"}:
                picked.pop("span", None)
            elif "span" in picked:
                picked.pop("start", None)
                picked.pop("end", None)
            self.by_keys[keys] = picked
        return self.by_keys[keys]


def read_rows(context: ParseContext, table: RawTable) -> None:
    """Add the event of each row to its video. Raises `ColumnError` if the table is ambiguous.

    The table has its own copy of the file's content, so this frees that of `context`.
    """
    context.forget_content(keep_text=not table.rows.has_line_numbers)
    columns = _match_columns(context, table)
    drop_misnamed_columns(context, table, columns)
    time_columns.settle_times(context, table, columns)
    timed_rows = _parse_spans(context, table, columns)
    columns["video"] = choose_video_columns(context, table, columns, timed_rows)
    if table.has_merged_cells and columns["video"]:
        timed_rows = _fill_merged_cells(context, columns["video"][0], timed_rows)
    if not _folders_tell_videos_apart(columns, timed_rows):
        columns.pop("folder", None)
    picker = _ColumnPicker(columns)
    field_columns = FieldColumns(context, table, columns)
    duration_cells: dict[int, list[_DurationCell]] = defaultdict(list)
    for row, span in timed_rows:
        picked = picker.pick(row)
        record = {role: row.values[column.key] for role, column in picked.items()}
        with context.skip_on_error(row.location, _sheet_label(table)):
            fields = field_columns.read(row)
            has_only_fields = bool(fields) and record.get("caption") is None
            is_uncaptioned = context.options.spans_only or has_only_fields
            text = "" if is_uncaptioned else as_text(record.get("caption"))
            video = _find_video(context, record) if columns["video"] else context.video_from_file()
            context.set_metadata(
                video,
                row.location,
                duration=record.get("video_duration"),
                split=record.get("split"),
                category=record.get("category"),
                unit=_unit(picked, "video_duration"),
            )
            video.captions.append(_parse_caption(span, text, record, fields))
            if "duration" in picked and picked.keys() & {"end", "span"}:
                cell = _DurationCell(video, span, record["duration"], _unit(picked, "duration"))
                duration_cells[id(video)].append(cell)
    took_durations = [_infer_video_duration(context, cells) for cells in duration_cells.values()]
    report = _report(table, picker, took_durations=any(took_durations))
    report = replace(report, fields=tuple(field_columns.used), offered=tuple(field_columns.offered))
    context.column_reports.append(report)


def _match_columns(context: ParseContext, table: RawTable) -> ColumnsByRole:
    choices = context.options.columns
    if absent := mapping.absent_choices(table.names, choices):
        cause = f"it has no column {quote_names(absent)}"
        remedy = f"Choose among {quote_names(list(table.names.values()))}."
        raise mapping.column_error(context, table.names, cause, remedy)
    columns = mapping.match_columns(table.names, choices)
    for role, candidates in columns.items():
        for first, second in pairwise(candidates):
            if normalize_name(first.name) == normalize_name(second.name) and any(
                first.key in keys and second.key in keys for keys in table.rows.layouts
            ):
                cause = f'two fields are both called "{second.name}"'
                remedy = f"Rename one, or choose it by its number, as in --column {role}=2."
                raise mapping.column_error(context, table.names, cause, remedy)
    if len(columns.get("caption", ())) > 1:  # an empty "description" gives way to a "label"
        columns["caption"].sort(key=lambda column: next(table.values_of(column), None) is None)
    return columns


def _sheet_label(table: RawTable) -> str:
    return f'in the sheet "{table.sheet}"' if table.sheet else ""


def _unit(picked: _RowColumns, role: str) -> times.TimeUnit:
    return (picked[role].unit or "s") if role in picked else "s"


def _parse_spans(context: ParseContext, table: RawTable, columns: ColumnsByRole) -> TimedRows:
    picker = _ColumnPicker(columns)
    spans = []
    for row in table.rows:
        picked = picker.pick(row)
        span = None
        with context.skip_on_error(row.location, _sheet_label(table)):
            if missing := mapping.missing_roles(
                picked, spans_only=context.options.needs_no_caption
            ):
                raise ValueError(f"it has no {' and no '.join(missing)}")
            if "frame_rate" in picked and context.options.frame_rate is None:
                frame_rate = times.parse_frame_rate(row.values[picked["frame_rate"].key])
                context.time_parser = replace(context.time_parser, frame_rate=frame_rate)
            span = _parse_span(context, picked, row)
        spans.append(span)
    return TimedRows(table.rows, spans)


def _parse_span(context: ParseContext, picked: _RowColumns, row: TableRow) -> Span:
    if "span" in picked:
        pair = times.split_range(row.values[picked["span"].key])
        if pair is None:
            raise ValueError("its timestamp is not a start and an end")
        return context.span(*pair, unit=_unit(picked, "span"))
    second_role = "end" if "end" in picked else "duration"
    span = context.span(
        row.values[picked["start"].key],
        row.values[picked[second_role].key],
        unit=_unit(picked, "start"),
        end_unit=_unit(picked, second_role),
    )
    if second_role == "duration":
        return Span(span.start_us, span.start_us + span.end_us)
    return span


def _fill_merged_cells(context: ParseContext, column: MappedColumn, timed: TimedRows) -> TimedRows:
    """Give rows without a video the one above, if the table names each video only once."""

    def is_name(cell: object) -> bool:
        return not is_blank(cell) and cell not in _DITTO_MARKS

    if all(map(is_name, timed.rows.cells(column.key))):
        return timed
    neighbours = pairwise(timed.rows.cells(column.key))
    repeats_names = any(is_name(above) and above == below for above, below in neighbours)
    video_by_line = {}
    above = None
    for row in timed.rows:
        cell = row.values[column.key]
        if is_name(cell):
            above = cell
        elif above is not None and (cell in _DITTO_MARKS or not repeats_names):
            video_by_line[row.location] = above
    if not video_by_line:
        return timed
    context.warn(
        f'Rows with no "{column.name}" were given the one above, as in merged cells: '
        f"{len(video_by_line):,}."
    )

    def filled(row: TableRow) -> TableRow:
        name = video_by_line.get(row.location, row.values[column.key])
        return TableRow(row.location, {**row.values, column.key: name})

    return TimedRows(TableRows(map(filled, timed.rows)), timed.spans)


def _folders_tell_videos_apart(columns: ColumnsByRole, rows: TimedRows) -> bool:
    if "folder" not in columns or not columns["video"]:
        return False
    video_key, folder_key = columns["video"][0].key, columns["folder"][0].key
    pairs = {
        (str(row.values.get(video_key)), str(row.values[folder_key]))
        for row, _ in rows
        if not is_blank(row.values.get(folder_key))
    }
    return len(pairs) > len({video for video, _ in pairs})


def _find_video(context: ParseContext, record: Mapping[str, object]) -> ParsedVideo:
    name = record.get("video")
    if is_blank(record.get("folder")) or is_blank(name):
        return context.video(name)
    return context.video(f"{as_text(record['folder'], 'the folder').strip()}/{name}")


def _parse_caption(span: Span, text: str, record: Mapping[str, object], fields: Fields) -> Caption:
    status = None
    if "status" in record:
        status = _STATUS_BY_NAME.get(normalize_name(str(record["status"])))
    annotator = None
    if record.get("annotator") is not None:
        # Interned, the name is in memory once, and not once for each row.
        annotator = sys.intern(as_text(record["annotator"], "the annotator").strip()) or None
    flag = None
    if isinstance(record.get("flag"), str):
        flag = as_text(record["flag"])
    track = read_track(record.get("track"))
    return Caption(
        span,
        text,
        status=status,
        annotator=annotator,
        flag=flag,
        track=track,
        fields=fields or NO_FIELDS,
    )


def _infer_video_duration(context: ParseContext, cells: list[_DurationCell]) -> bool:
    """Take one video's "duration" values as its own, but only if they cannot be its events'."""
    try:
        durations_us = {context.time_parser.parse_us(cell.value, cell.unit) for cell in cells}
    except ValueError:
        return False
    video = cells[0].video
    if video.duration_us or len(durations_us) > 1:
        return False
    [duration_us] = durations_us
    spans = [cell.span for cell in cells]
    if any(span.end_us > duration_us + _DURATION_TOLERANCE_US for span in spans):
        return False
    if all(abs(span.length_us - duration_us) <= _DURATION_TOLERANCE_US for span in spans):
        return False
    video.duration_us = duration_us
    return True


def _report(table: RawTable, picker: _ColumnPicker, *, took_durations: bool) -> ColumnReport:
    used: dict[tuple[str, MappedColumn], None] = {}  # an ordered set
    for picked in picker.by_keys.values():
        for role, column in picked.items():
            if role != "duration" or not picked.keys() & {"end", "span"}:
                used[role, column] = None
            elif took_durations:
                used["video_duration", column] = None
    uses = []
    for role, column in sorted(used, key=lambda pair: ROLES.index(pair[0])):
        unit = time_columns.describe_unit(table, column) if role in TIME_ROLES else ""
        uses.append(ColumnUse(role, column.name, unit))
    return ColumnReport(tuple(table.names.values()), tuple(uses), table.sheet)
