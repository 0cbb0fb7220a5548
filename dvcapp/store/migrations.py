"""Upgrading a project from an earlier format to the current one. See docs/extending.md."""

import sqlite3
from collections.abc import Callable

from dvcapp.store import schema

# The step with key N turns format N into format N + 1. A step must use plain SQL, because the
# tables in `schema` describe the latest format only.
STEPS: dict[int, Callable[[sqlite3.Connection], None]] = {}


def upgrade(connection: sqlite3.Connection) -> None:
    """Run every step that the database needs, in one transaction."""
    connection.execute("PRAGMA foreign_keys = OFF")  # a step may have to rebuild a table
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        [file_version] = connection.execute("PRAGMA user_version").fetchone()
        for version in range(file_version, schema.FORMAT_VERSION):
            STEPS[version](connection)
            connection.execute(f"PRAGMA user_version = {version + 1}")
        if connection.execute("PRAGMA foreign_key_check").fetchone():
            raise sqlite3.IntegrityError("the upgrade would leave rows without their parent rows")
    connection.execute("PRAGMA foreign_keys = ON")
