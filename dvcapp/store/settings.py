"""What a project says about itself. A merge leaves these alone."""

from dataclasses import asdict, fields
from typing import Any

from sqlalchemy import insert, select

from dvcapp.core.terms import Terms
from dvcapp.store.database import Database
from dvcapp.store.schema import setting


def read_terms(database: Database) -> Terms:
    known = select(setting).where(setting.c.key.in_([each.name for each in fields(Terms)]))
    with database.reading() as connection:
        rows = connection.execute(known).all()
    values: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in rows}
    return Terms(**values)


def write_terms(database: Database, terms: Terms) -> None:
    rows = [{"key": key, "value": value} for key, value in asdict(terms).items()]
    with database.writing() as connection:
        connection.execute(insert(setting).prefix_with("OR REPLACE"), rows)
