"""Loading the shown video's file, preloading the next one's, and finding files that have moved."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QSize, Signal
from PySide6.QtGui import QImage

from dvcapp.core.annotation.records import Video
from dvcapp.core.errors import UserError
from dvcapp.media.frames import to_upright_array
from dvcapp.media.probe import MediaInfo, probe_with_frame
from dvcapp.ui.playback.picture import fitted_size, to_qimage
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.opening import register_media
from dvcapp.ui.project.video_queue import VideoQueue
from dvcapp.ui.threads import GeneratorWorker
from dvcapp.workflows import editing
from dvcapp.workflows.videos import find_missing, find_video_files, is_missing, sibling_video_files

_FIRST_FRAME_SIZE = QSize(960, 540)


@dataclass(frozen=True)
class _LoadedVideo:
    video: Video
    media: MediaInfo
    first_frame: QImage | None = None


@dataclass(frozen=True)
class _SearchResult:
    found: list[Video]
    warnings: list[str]


class MediaLoader(QObject):
    """Probes the shown video in the background, and updates its record if the file has changed."""

    media_changed = Signal(object, object)  # MediaInfo or None; its first frame or None
    preloaded_changed = Signal()
    relinked = Signal()  # the record of a video that was loaded has a new path or fingerprint
    unavailable = Signal(str)  # why the shown video has no media
    noticed = Signal(str)
    failed = Signal(object)  # UserError

    def __init__(self, document: Document, video_queue: VideoQueue) -> None:
        super().__init__(document)
        self._document = document
        self._video_queue = video_queue
        self.preloaded: dict[Video, _LoadedVideo] = {}
        self._loader = GeneratorWorker(self)
        self._loader.yielded.connect(self._on_loaded)
        self._loader.failed.connect(lambda error: self.unavailable.emit(str(error)))
        self._preloader = GeneratorWorker(self)
        self._preloader.yielded.connect(self._keep_preloaded)
        self._finder = GeneratorWorker(self)
        self._finder.yielded.connect(self._save_found_videos)
        self._finder.failed.connect(self.failed)
        document.video_changed.connect(self._load_shown_video)
        document.project_changed.connect(self._finder.cancel)

    def add_probed(self, video: Video, media: MediaInfo) -> None:
        """Keep a video that has just been probed, so that it need not be probed again."""
        self._keep_preloaded(_LoadedVideo(video, media))

    def relink(self, folder: Path) -> None:
        """Look for the missing videos in `folder` and below, by their content."""
        self._finder.start(_search_folder(self._document.videos.values_for_thread(), folder))

    def close(self) -> None:
        for worker in (self._loader, self._preloader, self._finder):
            worker.close()

    def _load_shown_video(self) -> None:
        self._loader.cancel()
        self._preloader.cancel()
        video, project = self._document.video, self._document.project
        preloaded = self.preloaded.get(video) if video else None
        self.preloaded = {}
        self.media_changed.emit(None, None)
        if video is None or project is None:
            return
        if preloaded is not None and not is_missing(video):
            self._on_loaded(preloaded)
        else:
            self._loader.start(_find_and_load(video, project.path))

    def _on_loaded(self, loaded: _LoadedVideo) -> None:
        document, media = self._document, loaded.media
        video = document.videos.get(loaded.video.id, loaded.video)  # an import may have renamed it
        recorded = video.path, video.fingerprint, video.duration_us
        if recorded != (media.path.resolve(), media.fingerprint, media.duration_us):
            document.write(
                f"the file of {video.name}",
                run=partial(register_media, media=media, name=video.name),
                on_saved=self._on_relinked,
                on_failed=self.failed.emit,  # a read-only project can still be watched
            )
            document.writer.wait_briefly()
        else:
            if media.warning:
                self.noticed.emit(media.warning)
            if video.id in document.missing_ids:
                document.update_video(video)
        if document.video is not None and document.video.id == video.id:
            self.media_changed.emit(media, loaded.first_frame)
            likely_next = [next(self._video_queue.upcoming(), None), self._video_queue.neighbour(1)]
            self._preloader.start(_preload(list(dict.fromkeys(filter(None, likely_next)))))

    def _on_relinked(self, result: tuple[Video, list[str]]) -> None:
        video, warnings = result
        for warning in warnings:
            self.noticed.emit(warning)
        self._document.update_video(video)
        self.relinked.emit()

    def _keep_preloaded(self, loaded: _LoadedVideo) -> None:
        self.preloaded[loaded.video] = loaded
        self.preloaded_changed.emit()

    def _save_found_videos(self, result: _SearchResult) -> None:
        self._document.write(
            "the videos that were found",
            run=lambda project: editing.save_videos(project, *result.found),
            on_saved=lambda _: self._show_found_videos(result),
            on_failed=self.failed.emit,
        )

    def _show_found_videos(self, result: _SearchResult) -> None:
        document = self._document
        for video in result.found:
            document.update_video(video)
        if document.video in result.found:
            self._load_shown_video()
        for warning in result.warnings:
            self.noticed.emit(warning)
        message = f"Videos found: {len(result.found)}"
        if document.summaries.is_complete:
            message += f". Still missing: {len(document.missing_ids)}"
        document.announced.emit(message)


def _find_and_load(video: Video, project_path: Path) -> Iterator[_LoadedVideo]:
    """Load a video. If its file is missing, look beside its old place and beside the project."""
    if is_missing(video):
        nearby_files = sibling_video_files(*filter(None, (video.path, project_path)))
        video = next(find_missing([video], nearby_files), video)
    if video.path is None or is_missing(video):
        remedy = "Its captions can still be edited. File > Find moved videos looks for it."
        cause = "the video is no longer there" if video.path else "its file is not linked yet"
        raise UserError(video.path or video.name, cause, remedy)
    yield _load(video, video.path)


def _load(video: Video, path: Path) -> _LoadedVideo:
    media, frame = probe_with_frame(path)
    if frame is None:
        return _LoadedVideo(video, media)
    size = fitted_size(media, _FIRST_FRAME_SIZE)
    pixels = to_upright_array(frame, media, size, "bgra", "BILINEAR")
    return _LoadedVideo(video, media, to_qimage(pixels))


def _preload(videos: Sequence[Video]) -> Iterator[_LoadedVideo]:
    for video in videos:
        with suppress(UserError):  # the error is reported when the video's turn comes
            if video.path is not None:
                yield _load(video, video.path)


def _search_folder(videos: Iterable[Video], folder: Path) -> Iterator[_SearchResult | None]:
    result = _SearchResult(found=[], warnings=[])
    for video in find_missing(
        videos, find_video_files(folder, episodes=False), result.warnings.append
    ):
        result.found.append(video)
        yield None
    yield result
