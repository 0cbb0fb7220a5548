"""Keeping the cache under its cap, by dropping the videos that were used longest ago."""

import json
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dvcapp.system import paths
from dvcapp.system.files import write_files_atomically

DEFAULT_LIMIT_BYTES = 20 * 10**9
_PARTS = "features", "media"  # nothing else is deleted, since the user may have chosen the folder
_EVERY_S = 600


class CacheEntry(NamedTuple):
    last_used: float
    size: int
    folder: Path


def cache_limit() -> int:
    with suppress(OSError, ValueError, KeyError, TypeError, OverflowError):
        return max(0, int(json.loads(_cap_path().read_bytes())["most_bytes"]))
    return DEFAULT_LIMIT_BYTES


def set_cache_limit(size: int) -> None:
    write_files_atomically({_cap_path(): json.dumps({"most_bytes": size}).encode()})


def evict_to(most: int) -> int:
    """Bring the cache down to `most` bytes, and return its size."""
    found = sorted(cache_entries())
    size = sum(entry.size for entry in found)
    for entry in found:
        if size <= most:
            break
        shutil.rmtree(entry.folder, ignore_errors=True)
        size -= entry.size * (not entry.folder.exists())
    return size


def evict_if_due() -> None:
    """Measuring takes a while, so all processes together do it once in ten minutes."""
    stamp = paths.cache_folder() / "trimmed"
    with suppress(OSError):
        if not stamp.exists() or abs(time.time() - stamp.stat().st_mtime) > _EVERY_S:
            stamp.touch()
            evict_to(cache_limit())


def cache_entries() -> list[CacheEntry]:
    found = []
    for folder in (each for part in _PARTS for each in paths.cache_folder().glob(f"{part}/*")):
        with suppress(OSError):
            files = [file.stat() for file in folder.iterdir() if file.suffix in (".h5", ".npz")]
            if files:
                used = max(max(file.st_atime, file.st_mtime) for file in files)
                found.append(CacheEntry(used, sum(file.st_size for file in files), folder))
    return found


def _cap_path() -> Path:
    return paths.data_folder() / "cache.json"
