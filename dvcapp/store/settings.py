"""A project's settings, stored as one row for each field. A merge does not change them."""

from dataclasses import asdict
from typing import Any

from sqlalchemy import insert, select

from dvcapp.core.annotation.project_settings import CAPTION_STYLES, ProjectSettings
from dvcapp.core.annotation.prompt_context import SPEECH_MODELS
from dvcapp.store.database import Database
from dvcapp.store.schema import setting

_ALLOWED_VALUES = {"style": tuple(CAPTION_STYLES), "speech_model": SPEECH_MODELS}


def read_settings(database: Database) -> ProjectSettings:
    """Return the stored settings.

    An invalid value is replaced by its default, so that the work in the project still opens.
    """
    defaults = asdict(ProjectSettings())
    with database.begin_read() as connection:
        rows = connection.execute(select(setting).where(setting.c.key.in_(list(defaults)))).all()
    values: dict[str, Any] = {}
    for key, stored in rows:
        value = tuple(stored) if isinstance(stored, list) else stored
        if _is_valid(key, value, defaults[key]):
            values[key] = value
    return ProjectSettings(**values)


def write_settings(database: Database, settings: ProjectSettings) -> None:
    rows = [{"key": key, "value": value} for key, value in asdict(settings).items()]
    with database.begin_write() as connection:
        connection.execute(insert(setting).prefix_with("OR REPLACE"), rows)


def _is_valid(key: str, value: object, default: object) -> bool:
    if type(value) is not type(default):
        return False
    if isinstance(value, tuple):
        return all(isinstance(item, str) for item in value)
    if key in _ALLOWED_VALUES:
        return value in _ALLOWED_VALUES[key]
    return True
