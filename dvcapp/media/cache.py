"""A disk cache for arrays that are slow to compute from a video, keyed by its fingerprint."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.errors import UserError
from dvcapp.system import paths
from dvcapp.system.files import atomic_write, safe_file_name

Arrays = dict[str, NDArray[Any]]

_VERSION = 1  # increase this whenever the contents of any entry change
_FILE_SUFFIX = f"-v{_VERSION}.npz"


def load(fingerprint: str, name: str) -> Arrays | None:
    """Return the arrays of a video's entry, or None if it is absent or damaged."""
    try:
        with _entry_path(fingerprint, name).open("rb") as file, np.load(file) as stored:
            return dict(stored)
    except Exception:  # zipfile and NumPy raise many types for a damaged file
        return None


def store(fingerprint: str, name: str, arrays: Arrays) -> None:
    """Store arrays as an entry of a video. A failure, such as a full disk, is ignored."""
    with (
        suppress(UserError),
        atomic_write(_entry_path(fingerprint, name)) as temporary_path,
        temporary_path.open("wb") as file,
    ):
        np.savez(file, allow_pickle=False, **arrays)


def list_names(fingerprint: str, prefix: str) -> list[str]:
    """Return the sorted names of a video's entries that start with `prefix`."""
    files = _video_folder(fingerprint).glob(f"{prefix}*{_FILE_SUFFIX}")
    return sorted(file.name.removesuffix(_FILE_SUFFIX) for file in files)


def _entry_path(fingerprint: str, name: str) -> Path:
    return _video_folder(fingerprint) / f"{name}{_FILE_SUFFIX}"


def _video_folder(fingerprint: str) -> Path:
    # The fingerprint may come from someone else's project, and could then be any text.
    return paths.cache_folder() / "media" / safe_file_name(fingerprint)
