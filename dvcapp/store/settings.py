"""The `setting` table: one row for each field of `ProjectSettings`, and the list of leads.

A merge copies none of these rows from the other project, but it adds to the schema.
"""

import json
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, Text, bindparam, delete, insert, select, type_coerce

from dvcapp.core.annotation import instruction
from dvcapp.core.annotation.project_settings import CAPTION_STYLES, ProjectSettings
from dvcapp.core.annotation.prompt_context import INSTRUCTION_FIELDS, SPEECH_MODELS
from dvcapp.core.annotation.schema import DEFAULT_SCHEMA, Schema
from dvcapp.core.annotation.schema_data import schema_from_data, schema_to_data
from dvcapp.store.database import Database
from dvcapp.store.schema import setting

_ALLOWED_VALUES: dict[str, tuple[object, ...]] = {
    "style": tuple(CAPTION_STYLES),
    "speech_model": SPEECH_MODELS,
    "frames_per_event": tuple(range(instruction.MAX_FRAMES_PER_EVENT + 1)),
}
_MAX_CHARS = {"prompt": instruction.MAX_PROMPT_CHARS, "language": instruction.MAX_LANGUAGE_CHARS}
# A project that does not use these stays as it was.
_STORED_ONLY_IF_SET = (*INSTRUCTION_FIELDS, "model_events")
# This is not a field of `ProjectSettings`, because those are copied into annotators' packages.
_LEADS_KEY = "leads"
_SCHEMA_KEY = "schema"
_SELECT_SCHEMA = select(type_coerce(setting.c.value, Text)).where(setting.c.key == _SCHEMA_KEY)
_SELECT_SETTINGS = select(setting).where(setting.c.key.in_(bindparam("keys")))


def read_settings(database: Database) -> ProjectSettings:
    """Return the stored settings.

    An invalid value is replaced by its default, so that the work in the project still opens.
    """
    defaults = dict(vars(ProjectSettings()))
    del defaults[_SCHEMA_KEY]
    with database.begin_read() as connection:
        schema = read_schema(connection)
        rows = connection.execute(_SELECT_SETTINGS, {"keys": list(defaults)}).all()
    values: dict[str, Any] = {}
    for key, stored in rows:
        value = tuple(stored) if isinstance(stored, list) else stored
        if _is_valid(key, value, defaults[key]):
            values[key] = value
    return ProjectSettings(**values, schema=schema)


def read_schema(connection: Connection) -> Schema:
    """Return the stored schema, or the default one if there is none or it is invalid."""
    return _parse_schema(connection.scalar(_SELECT_SCHEMA))


@lru_cache(maxsize=4)  # every read of events needs the schema, and it seldom changes
def _parse_schema(text: str | None) -> Schema:
    if not isinstance(text, str):
        return DEFAULT_SCHEMA
    try:
        return schema_from_data(json.loads(text))
    except (ValueError, RecursionError):
        return DEFAULT_SCHEMA


def write_settings(database: Database, settings: ProjectSettings) -> None:
    values = vars(settings) | {_SCHEMA_KEY: schema_to_data(settings.schema)}
    unset_keys = [key for key in _STORED_ONLY_IF_SET if not values[key]]
    if settings.schema == DEFAULT_SCHEMA:
        unset_keys.append(_SCHEMA_KEY)
    rows = [{"key": key, "value": value} for key, value in values.items() if key not in unset_keys]
    with database.begin_write() as connection:
        connection.execute(delete(setting).where(setting.c.key.in_(unset_keys)))
        connection.execute(insert(setting).prefix_with("OR REPLACE"), rows)


def read_leads(connection: Connection) -> set[str]:
    """Return the names that `add_lead` has stored. An invalid value is ignored."""
    stored = connection.scalar(select(setting.c.value).where(setting.c.key == _LEADS_KEY))
    if not isinstance(stored, list):
        return set()
    return {name for name in stored if isinstance(name, str)}


def add_lead(connection: Connection, name: str) -> None:
    """Record, in the caller's transaction, that someone has merged work into this project."""
    row = {"key": _LEADS_KEY, "value": sorted(read_leads(connection) | {name})}
    connection.execute(insert(setting).prefix_with("OR REPLACE"), row)


def _is_valid(key: str, value: object, default: object) -> bool:
    if type(value) is not type(default):
        return False
    if isinstance(value, tuple):
        return all(isinstance(item, str) for item in value)
    if key in _MAX_CHARS:
        return len(str(value)) <= _MAX_CHARS[key]
    if key in _ALLOWED_VALUES:
        return value in _ALLOWED_VALUES[key]
    return True
