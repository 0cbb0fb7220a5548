"""A disk cache for arrays that are slow to compute from a video, keyed by its fingerprint."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.errors import UserError
from dvcapp.system import paths
from dvcapp.system.files import atomic_write, safe_file_name

Arrays = dict[str, NDArray[Any]]

_VERSION = 2  # increase this whenever the contents of any entry change


def load(
    fingerprint: str, name: str, accept_version_1: Callable[[], bool] = lambda: False
) -> Arrays | None:
    """Return the arrays of a video's entry, or None if it is absent or damaged.

    If there is only an entry of version 1, `accept_version_1` decides whether it is still right.
    """
    path = _entry_path(fingerprint, name)
    arrays = _read(path)
    if arrays is not None:
        return arrays
    old_arrays = _read(path.with_name(f"{name}-v1.npz"))
    return old_arrays if old_arrays is not None and accept_version_1() else None


def store(fingerprint: str, name: str, arrays: Arrays) -> None:
    """Store arrays as an entry of a video. A failure, such as a full disk, is ignored."""
    with (
        suppress(UserError),
        atomic_write(_entry_path(fingerprint, name)) as temporary_path,
        temporary_path.open("wb") as file,
    ):
        np.savez(file, allow_pickle=False, **arrays)


def list_names(fingerprint: str, prefix: str) -> list[str]:
    """Return the sorted names of a video's entries, of any version, that start with `prefix`."""
    files = _video_folder(fingerprint).glob(f"{prefix}*-v*.npz")
    return sorted({file.name.rpartition("-v")[0] for file in files})


def _read(path: Path) -> Arrays | None:
    try:
        with path.open("rb") as file, np.load(file) as stored:
            return dict(stored)
    except Exception:  # zipfile and NumPy raise many types for a damaged file
        return None


def _entry_path(fingerprint: str, name: str) -> Path:
    return _video_folder(fingerprint) / f"{name}-v{_VERSION}.npz"


def _video_folder(fingerprint: str) -> Path:
    # The fingerprint may come from someone else's project, and could then be any text.
    return paths.cache_folder() / "media" / safe_file_name(fingerprint)
