"""Writing a file so that it is either whole or not there, and telling files apart."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dvcapp.core.errors import UserError, reason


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
        raise UserError(
            path,
            f"it cannot be written ({reason(error)})",
            "Check that it names a file in a writable folder, on a disk with room.",
        ) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
