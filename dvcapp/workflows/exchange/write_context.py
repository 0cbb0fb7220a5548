"""What a format's writer can ask of the export that calls it."""

import os
from collections.abc import Callable
from pathlib import Path

from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.core.errors import UserError
from dvcapp.core.excerpts import excerpt_of
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.text import pluralize
from dvcapp.core.time import Span
from dvcapp.formats.base import DeferredFile
from dvcapp.media.probe import MediaInfo
from dvcapp.workflows.exchange.clips import ClipCutter
from dvcapp.workflows.exchange.export_options import ExportOptions


class ExportContext:
    """The `WriteContext` of one export, which describes the methods."""

    def __init__(
        self,
        options: ExportOptions,
        settings: ProjectSettings,
        output: str | Path,
        warn: Callable[[str], None],
        reporter: ProgressReporter,
    ) -> None:
        self.options = options
        self.settings = settings
        self.include_clips = options.has_clips
        self.cutter = ClipCutter(Path(output), options.clip_shape, options.workers)
        self.reporter = reporter
        self.companions: dict[str, str] = {}  # the text of files beside the export, by ending
        self.rows: str | None = None  # such as "12 pairs", if the rows are not just the events
        self.unlinked_count = 0  # of the videos that the export names without knowing their files
        self._output = output
        self._warn = warn
        self._last_probed: str | None = None

    def clip(self, video: CaptionedVideo, span: Span) -> DeferredFile | None:
        media = self._media_of(video)
        if span.start_us >= media.duration_us or span.length_us <= 0:
            self.warn(f"{video.name}: left out {span}, which holds no frame to cut.")
            return None
        return self.cutter.clip(media, span)

    def whole(self, video: CaptionedVideo) -> DeferredFile:
        return self.cutter.whole(self._media_of(video))

    def path_to(self, video: CaptionedVideo) -> str:
        if video.path is None:
            self.unlinked_count += 1
            return f"{video.name}.mp4"
        if excerpt_of(video.path):
            cause = f'"{video.name}" is only a part of its file, so it has to be cut out'
            raise self.error(cause, "Leave out --no-clips.")
        try:
            return Path(os.path.relpath(video.path, Path(self._output).resolve())).as_posix()
        except ValueError:  # on Windows, the video is on another drive
            return video.path.as_posix()

    def write_beside(self, ending: str, text: str) -> None:
        self.companions[ending] = text

    def report_rows(self, count: int, noun: str) -> None:
        self.rows = pluralize(count, noun)

    def warn(self, message: str) -> None:
        self._warn(message)

    def error(self, cause: str, remedy: str) -> UserError:
        return UserError(self._output, cause, remedy)

    def _media_of(self, video: CaptionedVideo) -> MediaInfo:
        remedy = "Find it with `dvcapp relink`."
        if self.options.format != "clip-pairs":
            remedy = "Find it with `dvcapp relink`, or export with --no-clips."
        is_new = video.name != self._last_probed
        if is_new:
            self._last_probed = video.name
            self.reporter.progress("Reading the videos")
        media = self.cutter.media_of(video, remedy)
        if is_new and media.warning:
            self.warn(media.warning)
        return media
