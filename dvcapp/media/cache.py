"""What was slow to read from a video, kept for the next time."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.errors import UserError
from dvcapp.system import paths as catalogue
from dvcapp.system.files import atomic_write, safe_file_name

Arrays = dict[str, NDArray[Any]]
_VERSION = 1  # raise it when anything that is stored here changes


def load(fingerprint: str, name: str) -> Arrays | None:
    """Return stored arrays, or None if they are absent or damaged."""
    try:
        with _path(fingerprint, name).open("rb") as file, np.load(file) as stored:
            return dict(stored)
    except Exception:  # zipfile and NumPy raise many kinds for a damaged file
        return None


def store(fingerprint: str, name: str, arrays: Arrays) -> Arrays:
    """Store arrays if there is room, and return them."""
    with (
        suppress(UserError),
        atomic_write(_path(fingerprint, name)) as scratch,
        scratch.open("wb") as file,
    ):
        np.savez(file, allow_pickle=False, **arrays)
    return arrays


def _path(fingerprint: str, name: str) -> Path:
    return _folder(fingerprint) / f"{name}-v{_VERSION}.npz"


def _folder(fingerprint: str) -> Path:
    return (
        catalogue.cache_folder() / "media" / safe_file_name(fingerprint)
    )  # a project may give any


def list_names(fingerprint: str, start: str) -> list[str]:
    """Return the names that begin with `start` and have arrays stored."""
    paths = _folder(fingerprint).glob(f"{start}*-v{_VERSION}.npz")
    return sorted(path.stem.rpartition("-")[0] for path in paths)
