"""Dated copies of a project, among the user's data."""

import hashlib
import os
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from dvcapp.core.errors import UserError, error_summary
from dvcapp.system import paths
from dvcapp.system.files import atomic_write, safe_file_name, write_files_atomically

BACKUP_INTERVAL_S = 30 * 60
_STAMP = "%Y-%m-%dT%H-%M-%S.%fZ"
_ORIGIN = "project"  # the file that holds the path of a folder's project
# The last backup is kept of each of so many half hours, days and weeks in which there are any.
_ROTATION = (BACKUP_INTERVAL_S, 6), (24 * 3600, 7), (7 * 24 * 3600, 4)
_LEAST, _MOST_BYTES = 3, 2 * 10**9  # the newest few stay, however large
_PAGES_A_STEP = 4096  # between steps, the window can save
_PATIENCE_S = 10  # for a lock, a second at a time


@dataclass(frozen=True)
class Backup:
    path: Path
    project: Path
    time: datetime
    size: int
    note: str  # why it is exempt from rotation, if it is

    def __str__(self) -> str:
        return f"{self.time.astimezone():%Y-%m-%d %H:%M:%S}" + f", {self.note}" * bool(self.note)


def project_key(project: Path) -> str:
    return hashlib.sha256(os.fsencode(project.resolve())).hexdigest()[:16]


def list_backups(project: Path | None) -> list[Backup]:
    """Return a project's backups, or those of all projects, newest first."""
    found = []
    for folder in [_folder(project)] if project else _home().glob("*"):
        for path in folder.glob("*.dvcproj"):
            stamp, _, note = path.stem.partition(" ")
            with suppress(OSError, ValueError):
                origin = project or Path(os.fsdecode((folder / _ORIGIN).read_bytes()))
                made = datetime.strptime(stamp, _STAMP).replace(tzinfo=UTC)
                found.append(Backup(path, origin, made, path.stat().st_size, note))
    return sorted(found, key=lambda backup: backup.time, reverse=True)


def back_up(project: Path, note: str = "") -> None:
    """Raises `UserError`. A damaged project is refused, so that it cannot push out good backups."""
    folder, name = _folder(project), f"{datetime.now(UTC):{_STAMP}} {note}".strip()
    try:
        write_files_atomically({folder / _ORIGIN: os.fsencode(project.resolve())})
        copy_project(project, folder / f"{name}.dvcproj")
    except UserError as error:
        raise UserError(project, f"no backup was made: {error.cause}", error.remedy) from error
    _rotate([b for b in list_backups(project) if not b.note and b.time <= datetime.now(UTC)])


def back_up_when_due(project: Path) -> None:
    """Make a backup if the project has changed since the last, and that is half an hour old."""
    try:
        status = project.stat()
    except OSError:
        return
    times, now = (backup.time.timestamp() for backup in list_backups(project)), time.time()
    last = max((made for made in times if made <= now), default=0)  # a clock may have been ahead
    if status.st_size and last < min(status.st_mtime, now - BACKUP_INTERVAL_S):
        back_up(project)


def copy_project(source: Path, target: Path) -> None:
    """Write a whole and checked copy, even while another program works on the source."""
    address = f"{source.absolute().as_uri()}?mode=rw"  # or a missing file would be made
    try:
        with (
            atomic_write(target) as scratch,
            closing(sqlite3.connect(address, timeout=1, uri=True)) as theirs,
            closing(sqlite3.connect(scratch)) as ours,
        ):
            ours.execute("PRAGMA journal_mode = OFF")
            ours.execute("PRAGMA trusted_schema = OFF")
            _copy_pages(theirs, ours)
            if ours.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("it is damaged")
    except sqlite3.OperationalError as error:
        remedy = f"Check that the project is there and free, and that {target.parent} has room."
        raise UserError(source, f"it cannot be copied ({error_summary(error)})", remedy) from error
    except sqlite3.DatabaseError as error:
        raise UserError(source, "it is damaged", "Restore an earlier backup.") from error


def _copy_pages(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    """Each write to the source starts the copy anew, so in the end writers have to wait for it."""
    waits = steps = 0

    def watch(status: int, _remaining: int, total: int) -> None:
        nonlocal waits, steps
        steps += status == sqlite3.SQLITE_OK
        waits = 0 if status in (sqlite3.SQLITE_OK, sqlite3.SQLITE_DONE) else waits + 1
        if waits > _PATIENCE_S:
            raise sqlite3.OperationalError("another program is holding it")
        if status == sqlite3.SQLITE_OK and steps > 3 * (total // _PAGES_A_STEP + 1):
            raise InterruptedError

    try:
        source.backup(target, pages=_PAGES_A_STEP, progress=watch, sleep=0)
    except InterruptedError:
        source.backup(target, progress=watch, sleep=0)


def _rotate(backups: list[Backup]) -> None:
    wanted = set(backups[:_LEAST])
    for period_s, count in _ROTATION:
        last_of = {backup.time.timestamp() // period_s: backup for backup in reversed(backups)}
        wanted |= {last_of[period] for period in sorted(last_of)[-count:]}
    size = 0
    for number, backup in enumerate(backups):
        size += backup.size * (backup in wanted)
        if backup not in wanted or (number >= _LEAST and size > _MOST_BYTES):
            with suppress(OSError):
                backup.path.unlink()


def _home() -> Path:
    return paths.data_folder() / "backups"


def _folder(project: Path) -> Path:
    return _home() / f"{safe_file_name(project.resolve().stem)}-{project_key(project)}"
