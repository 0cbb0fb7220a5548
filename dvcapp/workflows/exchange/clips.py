"""Cut the clips of an export: several at once, and without repeating those of a stopped export.

A finished clip waits in a hidden folder beside the output, under a hash of what it was made from.
That folder outlives a failed or killed export, and is removed after a complete one.
"""

import os
import shutil
import threading
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from dvcapp.core.annotation.records import CaptionedVideo, stable_id
from dvcapp.core.errors import UserError
from dvcapp.core.excerpts import file_of
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import Span
from dvcapp.formats.base import DeferredFile
from dvcapp.media.cutting import ClipShape, cut_clip
from dvcapp.media.probe import MediaInfo, probe
from dvcapp.system import paths
from dvcapp.system.files import atomic_write

CUTTING_STAGE = "Cutting clips"
_MAX_DEFAULT_WORKERS = 8  # each decodes with threads of its own
_REPORT_INTERVAL_S = 0.2  # a report is also the chance to cancel


class _Cut(NamedTuple):
    source: Path
    span: Span


class ClipCutter:
    """Collects the clips that a format's writer asks for, and then cuts them."""

    def __init__(self, output: Path, shape: ClipShape, workers: int | None) -> None:
        output = output.resolve()
        self._folder = output.parent / f".dvcapp-clips-{stable_id(output.name)[:12]}"
        self._shape = shape
        self._workers = workers or min(os.cpu_count() or 1, _MAX_DEFAULT_WORKERS)
        self._cuts: dict[str, _Cut] = {}  # by the name of the finished file
        self._stopping = threading.Event()
        self._version = paths.version()
        # Clips come video by video, and a probe holds the time of every frame, so few are kept.
        self._probe = lru_cache(maxsize=self._workers + 1)(probe)

    def media_of(self, video: CaptionedVideo, remedy: str) -> MediaInfo:
        """Probe a video. Raises `UserError`, with this remedy, if it has no file."""
        if video.path is None or not file_of(video.path).exists():
            raise UserError(video.path or video.name, "there is no file to cut clips from", remedy)
        return self._probe(video.path)

    def clip(self, media: MediaInfo, span: Span) -> DeferredFile:
        """Return a clip, and note that it has to be cut."""
        source = media.fingerprint, media.modified_ns
        name = f"{stable_id(source, span, tuple(self._shape), self._version)}.mp4"
        self._cuts[name] = _Cut(media.path, span)
        return partial(self._place, name)

    def whole(self, media: MediaInfo) -> DeferredFile:
        """Return a whole video, which is copied if a trainer can read its file as it is."""
        is_plain_mp4 = (
            media.path.suffix.lower() == ".mp4"
            and not media.is_excerpt
            and media.repaired is None
            and media.origin_us == 0
            and media.warning is None
        )
        if is_plain_mp4 and self._shape == ClipShape():
            return partial(_copy_file, media.path)
        return self.clip(media, Span(0, media.duration_us))

    def cut_all(self, reporter: ProgressReporter) -> None:
        """Cut every clip that is not there yet. If the reporter cancels, finished ones are kept."""
        names = [name for name in self._cuts if not (self._folder / name).is_file()]
        total = len(self._cuts)
        done = total - len(names)
        if done:
            reporter.notice(f"Resuming: {done:,} of {total:,} clips were already cut.")
        if not names:
            return
        waiting = iter(names)
        running: set[Future[None]] = set()
        with ThreadPoolExecutor(self._workers) as pool:
            try:
                while done < total:
                    reporter.progress(CUTTING_STAGE, done, total)
                    for name in islice(waiting, self._workers - len(running)):
                        running.add(pool.submit(self._cut, name))
                    finished, running = wait(running, _REPORT_INTERVAL_S, FIRST_COMPLETED)
                    for future in finished:
                        future.result()
                    done += len(finished)
            except (
                BaseException
            ):  # such as Ctrl+C, after which the pool still waits for its threads
                self._stopping.set()
                raise
        reporter.progress(CUTTING_STAGE, total, total)

    def clean_up(self, *, is_complete: bool) -> None:
        """Remove the finished clips after a complete export, and otherwise an empty folder."""
        if is_complete:
            shutil.rmtree(self._folder, ignore_errors=True)
        else:
            with suppress(OSError):
                self._folder.rmdir()

    def _cut(self, name: str) -> None:
        source, span = self._cuts[name]
        with atomic_write(self._folder / name) as temporary:
            cut_clip(self._probe(source), span, temporary, self._shape, self._stopping.is_set)

    def _place(self, name: str, target: Path) -> None:
        finished = self._folder / name
        if not finished.is_file():  # a plug-in's writer may want a clip before it returns
            self._cut(name)
        try:
            target.hardlink_to(finished)
        except OSError:  # some file systems have no links
            shutil.copyfile(finished, target)


def _copy_file(source: Path, target: Path) -> None:
    shutil.copyfile(source, target)
