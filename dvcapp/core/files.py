"""Writing a file so that it is either whole or not there, and telling files apart."""

import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from dvcapp.core.errors import UserError, reason

_UNSAFE_IN_A_NAME = re.compile(r'[\x00-\x1f\\/:*?"<>|%]|^\.')


def file_name(text: str) -> str:
    """Return a name that stays in its folder, on any system, and from which `text` can be read."""
    return _UNSAFE_IN_A_NAME.sub(lambda match: f"%{ord(match[0]):02X}", text)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, then sync it and rename it to `path`. A failure leaves `path` alone."""
    scratch = path.parent / f".{uuid.uuid4().hex}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_all(files: Mapping[Path, bytes]) -> None:
    """Replace none of them until all are written."""
    with ExitStack() as stack:
        for path, content in files.items():
            stack.enter_context(replacing(path)).write_bytes(content)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Like `replacing`, for a folder. The old one goes with all that is in it."""
    path = path.resolve()
    scratch, old = (path.parent / f".{uuid.uuid4().hex}.{kind}" for kind in ("part", "old"))
    try:
        scratch.mkdir(parents=True)
        yield scratch
        if path.exists():
            path.rename(old)
        scratch.rename(path)
        shutil.rmtree(old, ignore_errors=True)
    except OSError as error:
        with suppress(OSError):
            old.rename(path)
        raise _unwritable(path, error) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _unwritable(path: Path, error: OSError) -> UserError:
    remedy = "Check that it names a file in a writable folder, on a disk with room."
    return UserError(path, f"it cannot be written ({reason(error)})", remedy)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
