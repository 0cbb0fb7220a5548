"""Upgrading a project from an earlier format to the current one. See docs/extending.md."""

import sqlite3
from collections.abc import Callable

from dvcapp.store import schema


def _add_tracks_and_fields(connection: sqlite3.Connection) -> None:
    for table in ("draft", "revision"):
        connection.execute(f"ALTER TABLE {table} ADD COLUMN track TEXT DEFAULT '' NOT NULL")
        connection.execute(f"ALTER TABLE {table} ADD COLUMN fields JSON")


# The step with key N turns format N into format N + 1. A step must use plain SQL, because the
# tables in `schema` describe the latest format only.
STEPS: dict[int, Callable[[sqlite3.Connection], None]] = {1: _add_tracks_and_fields}


def upgrade(connection: sqlite3.Connection) -> None:
    """Run every step that the database needs, in one transaction."""
    connection.execute("PRAGMA foreign_keys = OFF")  # a step may have to rebuild a table
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        [file_version] = connection.execute("PRAGMA user_version").fetchone()
        orphan_count = _count_orphans(connection)  # earlier damage must not lock the work away
        for version in range(file_version, schema.FORMAT_VERSION):
            STEPS[version](connection)
            connection.execute(f"PRAGMA user_version = {version + 1}")
        if _count_orphans(connection) > orphan_count:
            raise sqlite3.IntegrityError("the upgrade would leave rows without their parent rows")
    connection.execute("PRAGMA foreign_keys = ON")


def _count_orphans(connection: sqlite3.Connection) -> int:
    return len(connection.execute("PRAGMA foreign_key_check").fetchall())
