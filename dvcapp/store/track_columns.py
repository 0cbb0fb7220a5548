"""The columns `track` and `fields`, which drafts and revisions share."""

from typing import Any

from dvcapp.core.annotation.records import Draft, Fields, FieldValue, Revision
from dvcapp.core.annotation.schema import Schema


def encode_track_columns(record: Draft | Revision, schema: Schema) -> dict[str, Any]:
    """Return the values of the two columns for a record."""
    track, fields = schema.to_stored(record.track, record.fields)
    return {"track": track, "fields": dict(fields) or None}


def decode_track_columns(track: object, fields: object, schema: Schema) -> tuple[str, Fields]:
    """Return a row's track and fields. Raises `TypeError` if a damaged file holds other values."""
    if not isinstance(track, str):
        raise TypeError("a track's name is not text")
    if fields is None:
        return schema.from_stored(track, {})
    if not isinstance(fields, dict):
        raise TypeError("an event's fields have no names")
    return schema.from_stored(track, {name: _decode(value) for name, value in fields.items()})


def _decode(value: object) -> FieldValue:
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return tuple(value)
    raise TypeError("a field holds a value of no known type")
