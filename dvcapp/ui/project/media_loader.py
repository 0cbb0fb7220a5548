"""Getting the shown video's media, and the next one's, even if a file has moved."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QObject, QSize, Signal
from PySide6.QtGui import QImage

from dvcapp.core.annotation.records import Video
from dvcapp.core.errors import UserError
from dvcapp.media.frames import upright
from dvcapp.media.probe import Media, probe_with_frame
from dvcapp.ui.playback.picture import fitted, to_image
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.video_queue import Worklist
from dvcapp.ui.threads import Background
from dvcapp.workflows.videos import find_lost, is_lost, register, video_files, videos_beside

_FIRST_PICTURE = QSize(960, 540)


@dataclass(frozen=True)
class _Ready:
    video: Video
    media: Media
    first: QImage | None = None


class Loader(QObject):
    media_changed = Signal(object, object)  # Media or None; its first frame or None
    unavailable = Signal(str)  # why the shown video has no media
    noticed = Signal(str)
    failed = Signal(object)  # UserError

    def __init__(self, document: Document, worklist: Worklist) -> None:
        super().__init__(document)
        self._document = document
        self._worklist = worklist
        self.ready: dict[Video, _Ready] = {}
        self._loading, self._preloading, self._finding = (Background(self) for _ in range(3))
        self._loading.item.connect(self._loaded)
        self._loading.failed.connect(lambda error: self.unavailable.emit(str(error)))
        self._preloading.item.connect(self._keep)
        self._finding.item.connect(self._found)
        self._finding.failed.connect(self.failed)
        document.video_changed.connect(self._load)
        document.project_changed.connect(self._finding.abandon)

    def offer(self, video: Video, media: Media) -> None:
        """Take a video that has just been probed, so that it need not be probed again."""
        self._keep(_Ready(video, media))

    def relink(self, folder: Path) -> None:
        """Look for the lost videos in `folder` and below, by their content."""
        self._finding.start(_search(list(self._document.videos.values()), folder))

    def close(self) -> None:
        for background in (self._loading, self._preloading, self._finding):
            background.close()

    def _load(self) -> None:
        self._loading.abandon()
        self._preloading.abandon()
        document, video = self._document, self._document.video
        ready, self.ready = self.ready.get(video) if video else None, {}
        self.media_changed.emit(None, None)
        if video is None or document.project is None:
            return
        if ready is not None and not is_lost(video):
            self._loaded(ready)
        else:
            self._loading.start(_reopened(video, document.project.path))

    def _loaded(self, ready: _Ready) -> None:
        document = self._document
        if document.project is None:
            return
        try:  # the file may have been moved or replaced
            name = document.videos.get(ready.video.id, ready.video).name  # an import may rename it
            video = register(document.project, ready.media, name, self.noticed.emit)
        except UserError as error:  # a read-only project can still be watched
            self.failed.emit(error)
        else:
            if video != document.video or video.id in document.lost:
                document.update_video(video)
        self.media_changed.emit(ready.media, ready.first)
        likely = [*self._worklist.upcoming()[:1], self._worklist.neighbour(1)]
        self._preloading.start(_preloaded(list(dict.fromkeys(filter(None, likely)))))

    def _keep(self, ready: _Ready) -> None:
        self.ready[ready.video] = ready

    def _found(self, video: Video | int | str) -> None:
        document = self._document
        if isinstance(video, str):
            self.noticed.emit(video)
        elif isinstance(video, int):
            document.announced.emit(f"Videos found: {video}. Still missing: {len(document.lost)}")
        elif document.project is not None:
            document.project.videos.save(video)
            document.update_video(video)
            if video == document.video:
                self._load()


def _reopened(video: Video, project: Path) -> Iterator[_Ready]:
    if is_lost(video):
        near = videos_beside(*filter(None, (video.path, project)))
        video = next(find_lost([video], near), video)
    if video.path is None or is_lost(video):
        remedy = "Its captions can still be edited. File > Find moved videos looks for it."
        cause = "the video is no longer there" if video.path else "its file is not linked yet"
        raise UserError(video.path or video.name, cause, remedy)
    yield _prepared(video, video.path)


def _prepared(video: Video, path: Path) -> _Ready:
    media, frame = probe_with_frame(path)
    if frame is None:
        return _Ready(video, media)
    size = fitted(media, _FIRST_PICTURE)
    return _Ready(video, media, to_image(upright(frame, media, size, "bgra", "BILINEAR")))


def _preloaded(videos: Sequence[Video]) -> Iterator[_Ready]:
    for video in videos:
        with suppress(UserError):  # it is reported when its turn comes
            if video.path is not None:
                yield _prepared(video, video.path)


def _search(videos: Sequence[Video], folder: Path) -> Iterator[Video | int | str]:
    """Yield the videos that are found, any warnings, and then the number found."""
    count, warnings = 0, list[str]()
    for video in find_lost(videos, video_files(folder), warnings.append):
        count += 1
        yield video
    yield from warnings
    yield count
