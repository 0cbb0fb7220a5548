"""The connection to a project file: transactions, format checks and SQLite error messages."""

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
from dvcapp.store.uris import sqlite_uri

RESTORE_REMEDY = "Use File > Restore a backup, or `dvcapp backups`."

_LOCK_WAIT_S = 10
# A transaction keeps this many changed pages (41 MB) in memory, and so blocks readers only while
# it commits. A larger one writes to the file as it goes, and blocks them from then on. The number
# must not be a multiple of 256, which SQLite takes to mean that there is no limit.
_MAX_UNWRITTEN_PAGES = 10_000
# The default rollback journal is kept on purpose: with WAL, a copy of the project file alone
# would lack the latest edits.
_PRAGMAS = (
    "synchronous = EXTRA",  # with FULL, a power cut could bring the last journal back
    "fullfsync = ON",  # on macOS, a plain sync leaves the data in the drive's cache
    "foreign_keys = ON",
    "recursive_triggers = ON",  # otherwise REPLACE would bypass the append-only triggers
    "trusted_schema = OFF",
)
_PRIMARY_CODE_MASK = 0xFF  # the low byte of an extended result code is the primary code

_DAMAGED_CAUSE = "the project is damaged, and was left as it is"
_NOT_A_PROJECT_CAUSE = "it is not a dvcapp project"
_NOT_A_PROJECT_REMEDY = f"Name another file. If it was one: {RESTORE_REMEDY}"
_PERMISSIONS_REMEDY = "Check that the file and its folder exist and may be written to."
_CAUSE_AND_REMEDY_BY_CODE = {
    sqlite3.SQLITE_NOTADB: (_NOT_A_PROJECT_CAUSE, _NOT_A_PROJECT_REMEDY),
    sqlite3.SQLITE_CORRUPT: (_DAMAGED_CAUSE, RESTORE_REMEDY),
    sqlite3.SQLITE_BUSY: (
        "another program is holding the project",
        "Wait for it to finish, then try again.",
    ),
    sqlite3.SQLITE_FULL: ("the disk is full", "Free some disk space, then try again."),
    sqlite3.SQLITE_IOERR: (
        "the disk failed or is full, or the file has gone",
        "Check the disk and its free space, then try again.",
    ),
    sqlite3.SQLITE_READONLY: ("the project is read-only", _PERMISSIONS_REMEDY),
    sqlite3.SQLITE_CANTOPEN: ("the project cannot be opened", _PERMISSIONS_REMEDY),
}


class ProjectError(UserError):
    """The project file cannot be read or written."""


class ProjectLockedError(ProjectError):
    """Another connection holds the project's lock, so the same call may succeed later."""


