"""Turning paths into an open project, and the shown video into readable media."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from PySide6.QtCore import QObject, QSettings, Signal

from dvcapp import catalogue
from dvcapp.core.errors import UserError
from dvcapp.core.records import Video
from dvcapp.media.probe import Media, probe
from dvcapp.store.project import SUFFIX, Project
from dvcapp.ui.background import Background
from dvcapp.ui.document import Document
from dvcapp.workflows.library import default_project, name_of, register, video_files


class Opener(QObject):
    """Files are probed in the background. A project is made only once a video proves readable."""

    media_changed = Signal(object)  # Media, or None while there is none
    switching = Signal()  # the open project is about to be closed
    noticed = Signal(str)
    failed = Signal(object)  # UserError

    def __init__(self, parent: QObject, document: Document) -> None:
        super().__init__(parent)
        self._document = document
        self._settings = QSettings(
            str(catalogue.data_folder() / "settings.ini"), QSettings.Format.IniFormat
        )
        self._target = Path()
        self._show_next = False
        self._adding, self._loading = Background(self), Background(self)
        self._adding.item.connect(self._add)
        self._loading.item.connect(self._loaded)
        self._adding.failed.connect(self.failed)
        self._loading.failed.connect(self.failed)
        document.video_changed.connect(self._load)

    def open(self, paths: Sequence[Path], project: Path | None = None) -> None:
        """Open a project, or videos and folders in `project` or else in their own."""
        projects = [path for path in paths if path.suffix.lower() == SUFFIX]
        videos = [path for path in paths if path not in projects]
        project = project or next(iter(projects), None)
        self._adding.abandon()
        if videos:
            self._target, self._show_next = project or default_project(videos[0]), True
            self._adding.start(_probed(videos))
        elif project is not None and self._switch(project, create=False):
            self._document.show_video(next(iter(self._document.videos), None))

    def open_last(self) -> None:
        last = Path(str(self._settings.value("last_project", "")))
        if last.is_file():
            self.open([], last)

    def close(self) -> None:
        self._adding.close()
        self._loading.close()

    def _switch(self, path: Path, *, create: bool) -> bool:
        document = self._document
        if document.project is not None and document.project.path == path.absolute():
            return True
        if not document.save_typing():
            return False
        try:
            project = Project(path, create=create)
            project.videos.all()  # find out that it is unusable before the open one is given up
        except UserError as error:
            self.failed.emit(error)
            return False
        self.switching.emit()
        document.open(project)
        self._settings.setValue("last_project", str(project.path))
        self._settings.sync()
        return True

    def _add(self, media: Media) -> None:
        if not self._switch(self._target, create=True):
            self._adding.abandon()
        elif (video := self._register(media, name_of(media.path))) and self._show_next:
            self._show_next = False
            self._document.show_video(video)

    def _register(self, media: Media, name: str) -> Video | None:
        if self._document.project is None:
            return None
        try:
            video = register(self._document.project, media, name, self.noticed.emit)
        except UserError as error:
            self.failed.emit(error)
            return None
        if video not in self._document.videos:
            self._document.reload_videos()
        return video

    def _load(self) -> None:
        self._loading.abandon()
        self.media_changed.emit(None)
        video = self._document.video
        if video is not None and video.path is not None:
            self._loading.start(_reopened(video.path))

    def _loaded(self, media: Media) -> None:
        if self._document.video is not None:
            self._register(media, self._document.video.name)  # the file may have been replaced
        self.media_changed.emit(media)


def _probed(paths: Sequence[Path]) -> Iterator[Media | UserError]:
    for path in paths:
        try:
            files = video_files(path)
        except UserError as error:
            yield error
            continue
        for file in files:
            try:
                yield probe(file)
            except UserError as error:
                yield error


def _reopened(path: Path) -> Iterator[Media]:
    if not path.exists():
        remedy = "Its captions can still be edited. Use File > Add videos to say where it is now."
        raise UserError(path, "the video is no longer there", remedy)
    yield probe(path)
