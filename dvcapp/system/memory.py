"""The size of the memory, and settings for the garbage collector and for glibc's allocator."""

import ctypes
import gc
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# The parameters of `mallopt`, as malloc.h numbers them.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8
_MIB = 1024 * 1024


def total_and_available_bytes() -> tuple[int, int]:
    """Return the size of the machine's memory, and how much of it a program could still take."""
    import psutil  # importing it at the top would slow the window's start

    status = psutil.virtual_memory()
    return status.total, status.available


def peak_resident_bytes() -> int:
    """Return the most memory that this process has held at once."""
    if sys.platform == "win32":
        import psutil

        return int(psutil.Process().memory_info().peak_wset)
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak  # Linux counts in KiB


@contextmanager
def gc_disabled() -> Iterator[None]:
    """Pause the garbage collector.

    Importing modules or loading a large dataset creates many objects and no garbage, so the
    collector would scan them repeatedly and free nothing.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def use_single_malloc_arena() -> None:
    """Make all threads share one heap, so that memory that one thread frees serves the next."""
    _mallopt(_M_ARENA_MAX, 1)


def keep_freed_memory() -> None:
    """Make the allocator keep freed memory for reuse.

    By default, each layer of a network would return its arrays to the system, and the next layer
    would pay for the page faults again.
    """
    _mallopt(_M_TRIM_THRESHOLD, 128 * _MIB)
    _mallopt(_M_MMAP_THRESHOLD, 32 * _MIB)  # the largest value that glibc allows


def _mallopt(parameter: int, value: int) -> None:
    library, _ = platform.libc_ver()
    if library == "glibc":
        ctypes.CDLL(None).mallopt(parameter, value)
