"""Bringing a project of an earlier format up to this one. See docs/extending.md."""

import sqlite3
from collections.abc import Callable

from dvcapp.store import schema

# The step under N turns format N into N + 1. It uses plain SQL, since `schema` moves on.
STEPS: dict[int, Callable[[sqlite3.Connection], None]] = {}


def upgrade(connection: sqlite3.Connection) -> None:
    """Take all the steps that the file lacks, or none."""
    connection.execute("PRAGMA foreign_keys = OFF")  # a step may have to rebuild a table
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        [found] = connection.execute("PRAGMA user_version").fetchone()
        for version in range(found, schema.FORMAT_VERSION):
            STEPS[version](connection)
            connection.execute(f"PRAGMA user_version = {version + 1}")
        if connection.execute("PRAGMA foreign_key_check").fetchone():
            raise sqlite3.IntegrityError("the upgrade would leave rows without their owners")
    connection.execute("PRAGMA foreign_keys = ON")
