"""Getting the shown video's media, and the next one's, even if a file has moved."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QObject, QSize, Signal
from PySide6.QtGui import QImage

from dvcapp.core.annotation.records import Video
from dvcapp.core.errors import UserError
from dvcapp.media.frames import to_upright_array
from dvcapp.media.probe import MediaInfo, probe_with_frame
from dvcapp.ui.playback.picture import fitted_size, to_qimage
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.video_queue import VideoQueue
from dvcapp.ui.threads import GeneratorWorker
from dvcapp.workflows.videos import (
    find_missing,
    find_video_files,
    is_missing,
    register_video,
    sibling_video_files,
)

_FIRST_PICTURE = QSize(960, 540)


@dataclass(frozen=True)
class _Ready:
    video: Video
    media: MediaInfo
    first: QImage | None = None


class MediaLoader(QObject):
    media_changed = Signal(object, object)  # Media or None; its first frame or None
    unavailable = Signal(str)  # why the shown video has no media
    noticed = Signal(str)
    failed = Signal(object)  # UserError

    def __init__(self, document: Document, worklist: VideoQueue) -> None:
        super().__init__(document)
        self._document = document
        self._worklist = worklist
        self.preloaded: dict[Video, _Ready] = {}
        self._loading, self._preloading, self._finding = (GeneratorWorker(self) for _ in range(3))
        self._loading.yielded.connect(self._loaded)
        self._loading.failed.connect(lambda error: self.unavailable.emit(str(error)))
        self._preloading.yielded.connect(self._keep)
        self._finding.yielded.connect(self._found)
        self._finding.failed.connect(self.failed)
        document.video_changed.connect(self._load)
        document.project_changed.connect(self._finding.cancel)

    def add_probed(self, video: Video, media: MediaInfo) -> None:
        """Take a video that has just been probed, so that it need not be probed again."""
        self._keep(_Ready(video, media))

    def relink(self, folder: Path) -> None:
        """Look for the lost videos in `folder` and below, by their content."""
        self._finding.start(_search(list(self._document.videos.values()), folder))

    def close(self) -> None:
        for background in (self._loading, self._preloading, self._finding):
            background.close()

    def _load(self) -> None:
        self._loading.cancel()
        self._preloading.cancel()
        document, video = self._document, self._document.video
        ready, self.preloaded = self.preloaded.get(video) if video else None, {}
        self.media_changed.emit(None, None)
        if video is None or document.project is None:
            return
        if ready is not None and not is_missing(video):
            self._loaded(ready)
        else:
            self._loading.start(_reopened(video, document.project.path))

    def _loaded(self, ready: _Ready) -> None:
        document = self._document
        if document.project is None:
            return
        try:  # the file may have been moved or replaced
            name = document.videos.get(ready.video.id, ready.video).name  # an import may rename it
            video = register_video(document.project, ready.media, name, self.noticed.emit)
        except UserError as error:  # a read-only project can still be watched
            self.failed.emit(error)
        else:
            if video != document.video or video.id in document.missing_ids:
                document.update_video(video)
        self.media_changed.emit(ready.media, ready.first)
        likely = [*self._worklist.upcoming()[:1], self._worklist.neighbour(1)]
        self._preloading.start(_preloaded(list(dict.fromkeys(filter(None, likely)))))

    def _keep(self, ready: _Ready) -> None:
        self.preloaded[ready.video] = ready

    def _found(self, video: Video | int | str) -> None:
        document = self._document
        if isinstance(video, str):
            self.noticed.emit(video)
        elif isinstance(video, int):
            document.announced.emit(
                f"Videos found: {video}. Still missing: {len(document.missing_ids)}"
            )
        elif document.project is not None:
            document.project.videos.save(video)
            document.update_video(video)
            if video == document.video:
                self._load()


def _reopened(video: Video, project: Path) -> Iterator[_Ready]:
    if is_missing(video):
        near = sibling_video_files(*filter(None, (video.path, project)))
        video = next(find_missing([video], near), video)
    if video.path is None or is_missing(video):
        remedy = "Its captions can still be edited. File > Find moved videos looks for it."
        cause = "the video is no longer there" if video.path else "its file is not linked yet"
        raise UserError(video.path or video.name, cause, remedy)
    yield _prepared(video, video.path)


def _prepared(video: Video, path: Path) -> _Ready:
    media, frame = probe_with_frame(path)
    if frame is None:
        return _Ready(video, media)
    size = fitted_size(media, _FIRST_PICTURE)
    return _Ready(video, media, to_qimage(to_upright_array(frame, media, size, "bgra", "BILINEAR")))


def _preloaded(videos: Sequence[Video]) -> Iterator[_Ready]:
    for video in videos:
        with suppress(UserError):  # it is reported when its turn comes
            if video.path is not None:
                yield _prepared(video, video.path)


def _search(videos: Sequence[Video], folder: Path) -> Iterator[Video | int | str]:
    """Yield the videos that are found, any warnings, and then the number found."""
    count, warnings = 0, list[str]()
    for video in find_missing(videos, find_video_files(folder), warnings.append):
        count += 1
        yield video
    yield from warnings
    yield count
