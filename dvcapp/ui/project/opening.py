"""Turning paths into an open project with those videos in it."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from dvcapp.core.annotation.records import Video
from dvcapp.core.dataset import name_from_path
from dvcapp.core.errors import UserError
from dvcapp.media.probe import MediaInfo, probe
from dvcapp.store.project import PROJECT_SUFFIX, Project
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.last_positions import LastPositions
from dvcapp.ui.threads import GeneratorWorker
from dvcapp.workflows.videos import default_project_path, find_video_files, register_video


class ProjectOpener(QObject):
    """Files are probed in the background. A project is made only once a video proves readable."""

    about_to_close = Signal()  # the open project is about to be closed
    opened = Signal()
    probed = Signal(object, object)  # a Video that is about to be shown, and its Media
    noticed = Signal(str)
    failed = Signal(object)  # UserError

    def __init__(self, document: Document, places: LastPositions) -> None:
        super().__init__(document)
        self._document = document
        self._places = places
        self._target = Path()
        self._show_next = False
        self._paths: list[Path] = []  # being added
        self._adding = GeneratorWorker(self)
        self._adding.yielded.connect(self._add)
        self._adding.failed.connect(self.failed)

    def open(self, paths: Sequence[Path], project: Path | None = None) -> None:
        """Open a project, or videos and folders in `project` or else in their own."""
        projects = [path for path in paths if path.suffix.lower() == PROJECT_SUFFIX]
        videos = [path for path in paths if path not in projects]
        project = project or next(iter(projects), None)
        if not videos:
            if project is not None and self._switch(project, create=False):
                self._adding.cancel()
            return
        target = (project or default_project_path(videos[0])).absolute()
        earlier = self._paths if target == self._target and self._adding.is_running else []
        self._target, self._paths, known = target, [*videos, *earlier], {}
        if target.is_file() and videos[0].is_dir():  # yesterday's folder: go on where it was left
            if not self._switch(target, create=True):
                return
            known = {video.path: video for video in self._document.videos.values() if video.path}
        self._show_next = not known
        self._adding.start(_probed(self._paths, known))

    def add(self, paths: Sequence[Path]) -> None:
        """Add videos and folders to the open project, if there is one and no other is named."""
        project = self._document.project
        named = any(path.suffix.lower() == PROJECT_SUFFIX for path in paths)
        if paths:
            self.open(paths, None if named or project is None else project.path)

    def close_project(self) -> None:
        if self._document.save_all():
            self._adding.cancel()
            self.about_to_close.emit()
            self._document.open(None)

    def close(self) -> None:
        self._adding.close()

    def _switch(self, path: Path, *, create: bool) -> bool:
        document = self._document
        if document.project is not None and document.project.path == path.absolute():
            return True
        if not document.save_all():
            return False
        try:
            project = Project(path, create=create)
            project.videos.find_by_name(
                ""
            )  # find out that it is unusable before giving up the open one
            self.about_to_close.emit()
            document.open(project)
        except UserError as error:
            self.failed.emit(error)
            return False
        self._places.restore()
        self.opened.emit()
        return True

    def _add(self, media: MediaInfo) -> None:
        document = self._document
        if not self._switch(self._target, create=True) or document.project is None:
            self._adding.cancel()
            return
        try:
            video = register_video(
                document.project, media, name_from_path(media.path), self.noticed.emit
            )
        except UserError as error:
            self.failed.emit(error)
            return
        was_lost = video.id in document.missing_ids
        document.update_video(video)
        if (self._show_next and document.video != video) or (was_lost and document.video == video):
            self.probed.emit(video, media)
            document.show_video(video)
        self._show_next = False


def _probed(paths: Sequence[Path], known: Mapping[Path, Video]) -> Iterator[MediaInfo | UserError]:
    for path in paths:
        try:
            files = find_video_files(path)
        except UserError as error:
            yield error
            continue
        for file in files:
            try:
                if file.resolve() not in known:
                    yield probe(file)
            except UserError as error:
                yield error
