"""Keep the cache under its size limit by evicting the least recently used videos."""

import json
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dvcapp.system import paths
from dvcapp.system.files import write_files_atomically

DEFAULT_LIMIT_BYTES = 20 * 10**9

# The user may have chosen a cache folder that holds other things. So a folder is evicted only if
# it is inside one of these subfolders and has a file with one of these suffixes.
_EVICTABLE_SUBFOLDERS = "features", "media", "replies"
_CACHE_FILE_SUFFIXES = ".h5", ".npz", ".reply"
_EVICTION_INTERVAL_S = 600
_LIMIT_KEY = "most_bytes"  # in the user's cache.json


class CacheEntry(NamedTuple):
    """The folder of one video's cached files. Entries sort with the least recently used first."""

    last_used: float  # a POSIX timestamp
    size: int  # in bytes
    folder: Path


def cache_limit() -> int:
    """Return the user's limit in bytes, or the default if none is stored or it cannot be read."""
    try:
        stored = json.loads(_limit_path().read_bytes())
        return max(0, int(stored[_LIMIT_KEY]))
    except (OSError, ValueError, KeyError, TypeError, OverflowError):
        return DEFAULT_LIMIT_BYTES


def set_cache_limit(limit_bytes: int) -> None:
    """Store the limit. This evicts nothing yet."""
    write_files_atomically({_limit_path(): json.dumps({_LIMIT_KEY: limit_bytes}).encode()})


def evict_to(limit_bytes: int) -> int:
    """Evict entries until the cache fits the limit, and return its remaining size in bytes."""
    entries = sorted(cache_entries())
    total_bytes = sum(entry.size for entry in entries)
    for entry in entries:
        if total_bytes <= limit_bytes:
            break
        shutil.rmtree(entry.folder, ignore_errors=True)
        if not entry.folder.exists():
            total_bytes -= entry.size
    return total_bytes


def evict_if_due() -> None:
    """Evict down to the user's limit, unless some process has done so in the last ten minutes.

    The interval is there because measuring a large cache takes a while.
    """
    marker = paths.cache_folder() / "trimmed"
    with suppress(OSError):
        # A marker from the future means that the clock was changed, and counts as old.
        if marker.exists() and abs(time.time() - marker.stat().st_mtime) <= _EVICTION_INTERVAL_S:
            return
        marker.touch()
        evict_to(cache_limit())


def cache_entries() -> list[CacheEntry]:
    """Return every entry that may be evicted, in no particular order."""
    entries = []
    for subfolder in _EVICTABLE_SUBFOLDERS:
        for folder in paths.cache_folder().glob(f"{subfolder}/*"):
            entry = _measure_entry(folder)
            if entry is not None:
                entries.append(entry)
    return entries


def _measure_entry(folder: Path) -> CacheEntry | None:
    try:
        stats = [file.stat() for file in folder.iterdir() if file.suffix in _CACHE_FILE_SUFFIXES]
    except OSError:  # it is not a folder, or another process has just evicted it
        return None
    if not stats:
        return None
    last_used = max(max(stat.st_atime, stat.st_mtime) for stat in stats)
    return CacheEntry(last_used, size=sum(stat.st_size for stat in stats), folder=folder)


def _limit_path() -> Path:
    return paths.data_folder() / "cache.json"
