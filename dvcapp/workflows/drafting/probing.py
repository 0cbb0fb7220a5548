"""Probing the next files of a batch while the model works on the present ones."""

import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from dvcapp.core.errors import UserError
from dvcapp.core.time import SECOND_US
from dvcapp.media.probe import MediaInfo, probe

ProbedFiles = dict[Path, MediaInfo | None]  # None for a file that could not be read

# A group's short videos are drafted together, and the first is saved only when all are done.
_MAX_GROUP_FILES = 32
_FULL_GROUP_US = 300 * SECOND_US


def probed_groups(files: Sequence[Path]) -> Generator[ProbedFiles, None, None]:
    """Yield the files in small groups, in order. A thread probes one while the last is in use."""
    remaining = iter(files)
    stop = threading.Event()
    thread = ThreadPoolExecutor(max_workers=1)
    try:
        group = _probe_group(remaining, stop)
        while group:
            next_group = thread.submit(_probe_group, remaining, stop)
            yield group
            group = next_group.result()
    finally:
        stop.set()
        thread.shutdown(wait=False)


def _probe_group(files: Iterator[Path], stop: threading.Event) -> ProbedFiles:
    group: ProbedFiles = {}
    duration_us = 0
    for file in files:
        group[file] = None
        with suppress(UserError):  # it is tried again, and reported, when its turn comes
            media = probe(file)
            group[file] = media
            duration_us += media.duration_us
        if stop.is_set() or len(group) == _MAX_GROUP_FILES or duration_us >= _FULL_GROUP_US:
            break
    return group
