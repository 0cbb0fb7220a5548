"""Transactions on a project file, and what its failures mean to a user."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection, StaticPool, create_engine
from sqlalchemy.exc import DBAPIError

from dvcapp.core.errors import UserError, error_summary
from dvcapp.store import backups, migrations, schema

_LOCK_WAIT_S = 10
RESTORE_REMEDY = "Use File > Restore a backup, or `dvcapp backups`."
_PRAGMAS = (
    "synchronous = EXTRA",  # with FULL, a power cut could bring the last journal back
    "foreign_keys = ON",
    "recursive_triggers = ON",  # or REPLACE would get past the append-only ones
    "cache_spill = OFF",  # so that a large import shuts readers out only while it commits
    "trusted_schema = OFF",
)
_DAMAGED = "the project is damaged, and was left as it is"
_NOT_A_PROJECT = "it is not a dvcapp project", f"Name another file. If it was one: {RESTORE_REMEDY}"
_UNWRITABLE = "Check that the file and its folder exist and may be written to."
_EXPLANATIONS = {
    sqlite3.SQLITE_NOTADB: _NOT_A_PROJECT,
    sqlite3.SQLITE_CORRUPT: (_DAMAGED, RESTORE_REMEDY),
    sqlite3.SQLITE_BUSY: ("another program is holding the project", "Let it end, then try again."),
    sqlite3.SQLITE_FULL: ("the disk is full", "Make room, then try again."),
    sqlite3.SQLITE_IOERR: (
        "the disk failed or is full, or the file has gone",
        "Check the disk and its free room, then try again.",
    ),
    sqlite3.SQLITE_READONLY: ("the project is read-only", _UNWRITABLE),
    sqlite3.SQLITE_CANTOPEN: ("the project cannot be opened", _UNWRITABLE),
}


class ProjectError(UserError):
    """The project file cannot be read or written."""


def utc_now_iso() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def next_counter(last: int | None) -> int:
    """Return the next counter: the time in milliseconds, but always above the last.

    Clocks can go backwards, so the time alone will not do. A plain count will not either, since
    it could not order the work of two copies of a project.
    """
    return max((last or 0) + 1, time.time_ns() // 1_000_000)


class Database:
    """One connection, for the thread that made it. A new file appears at the first transaction.

    A file of an earlier format is read through an upgraded copy, until something is written.
    """

    def __init__(self, path: Path, *, create: bool) -> None:
        self.path = path.absolute()
        self._is_old = False
        self._raw: sqlite3.Connection | None = None
        self._wait_s: float = _LOCK_WAIT_S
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
        if self._is_old:
            self.close()

    def close(self) -> None:
        self._engine.dispose()

    @property
    def is_blank(self) -> bool:
        """Whether nothing has been written yet, so that even reading would make the file."""
        return self._is_new

    def data_version(self) -> int:
        """Return a number that changes whenever another connection writes."""
        with self.begin_read() as connection:
            return int(connection.exec_driver_sql("PRAGMA data_version").scalar_one())

    @contextmanager
    def busy_timeout(self, seconds: float) -> Iterator[None]:
        """Within the block, give up on another program's lock after this long."""
        usual, self._wait_s = self._wait_s, min(seconds, self._wait_s)
        try:
            yield
        finally:
            self._wait_s = usual

    def check_integrity(self) -> list[str]:
        """Return what SQLite finds wrong with the file."""
        with self.begin_read() as connection:
            found = list(connection.exec_driver_sql("PRAGMA integrity_check").scalars())
            orphans = connection.exec_driver_sql("PRAGMA foreign_key_check").all()
        found += sorted({f"rows of {row[0]} refer to a missing {row[2]}" for row in orphans})
        return [text for text in found if text != "ok"]

    @contextmanager
    def begin_read(self) -> Iterator[Connection]:
        begun = self.begin_write() if self._is_new else self._transaction("BEGIN")
        with self.report_corrupt_values(), begun as connection:
            yield connection

    @contextmanager
    def report_corrupt_values(self) -> Iterator[None]:
        """Within the block, a stored value that does not fit its record counts as damage."""
        try:
            yield
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise ProjectError(
                self.path, f"{_DAMAGED} ({error_summary(error)})", RESTORE_REMEDY
            ) from error

    @contextmanager
    def begin_write(self) -> Iterator[Connection]:
        """Take the write lock at once. Everything is on the disk when the block ends."""
        if self._is_old:
            self._upgrade()
        with self._transaction("BEGIN IMMEDIATE") as connection:
            if self._is_new:
                self._check(connection, create=True)  # another program may have been quicker
            if self._is_new:
                schema.create(connection)
            yield connection
        self._is_new = False

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self._explained(), self._engine.begin() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {round(1000 * self._wait_s)}")
            connection.exec_driver_sql(begin)
            yield connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, sqlite3.Error, OSError) as error:
            original = getattr(error, "orig", error)
            code = getattr(original, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                self._roll_back()
            elif code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
                self.close()  # a connection stays read-only after the file no longer is
            unfit = code == sqlite3.SQLITE_ERROR  # as when a table is missing
            fallback = f"the project cannot be used ({error_summary(original)})"
            explanation = _EXPLANATIONS.get(
                code, (fallback, RESTORE_REMEDY if unfit else _UNWRITABLE)
            )
            raise ProjectError(self.path, *explanation) from error

    def _roll_back(self) -> None:
        """A commit that fails leaves its transaction open, and with it the lock."""
        if self._raw is not None:
            with suppress(sqlite3.Error):
                self._raw.rollback()

    def _upgrade(self) -> None:
        backups.back_up(self.path, f"before format {schema.FORMAT_VERSION}")
        with self._explained(), closing(self._open(self.path)) as connection:
            migrations.upgrade(connection)
        self._is_old = False
        self.close()

    def _connect(self) -> sqlite3.Connection:
        if self._is_new:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self._is_old:
            self._raw = self._open(self.path)
            return self._raw
        self._raw = self._open(None)
        with closing(self._open(self.path)) as original:
            original.backup(self._raw)
        migrations.upgrade(self._raw)
        return self._raw

    def _open(self, path: Path | None) -> sqlite3.Connection:
        """Connect to a file, or to a temporary one. Only a new project's file is made."""
        address = f"{path.as_uri()}?mode=rw{'c' * self._is_new}" if path else ""
        connection = sqlite3.connect(address, self._wait_s, isolation_level=None, uri=True)
        # The default rollback journal stays: with WAL, a copied file would lack recent edits.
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
        if self._is_new:
            return
        if application != schema.APPLICATION_ID or version < 1:
            raise ProjectError(self.path, *_NOT_A_PROJECT)
        if version > schema.FORMAT_VERSION:
            cause = f"a newer dvcapp wrote it (format {version}), and it was left as it is"
            raise ProjectError(self.path, cause, "Update dvcapp.")
        if code := schema.find_untrusted_sql(connection):
            cause = f"someone has added the {code} to it, which dvcapp will not run"
            raise ProjectError(
                self.path, cause, "Drop that with an SQLite tool, or get a new copy."
            )
        self._is_old = version < schema.FORMAT_VERSION
