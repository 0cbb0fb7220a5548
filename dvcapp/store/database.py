"""Transactions on a project file, and what its failures mean to a user."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection, StaticPool, create_engine
from sqlalchemy.exc import DBAPIError

from dvcapp.core.errors import UserError, reason
from dvcapp.store import schema

_LOCK_WAIT_S = 10
_PRAGMAS = "synchronous = FULL", "foreign_keys = ON", "recursive_triggers = ON", "cache_spill = OFF"
_NOT_A_PROJECT = "it is not a dvcapp project", "Name a .dvcproj file, or a new one."
_UNWRITABLE = "Check that the file and its folder exist and may be written to."
_EXPLANATIONS = {
    sqlite3.SQLITE_NOTADB: _NOT_A_PROJECT,
    sqlite3.SQLITE_CORRUPT: ("the project is damaged, and was left as it is", "Restore a copy."),
    sqlite3.SQLITE_BUSY: ("another program is holding the project", "Let it end, then try again."),
    sqlite3.SQLITE_FULL: ("the disk is full", "Make room, then try again."),
    sqlite3.SQLITE_READONLY: ("the project is read-only", _UNWRITABLE),
    sqlite3.SQLITE_CANTOPEN: ("the project cannot be opened", _UNWRITABLE),
}


class ProjectError(UserError):
    """The project file cannot be read or written."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def tick(last: int | None) -> int:
    """Return the next counter: the time in milliseconds, but always above the last.

    Clocks can go backwards, so the time alone will not do. A plain count will not either, since
    it could not order the work of two copies of a project.
    """
    return max((last or 0) + 1, time.time_ns() // 1_000_000)


class Database:
    """One connection, for the thread that made it. A new file appears at the first transaction."""

    def __init__(self, path: Path, *, create: bool) -> None:
        self.path = path.absolute()
        self._engine = create_engine("sqlite://", creator=self._connect, poolclass=StaticPool)
        self._is_new = not self.path.exists() or self.path.stat().st_size == 0
        if self._is_new and not create:
            cause = "the file is empty" if self.path.exists() else "there is no such project"
            raise ProjectError(
                path, cause, "Check the name, or make one with `dvcapp analyze` or `import`."
            )
        if not self._is_new:
            try:
                with self._transaction("BEGIN") as connection:
                    self._check(connection, create=create)
            except ProjectError:
                self.close()
                raise

    def close(self) -> None:
        self._engine.dispose()

    @property
    def is_blank(self) -> bool:
        """Whether nothing has been written yet, so that even reading would make the file."""
        return self._is_new

    def damage(self) -> list[str]:
        """Return what SQLite finds wrong with the file."""
        with self.reading() as connection:
            found = list(connection.exec_driver_sql("PRAGMA integrity_check").scalars())
            orphans = connection.exec_driver_sql("PRAGMA foreign_key_check").all()
        found += sorted({f"rows of {row[0]} refer to a missing {row[2]}" for row in orphans})
        return [text for text in found if text != "ok"]

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.writing() if self._is_new else self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Take the write lock at once. Everything is on the disk when the block ends."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            if self._is_new:
                self._check(connection, create=True)  # another program may have been quicker
            if self._is_new:
                schema.create(connection)
            yield connection
        self._is_new = False

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except (DBAPIError, OSError) as error:
            original = getattr(error, "orig", error)
            code = getattr(original, "sqlite_errorcode", 0) & 0xFF
            fallback = f"the project cannot be used ({reason(original)})", _UNWRITABLE
            raise ProjectError(self.path, *_EXPLANATIONS.get(code, fallback)) from error

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(self.path, timeout=_LOCK_WAIT_S, isolation_level=None)
        # The default rollback journal stays: with WAL, a copied file would lack recent edits.
        # Without recursive triggers, REPLACE would get past the append-only ones.
        # Without spilling, a large import shuts readers out only while it commits.
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def _check(self, connection: Connection, *, create: bool) -> None:
        """Refuse foreign and newer files, and note whether this one is still blank."""
        application, version, schema_version = (
            connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
            for name in ("application_id", "user_version", "schema_version")
        )
        self._is_new = create and not (application or schema_version)
        if not self._is_new and application != schema.APPLICATION_ID:
            raise ProjectError(self.path, *_NOT_A_PROJECT)
        if version > schema.FORMAT_VERSION:
            cause = f"a newer dvcapp wrote it (format {version}), and it was left as it is"
            raise ProjectError(self.path, cause, "Update dvcapp.")
