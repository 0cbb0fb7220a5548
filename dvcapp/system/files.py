"""Atomic writes, portable file names and file hashes."""

import ctypes
import hashlib
import os
import platform
import re
import shutil
import sys
import time
import unicodedata
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from dvcapp.core.errors import UserError, error_summary

_UNSAFE_CHARACTER = re.compile(
    r'[\x00-\x1f\\/:*?"<>|%]'  # forbidden on some system, or the escape character itself
    r"|^\."  # a leading dot, which would hide the file or leave the folder
    r"|^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)).",  # the start of a Windows device name
    re.IGNORECASE,
)
_MAX_NAME_BYTES = 200  # this leaves room for a suffix
_NAME_HASH_CHARS = 16

# A temporary file's name says which process on which host writes it, so that it can be removed if
# that process is killed. SQLite may have put a journal beside it.
_HOST_ID = hashlib.sha256(platform.node().encode(errors="replace")).hexdigest()[:8]
_TEMPORARY_NAME = re.compile(
    r"\.dvcapp-(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})-[0-9a-f]{32}\.part(-journal)?"
)
_ABANDONED_AFTER_S = 7 * 24 * 3600
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2  # macOS calls it RENAME_SWAP, with the same value


def safe_file_name(text: str) -> str:
    """Return a file name for some text that is valid on every system, and stays in its folder.

    Unsafe characters are percent-encoded, so the text can be read from the name. A name that would
    be too long is truncated, and ends in a hash.
    """
    name = _UNSAFE_CHARACTER.sub(lambda match: f"%{ord(match.group()):02X}", text)
    encoded = name.encode(errors="replace")
    if len(encoded) <= _MAX_NAME_BYTES:
        return name
    ending = f"~{hashlib.sha256(encoded).hexdigest()[:_NAME_HASH_CHARS]}"
    return encoded[: _MAX_NAME_BYTES - len(ending)].decode(errors="ignore") + ending


def folded_file_name(name: str) -> str:
    """Return a key that is equal for names that Windows or macOS would take for the same file."""
    return unicodedata.normalize("NFC", name.casefold())


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, and then sync that file and rename it to `path`.

    If anything fails, `path` is left as it was. An `OSError` is raised as a `UserError`.
    """
    temporary = _new_temporary_path(path.parent)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        _sync_file(temporary)
        temporary.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        raise _write_error(path, error) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_files_atomically(contents: Mapping[Path, bytes]) -> None:
    """Write several files, and replace none of the old ones until all the new ones are written."""
    with ExitStack() as stack:
        for path, content in contents.items():
            temporary = stack.enter_context(atomic_write(path))
            temporary.write_bytes(content)


def write_into_folder(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Add any number of files to a folder, by name, and keep its other files.

    Nothing is replaced until all are written. They wait in one temporary folder, which is all that
    a killed process can leave behind.
    """
    if not folder.exists():
        with atomic_write_folder(folder) as temporary:
            for name, content in contents.items():
                (temporary / name).write_bytes(content)
        return
    temporary = _new_temporary_path(folder)
    try:
        temporary.mkdir()
        # Numbers for names keep a search for the finished files from finding these.
        targets = {temporary / str(number): name for number, name in enumerate(contents)}
        for path, name in targets.items():
            path.write_bytes(contents[name])
            _sync_file(path)
        for path, name in targets.items():
            path.replace(folder / name)
        _sync_folder(folder)
    except OSError as error:
        raise _write_error(folder, error) from error
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


@contextmanager
def atomic_write_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder to fill, and then rename it to `path`, as `atomic_write` does.

    An existing folder at `path` is deleted with everything in it.
    """
    path = path.resolve()
    temporary = _new_temporary_path(path.parent)
    backup = _new_temporary_path(path.parent)
    try:
        temporary.mkdir(parents=True)
        yield temporary
        for child in temporary.rglob("*"):
            if child.is_file():
                _sync_file(child)
            else:
                _sync_folder(child)
        _sync_folder(temporary)
        if not path.exists():
            temporary.rename(path)
        elif not _exchange(temporary, path):
            path.rename(backup)
            temporary.rename(path)
        _sync_folder(path.parent)
        shutil.rmtree(backup, ignore_errors=True)
    except OSError as error:
        with suppress(OSError):
            backup.rename(path)
        raise _write_error(path, error) from error
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, so that no kill can come between two renames.

    The result is False if the system or the file system cannot do that.
    """
    if os.name != "posix":
        return False
    libc = ctypes.CDLL(None)
    names = os.fsencode(first), os.fsencode(second)
    if hasattr(libc, "renameat2"):  # Linux
        return bool(libc.renameat2(_AT_FDCWD, names[0], _AT_FDCWD, names[1], _RENAME_EXCHANGE) == 0)
    if hasattr(libc, "renamex_np"):  # macOS
        return bool(libc.renamex_np(*names, _RENAME_EXCHANGE) == 0)
    return False


def _sync_file(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    """Make a rename survive a power cut, on the systems that allow a folder to be opened."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
            if sys.platform == "darwin":  # there, only this empties the drive's own cache
                import fcntl

                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        finally:
            os.close(descriptor)


def _new_temporary_path(folder: Path) -> Path:
    _remove_abandoned_files(folder)
    return folder / f".dvcapp-{_HOST_ID}-{os.getpid()}-{uuid.uuid4().hex}.part"


@lru_cache(maxsize=64)  # so that it runs only at the first write to a folder
def _remove_abandoned_files(folder: Path) -> None:
    """Remove the temporary files and folders that killed processes have left behind."""
    with suppress(OSError):
        for path in folder.glob(".dvcapp-*"):
            if not _is_abandoned(path):
                continue
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def _is_abandoned(path: Path) -> bool:
    match = _TEMPORARY_NAME.fullmatch(path.name)
    if match is None:
        return False
    if match["host"] == _HOST_ID and _process_has_ended(int(match["pid"])):
        return True
    return time.time() - path.lstat().st_mtime > _ABANDONED_AFTER_S


def _process_has_ended(pid: int) -> bool:
    """Return True only if it is certain that no process has this id."""
    if os.name != "posix":  # on Windows, signal 0 is really sent to the process
        return False
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    except OSError:  # such as another user's process
        return False
    return False


def _write_error(path: Path, error: OSError) -> UserError:
    remedy = "Check that it names a file in a writable folder, on a disk with free space."
    return UserError(path, f"it cannot be written ({error_summary(error)})", remedy)