def utc_now_iso() -> str:
    """Return the current time as it is stored: ISO 8601 in UTC, to the millisecond."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def next_counter(last: int | None) -> int:
    """Return the value that orders a new run or edit: the time in milliseconds, but above `last`.

    The time alone is not enough, because clocks can go backwards. A plain count is not enough
    either, because it could not order the work done in two copies of a project.
    """
    now_ms = time.time_ns() // 1_000_000
    return max((last or 0) + 1, now_ms)


class Database:
    """One connection to a project file, for use by the thread that created it.

    A new file is not created until the first transaction. A file in an earlier format is read
    through an upgraded temporary copy, and is itself upgraded only by the first write.
    """

    def __init__(self, path: Path, *, create: bool, lock_wait_s: float | None = None) -> None:
        self.path = path.absolute()
        self._is_blank = not self.path.exists() or self.path.stat().st_size == 0
        self._needs_upgrade = False
        self._sqlite_connection: sqlite3.Connection | None = None
        self._writing: Connection | None = None  # set during a write transaction
        self._is_read_only = False
        self._busy_timeout_s = _LOCK_WAIT_S if lock_wait_s is None else lock_wait_s
        self._engine = create_engine("sqlite://", creator=self._connect, poolclass=StaticPool)

        if self._is_blank:
            if create:
                return
            cause = "the file is empty" if self.path.exists() else "there is no such project"
            remedy = "Check the name, or create a project with `dvcapp analyze` or `dvcapp import`."
            raise ProjectError(path, cause, remedy)
        try:
            with self._transaction("BEGIN") as connection:
                self._check_format(connection, create=create)
        except ProjectError:
            self.close()
            raise
        if self._needs_upgrade:
            self.close()  # the next transaction reconnects, to an upgraded copy

    def close(self) -> None:
        """Close the connection. A later transaction opens it again."""
        self._engine.dispose()

    @property
    def is_blank(self) -> bool:
        """Whether nothing has been written yet, so that even a read would create the file."""
        return self._is_blank

    @property
    def is_writing(self) -> bool:
        """Whether a write transaction is open, so that no other program can change the file."""
        return self._writing is not None

    def forbid_writes(self) -> None:
        """Make any later write through this connection an error of the program."""
        self._is_read_only = True

    def data_version(self) -> int:
        """Return a number that changes whenever another connection writes to the file."""
        with self.begin_read() as connection:
            return _read_pragma(connection, "data_version")

    def check_integrity(self) -> list[str]:
        """Return the problems that SQLite's integrity and foreign key checks find, if any."""
        with self.begin_read() as connection:
            messages = connection.exec_driver_sql("PRAGMA integrity_check").scalars().all()
            violations = connection.exec_driver_sql("PRAGMA foreign_key_check").all()
        problems = [message for message in messages if message != "ok"]
        missing_parents = {
            f"rows of {table} refer to a missing {parent}" for table, _, parent, _ in violations
        }
        return problems + sorted(missing_parents)

    @contextmanager
    def busy_timeout(self, seconds: float) -> Iterator[None]:
        """Within the block, wait at most this long for another program's lock."""
        previous_s = self._busy_timeout_s
        self._busy_timeout_s = seconds
        try:
            yield
        finally:
            self._busy_timeout_s = previous_s

    @contextmanager
    def begin_read(self) -> Iterator[Connection]:
        """Begin a transaction that only reads. In a blank project, it first creates the tables."""
        if self._is_blank or self._writing is not None:
            transaction = self.begin_write()
        else:
            if self._needs_upgrade:
                self._leave_copy_if_file_upgraded()
            transaction = self._transaction("BEGIN")
        with self.report_corrupt_values(), transaction as connection:
            yield connection

    @contextmanager
    def begin_write(self) -> Iterator[Connection]:
        """Begin a transaction that takes the write lock at once and is on disk when it ends.

        Reads and writes within the block join it, so no other program can come between them.
        """
        if self._is_read_only:
            raise RuntimeError("This connection is only for reading the project.")
        if self._writing is not None:
            yield self._writing
            return
        if self._needs_upgrade:
            self._leave_copy_if_file_upgraded()
        if self._needs_upgrade:
            self._upgrade_file()
        was_blank = self._is_blank
        try:
            with self._transaction("BEGIN IMMEDIATE") as connection:
                if self._is_blank:
                    # Another program may have created the project since this one looked.
                    self._check_format(connection, create=True)
                if self._is_blank:
                    schema.create(connection)
                self._is_blank = False
                self._writing = connection
                # Only the commit waits for readers. A large transaction would otherwise wait for
                # them again at every row, when it tries to write its pages early.
                _set_busy_timeout(connection, 0)
                yield connection
                _set_busy_timeout(connection, self._busy_timeout_s)
        except BaseException:
            self._is_blank = was_blank  # any new tables were rolled back
            raise
        finally:
            self._writing = None

    @contextmanager
    def report_corrupt_values(self) -> Iterator[None]:
        """Within the block, report a stored value that cannot be decoded as a damaged project."""
        try:
            yield
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            cause = f"{_DAMAGED_CAUSE} ({error_summary(error)})"
            raise ProjectError(self.path, cause, RESTORE_REMEDY) from error

    @contextmanager
    def _transaction(self, begin_statement: str) -> Iterator[Connection]:
        with self._translate_errors(), self._engine.begin() as connection:
            _set_busy_timeout(connection, self._busy_timeout_s)
            connection.exec_driver_sql(begin_statement)
            yield connection

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Turn SQLite and file errors into `ProjectError`, and leave the connection usable."""
        try:
            yield
        except (DBAPIError, sqlite3.Error, OSError) as error:
            original = getattr(error, "orig", error)  # SQLAlchemy wraps the driver's errors
            code = getattr(original, "sqlite_errorcode", 0) & _PRIMARY_CODE_MASK
            if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                self._roll_back()
            elif code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
                self.close()  # a connection stays read-only even after the file becomes writable
            cause, remedy = _cause_and_remedy(code, original)
            error_type = ProjectLockedError if code == sqlite3.SQLITE_BUSY else ProjectError
            raise error_type(self.path, cause, remedy) from error

    def _roll_back(self) -> None:
        """Release the lock after a failed commit, which leaves its transaction open."""
        if self._sqlite_connection is not None:
            with suppress(sqlite3.Error):
                self._sqlite_connection.rollback()

    def _leave_copy_if_file_upgraded(self) -> None:
        """Go back to the file if another connection has upgraded it, since the copy is stale."""
        with self._translate_errors(), closing(self._open_file()) as connection:
            [format_version] = connection.execute("PRAGMA user_version").fetchone()
        if format_version == schema.FORMAT_VERSION:
            self._needs_upgrade = False
            self.close()

    def _upgrade_file(self) -> None:
        backups.back_up(self.path, note=f"before format {schema.FORMAT_VERSION}")
        with self._translate_errors(), closing(self._open_file()) as connection:
            migrations.upgrade(connection)
        self._needs_upgrade = False
        self.close()  # discard the temporary copy

    def _connect(self) -> sqlite3.Connection:
        """Open the connection that SQLAlchemy's engine uses."""
        if self._is_blank:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        if self._needs_upgrade:
            self._sqlite_connection = self._open_upgraded_copy()
        else:
            self._sqlite_connection = self._open_file()
        return self._sqlite_connection

    def _open_file(self) -> sqlite3.Connection:
        # Only a new project's file may be created.
        return self._open_uri(sqlite_uri(self.path, "rwc" if self._is_blank else "rw"))

    def _open_upgraded_copy(self) -> sqlite3.Connection:
        copy = self._open_uri("")  # an empty name gives a temporary database
        with closing(self._open_file()) as original:
            original.backup(copy)
        migrations.upgrade(copy)
        return copy

    def _open_uri(self, uri: str) -> sqlite3.Connection:
        connection = sqlite3.connect(
            uri, timeout=self._busy_timeout_s, isolation_level=None, uri=True
        )
        for pragma in (*_PRAGMAS, f"cache_spill = {_MAX_UNWRITTEN_PAGES}"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def _check_format(self, connection: Connection, *, create: bool) -> None:
        """Refuse a file that is not a usable project, and note whether it is blank or old."""
        application_id = _read_pragma(connection, "application_id")
        format_version = _read_pragma(connection, "user_version")
        has_tables = _read_pragma(connection, "schema_version") != 0

        self._is_blank = create and application_id == 0 and not has_tables
        if self._is_blank:
            return
        if application_id != schema.APPLICATION_ID or format_version < 1:
            raise ProjectError(self.path, _NOT_A_PROJECT_CAUSE, _NOT_A_PROJECT_REMEDY)
        if format_version > schema.FORMAT_VERSION:
            cause = f"a newer dvcapp wrote it (format {format_version}), and it was left as it is"
            raise ProjectError(self.path, cause, "Update dvcapp.")
        untrusted = schema.find_untrusted_sql(connection)
        if untrusted is not None:
            cause = f"someone has added the {untrusted} to it, which dvcapp will not run"
            remedy = "Drop that with an SQLite tool, or get a new copy."
            raise ProjectError(self.path, cause, remedy)
        self._needs_upgrade = format_version < schema.FORMAT_VERSION


def _set_busy_timeout(connection: Connection, seconds: float) -> None:
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {round(1000 * seconds)}")


def _read_pragma(connection: Connection, name: str) -> int:
    return int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())


def _cause_and_remedy(code: int, error: BaseException) -> tuple[str, str]:
    if code in _CAUSE_AND_REMEDY_BY_CODE:
        return _CAUSE_AND_REMEDY_BY_CODE[code]
    cause = f"the project cannot be used ({error_summary(error)})"
    if code == sqlite3.SQLITE_ERROR:  # for example, a table is missing
        return cause, RESTORE_REMEDY
    return cause, _PERMISSIONS_REMEDY
