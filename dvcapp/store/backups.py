"""Timestamped backups of projects, kept in the user's data folder."""

import hashlib
import os
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from dvcapp.core.errors import UserError, error_summary
from dvcapp.store.uris import sqlite_uri
from dvcapp.system import paths
from dvcapp.system.files import atomic_write, safe_file_name, write_files_atomically

BACKUP_INTERVAL_S = 30 * 60

_TIMESTAMP_FORMAT = "%Y-%m-%dT%H-%M-%S.%fZ"
_PROJECT_PATH_FILE = "project"  # in each folder of backups, it holds the path of their project

_DAY_S = 24 * 3600
# Pairs of (period, count). Rotation keeps the last backup of each of the latest `count` periods
# that have any: 6 half hours, 7 days and 4 weeks.
_ROTATION = ((BACKUP_INTERVAL_S, 6), (_DAY_S, 7), (7 * _DAY_S, 4))
_ALWAYS_KEPT = 3  # this many of the newest backups are kept, however large they are
_MAX_TOTAL_BYTES = 2 * 10**9

_PAGES_PER_STEP = 4096  # other connections can write between the steps of a copy
_MAX_PASSES = 3  # a copy may take this many times its minimum of steps before it blocks writers
_LOCK_WAIT_S = 1
_MAX_LOCK_WAITS = 10  # in a row


@dataclass(frozen=True)
class Backup:
    """One backup file of a project."""

    path: Path
    project: Path
    time: datetime
    size: int  # in bytes
    note: str  # why it was made, if not on schedule; rotation never deletes one that has a note

    def __str__(self) -> str:
        local_time = f"{self.time.astimezone():%Y-%m-%d %H:%M:%S}"
        return f"{local_time}, {self.note}" if self.note else local_time


def project_key(project: Path) -> str:
    """Return a short hash of a project's path, which tells apart projects of the same name."""
    return hashlib.sha256(os.fsencode(project.resolve())).hexdigest()[:16]


def list_backups(project: Path | None) -> list[Backup]:
    """Return a project's backups, or those of all projects if it is None, newest first."""
    folders = [_backup_folder(project)] if project else list(_backups_root().glob("*"))
    backups = []
    for folder in folders:
        for path in folder.glob("*.dvcproj"):
            with suppress(OSError, ValueError):  # it has just been deleted, or is not a backup
                backups.append(_describe_backup(path, project))
    return sorted(backups, key=lambda backup: backup.time, reverse=True)


def back_up(project: Path, note: str = "") -> None:
    """Make a backup now, and delete the old ones that rotation no longer keeps.

    Raises `UserError` on failure. A damaged project is refused, so that copies of it cannot push
    good backups out of the rotation.
    """
    folder = _backup_folder(project)
    name = f"{datetime.now(UTC):{_TIMESTAMP_FORMAT}} {note}".strip()
    try:
        write_files_atomically({folder / _PROJECT_PATH_FILE: os.fsencode(project.resolve())})
        copy_project(project, folder / f"{name}.dvcproj")
    except UserError as error:
        raise UserError(project, f"no backup was made: {error.cause}", error.remedy) from error
    _rotate([backup for backup in _past_backups(project) if not backup.note])


def back_up_when_due(project: Path) -> None:
    """Make a backup if the last one is half an hour old and the project has changed since."""
    try:
        status = project.stat()
    except OSError:
        return
    last_backup_s = max((backup.time.timestamp() for backup in _past_backups(project)), default=0)
    has_changed = status.st_mtime > last_backup_s
    is_old_enough = time.time() - last_backup_s > BACKUP_INTERVAL_S
    if status.st_size > 0 and has_changed and is_old_enough:
        back_up(project)


def copy_project(source: Path, target: Path) -> None:
    """Write a complete, checked copy of a project, even while another program is using it."""
    source_uri = sqlite_uri(source.absolute(), "rw")
    try:
        with (
            atomic_write(target) as temporary_path,
            closing(sqlite3.connect(source_uri, timeout=_LOCK_WAIT_S, uri=True)) as original,
            closing(sqlite3.connect(temporary_path)) as copy,
        ):
            copy.execute("PRAGMA journal_mode = OFF")
            copy.execute("PRAGMA trusted_schema = OFF")
            _copy_pages(original, copy)
            if copy.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("it is damaged")
    except sqlite3.OperationalError as error:
        remedy = (
            "Check that the project exists and is not locked by another program, and that "
            f"{target.parent} has free space."
        )
        raise UserError(source, f"it cannot be copied ({error_summary(error)})", remedy) from error
    except sqlite3.DatabaseError as error:
        raise UserError(source, "it is damaged", "Restore an earlier backup.") from error


def _copy_pages(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    """Copy a database with SQLite's online backup API.

    Copying in steps lets other connections write in between, but each of their writes restarts
    the copy. If that keeps happening, it is made in a single step, for which writers have to wait.
    """
    steps = 0
    lock_waits = 0

    def check_progress(status: int, _remaining_pages: int, total_pages: int) -> None:
        nonlocal steps, lock_waits
        if status not in (sqlite3.SQLITE_OK, sqlite3.SQLITE_DONE):
            lock_waits += 1
            if lock_waits > _MAX_LOCK_WAITS:
                raise sqlite3.OperationalError("another program is holding it")
            return
        lock_waits = 0
        if status == sqlite3.SQLITE_OK:  # there are pages left
            steps += 1
            steps_per_pass = total_pages // _PAGES_PER_STEP + 1
            if steps > _MAX_PASSES * steps_per_pass:
                raise InterruptedError

    try:
        source.backup(target, pages=_PAGES_PER_STEP, progress=check_progress, sleep=0)
    except InterruptedError:
        source.backup(target, progress=check_progress, sleep=0)


def _rotate(backups: list[Backup]) -> None:
    """Delete the backups, given newest first, that neither the schedule nor the size cap keeps."""
    scheduled: set[Backup] = set()
    for period_s, count in _ROTATION:
        last_by_period = {each.time.timestamp() // period_s: each for each in reversed(backups)}
        latest_periods = sorted(last_by_period)[-count:]
        scheduled.update(last_by_period[period] for period in latest_periods)

    total_bytes = sum(backup.size for backup in backups[:_ALWAYS_KEPT])
    for backup in backups[_ALWAYS_KEPT:]:
        if backup in scheduled:
            total_bytes += backup.size
        if backup not in scheduled or total_bytes > _MAX_TOTAL_BYTES:
            with suppress(OSError):
                backup.path.unlink()


def _past_backups(project: Path) -> list[Backup]:
    """Return a project's backups, without any that a wrong clock has dated in the future."""
    backups = list_backups(project)
    now = datetime.now(UTC)
    return [backup for backup in backups if backup.time <= now]


def _describe_backup(path: Path, project: Path | None) -> Backup:
    if project is None:
        project = Path(os.fsdecode((path.parent / _PROJECT_PATH_FILE).read_bytes()))
    timestamp, _, note = path.stem.partition(" ")
    made_at = datetime.strptime(timestamp, _TIMESTAMP_FORMAT).replace(tzinfo=UTC)
    return Backup(path=path, project=project, time=made_at, size=path.stat().st_size, note=note)


def _backups_root() -> Path:
    return paths.data_folder() / "backups"


def _backup_folder(project: Path) -> Path:
    return _backups_root() / f"{safe_file_name(project.resolve().stem)}-{project_key(project)}"
