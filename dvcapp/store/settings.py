"""What a project says about itself. A merge leaves these alone."""

from dataclasses import asdict, fields
from typing import Any

from sqlalchemy import insert, select

from dvcapp.core.annotation.project_settings import CAPTION_STYLES, ProjectSettings
from dvcapp.core.annotation.prompt_context import SPEECH_MODELS
from dvcapp.store.database import Database
from dvcapp.store.schema import setting

_CHOICES = {"style": tuple(CAPTION_STYLES), "speech_model": SPEECH_MODELS}


def read_settings(database: Database) -> ProjectSettings:
    known = select(setting).where(
        setting.c.key.in_([each.name for each in fields(ProjectSettings)])
    )
    with database.begin_read() as connection:
        rows = connection.execute(known).all()
    values: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in rows}
    usual = asdict(ProjectSettings())
    return ProjectSettings(
        **{key: value for key, value in values.items() if _fits(key, value, usual[key])}
    )


def _fits(key: str, value: object, usual: object) -> bool:
    """A setting that does not is passed over, so that the work in the project still opens."""
    if type(value) is not type(usual):
        return False
    if isinstance(value, tuple):
        return all(isinstance(item, str) for item in value)
    return value in _CHOICES.get(key, [value])


def write_settings(database: Database, terms: ProjectSettings) -> None:
    rows = [{"key": key, "value": value} for key, value in asdict(terms).items()]
    with database.begin_write() as connection:
        connection.execute(insert(setting).prefix_with("OR REPLACE"), rows)
