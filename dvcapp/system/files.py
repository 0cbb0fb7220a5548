"""Writing a file so that it is either whole or not there, and telling files apart."""

import hashlib
import os
import platform
import re
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from dvcapp.core.errors import UserError, error_summary

_UNSAFE_IN_A_NAME = re.compile(
    r'[\x00-\x1f\\/:*?"<>|%]|^\.|^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)).', re.IGNORECASE
)
_LONGEST_NAME = 200  # bytes, which leaves room for a suffix
_HOST = hashlib.sha256(platform.node().encode(errors="replace")).hexdigest()[:8]
_SCRATCH = re.compile(r"\.dvcapp-([0-9a-f]{8})-(\d{1,9})-[0-9a-f]{32}\.part(-journal)?")
_ABANDONED_S = 7 * 24 * 3600


def safe_file_name(text: str) -> str:
    """Return a name that stays in its folder, on any system, and from which `text` can be read.

    One that would be too long is cut, and ends in a hash.
    """
    name = _UNSAFE_IN_A_NAME.sub(lambda match: f"%{ord(match[0]):02X}", text)
    if len(data := name.encode(errors="replace")) <= _LONGEST_NAME:
        return name
    start = data[: _LONGEST_NAME - 17].decode(errors="ignore")
    return f"{start}~{hashlib.sha256(data).hexdigest()[:16]}"


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a scratch path, then sync it and rename it to `path`. A failure leaves `path` alone."""
    scratch = _scratch_in(path.parent)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        _sync(scratch)
        scratch.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_files_atomically(files: Mapping[Path, bytes]) -> None:
    """Replace none of them until all are written."""
    with ExitStack() as stack:
        for path, content in files.items():
            stack.enter_context(atomic_write(path)).write_bytes(content)


@contextmanager
def atomic_write_folder(path: Path) -> Iterator[Path]:
    """Like `atomic_write`, for a folder. The old one goes with all that is in it."""
    path = path.resolve()
    scratch, old = _scratch_in(path.parent), _scratch_in(path.parent)
    try:
        scratch.mkdir(parents=True)
        yield scratch
        for part in scratch.rglob("*"):
            (_sync if part.is_file() else _sync_folder)(part)
        if path.exists():
            path.rename(old)
        scratch.rename(path)
        _sync_folder(path.parent)
        shutil.rmtree(old, ignore_errors=True)
    except OSError as error:
        with suppress(OSError):
            old.rename(path)
        raise _unwritable(path, error) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _sync(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    """Make a rename outlast a power cut, on the systems that let a folder be opened."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _scratch_in(folder: Path) -> Path:
    _sweep(folder)
    return folder / f".dvcapp-{_HOST}-{os.getpid()}-{uuid.uuid4().hex}.part"


@lru_cache(maxsize=64)
def _sweep(folder: Path) -> None:
    """Remove the scratch files of processes that were killed, at the first write to a folder."""
    with suppress(OSError):
        for path in folder.glob(".dvcapp-*"):
            if not (found := _SCRATCH.fullmatch(path.name)):
                continue
            ended = found[1] == _HOST and _has_ended(int(found[2]))
            if ended or time.time() - path.lstat().st_mtime > _ABANDONED_S:
                (shutil.rmtree if path.is_dir() else os.unlink)(path)


def _has_ended(pid: int) -> bool:
    if os.name != "posix":  # elsewhere, signal 0 is no mere question
        return False
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _unwritable(path: Path, error: OSError) -> UserError:
    remedy = "Check that it names a file in a writable folder, on a disk with room."
    return UserError(path, f"it cannot be written ({error_summary(error)})", remedy)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
