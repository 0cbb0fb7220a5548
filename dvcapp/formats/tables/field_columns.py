"""Find the columns of a table that hold its events' tracks and fields, and read them."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

from dvcapp.core import limits
from dvcapp.core.annotation.fields import parse_number
from dvcapp.core.annotation.records import EventStatus, FieldValue
from dvcapp.formats import field_values
from dvcapp.formats.context import ParseContext
from dvcapp.formats.field_values import FIELD_COLUMN_PREFIX, clean_name
from dvcapp.formats.tables import mapping, names
from dvcapp.formats.tables.header import SHEET_COLUMN
from dvcapp.formats.tables.storage import ColumnKey, TableRow
from dvcapp.formats.tables.table import ColumnsByRole, MappedColumn, RawTable, is_blank, quote_names

_MAX_TRACKS_IN_COLUMN = 100  # with more, a column "track" holds the ids of tracked objects
_YES_NO = {"yes": True, "true": True, "no": False, "false": False}
_LEADING_ZERO = re.compile(r"\s*[-+]?0\d")  # as in a code such as 007, which is not a number
_NOT_OFFERED_ROLES = (*names.TIME_ROLES, "frame_rate", "folder")
_INVENTED_NAMES = names.PARENT_KEY, names.PARENT_ID, names.PARENT_NUMBER
_ROLES_THAT_CAN_BE_FIELDS = "category", "status"  # if the project has a field of that name


def drop_misnamed_columns(context: ParseContext, table: RawTable, columns: ColumnsByRole) -> None:
    """Take their role from columns that are called status, track or fields, but hold other data."""
    for role, fits in (
        ("status", _holds_statuses),
        ("track", _holds_tracks),
        ("fields", _holds_fields),
    ):
        kept = [each for each in columns.pop(role, ()) if fits(table.values_of(each))]
        if kept:
            columns[role] = kept
        elif context.options.columns.get(role):
            context.warn(f'Its column "{context.options.columns[role]}" does not hold any {role}.')


def read_track(value: object) -> str:
    return "" if value is None else clean_name(str(value))


class FieldColumns:
    """The columns of one table that are read as fields, and the others that could be."""

    def __init__(self, context: ParseContext, table: RawTable, columns: ColumnsByRole) -> None:
        options = context.options
        self._object_keys = [column.key for column in columns.get("fields", ())]
        self._exported = {  # these are in the form that dvcapp writes
            key: clean_name(name.removeprefix(FIELD_COLUMN_PREFIX))
            for key, name in table.names.items()
            if name.startswith(FIELD_COLUMN_PREFIX) and name != FIELD_COLUMN_PREFIX
        }
        known_names = {
            names.normalize_name(field.name): field.name
            for track in options.schema.tracks
            for field in track.fields
        }
        spare_keys = _spare_keys(table, columns, self._exported)
        chosen = _chosen_keys(context, table)
        chosen += [
            key
            for key in (*spare_keys, *_keys_of(columns, _ROLES_THAT_CAN_BE_FIELDS))
            if names.normalize_name(table.names[key]) in known_names.keys() - {""}
        ]
        if options.all_fields:
            chosen += spare_keys
        self._plain: dict[ColumnKey, str] = {}
        self._typed_values: dict[ColumnKey, dict[str, FieldValue]] = {}
        for key in dict.fromkeys(key for key in chosen if key not in self._exported):
            known_name = known_names.get(names.normalize_name(table.names[key]))
            name = known_name or clean_name(table.names[key]) or "unnamed"
            if name in self._plain.values():
                name = f"{name} ({key + 1 if isinstance(key, int) else key})"
            self._plain[key] = name
            if known_name is None:  # otherwise the import parses it by its field's type
                self._typed_values[key] = _infer_values(table, key)
        self.used = [table.names[key] for key in (*self._exported, *self._plain)]
        self.offered = [table.names[key] for key in spare_keys if key not in self._plain]

    def read(self, row: TableRow) -> dict[str, FieldValue]:
        """Return the values of a row's fields, without the empty ones."""
        values: dict[str, FieldValue | None] = {}
        for key in self._object_keys:
            values |= field_values.fields_from_json(_as_object(row.values.get(key)) or {})
        for key, name in self._exported.items():
            values[name] = field_values.value_from_cell(row.values.get(key))
        for key, name in self._plain.items():
            value = field_values.value_from_json(row.values.get(key))
            if isinstance(value, str):
                value = self._typed_values.get(key, {}).get(value, value.strip())
            if value is not None:
                values[name] = value
        return {name: value for name, value in values.items() if value is not None}


def _chosen_keys(context: ParseContext, table: RawTable) -> list[ColumnKey]:
    keys = {name: mapping.find_column(table.names, name) for name in context.options.fields}
    if absent := [name for name, key in keys.items() if key is None]:
        cause = f"it has no column {quote_names(absent)}"
        remedy = f"Choose among {quote_names(list(table.names.values()))}."
        raise mapping.column_error(context, table.names, cause, remedy)
    return [key for key in keys.values() if key is not None]


def _keys_of(columns: ColumnsByRole, roles: Collection[str]) -> list[ColumnKey]:
    return [column.key for role in roles for column in columns.get(role, ())]


def _spare_keys(
    table: RawTable, columns: ColumnsByRole, exported: Collection[ColumnKey]
) -> list[ColumnKey]:
    """Return the columns that have values which an import would otherwise drop."""
    used: set[ColumnKey] = {*exported, *_keys_of(columns, _NOT_OFFERED_ROLES)}
    for keys in table.rows.layouts:
        for candidates in columns.values():
            used.update([column.key for column in candidates if column.key in keys][:1])
    spare = [
        key
        for key, name in table.names.items()
        if key not in used
        and name not in _INVENTED_NAMES
        and not (table.sheet and key == SHEET_COLUMN)
        and not names.is_video_name(name)
        and names.role_of(name) not in _NOT_OFFERED_ROLES
    ]
    return [key for key in spare if not all(map(is_blank, table.rows.cells(key)))]


def _infer_values(table: RawTable, key: ColumnKey) -> dict[str, FieldValue]:
    """Return the typed value of each text in a column, if all are yes or no, or all are numbers."""
    if isinstance(key, str):  # JSON has types of its own
        return {}
    texts = {each for each in table.values_of(MappedColumn(key, "")) if isinstance(each, str)}
    if all(text.strip().lower() in _YES_NO for text in texts):
        return {text: _YES_NO[text.strip().lower()] for text in texts}
    numbers: dict[str, FieldValue] = {}
    for text in texts:
        number = parse_number(text)
        if number is None or _LEADING_ZERO.match(text):
            return {}
        numbers[text] = number
    return numbers


def _as_object(value: object) -> Mapping[str, Any] | None:
    """Return a JSON object, which a cell may hold as text."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return value if isinstance(value, dict) else None


def _holds_statuses(values: Iterable[object]) -> bool:
    statuses = {status.value for status in EventStatus}
    texts = set(map(str, values))
    return not texts or any(names.normalize_name(text) in statuses for text in texts)


def _holds_tracks(values: Iterable[object]) -> bool:
    tracks = set()
    for value in values:
        if not isinstance(value, str | int):
            return False
        tracks.add(read_track(value))
    longest = max(map(len, tracks), default=0)
    return len(tracks) <= _MAX_TRACKS_IN_COLUMN and longest <= limits.MAX_NAME_CHARS


def _holds_fields(values: Iterable[object]) -> bool:
    return all(_as_object(value) is not None for value in values)
