"""Tuning the garbage collector and, under glibc, the allocator."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # as in malloc.h


@contextmanager
def gc_disabled() -> Iterator[None]:
    """Imports and big datasets leave much to search, again and again, and nothing to free."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def use_single_malloc_arena() -> None:
    """With a heap for each thread, what one reader frees is of no use to the next."""
    _set_option(_ARENA_MAX, 1)


def keep_freed_memory() -> None:
    """Or each layer of a network hands its arrays back to the system, and faults them in again."""
    _set_option(_TRIM_THRESHOLD, 128 << 20)
    _set_option(_MMAP_THRESHOLD, 32 << 20)  # the most that is allowed


def _set_option(option: int, value: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(option, value)
