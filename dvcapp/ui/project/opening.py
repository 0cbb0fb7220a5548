"""Opening projects, and adding video files and folders to them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from dvcapp.core.annotation.records import Video
from dvcapp.core.dataset import name_from_path
from dvcapp.core.errors import UserError
from dvcapp.media.probe import MediaInfo, probe
from dvcapp.store.project import PROJECT_SUFFIX, Project
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.last_positions import LastPositions
from dvcapp.ui.project.writer import WriteKind
from dvcapp.ui.threads import GeneratorWorker
from dvcapp.workflows.namesakes import NameResolver
from dvcapp.workflows.videos import default_project_path, find_video_files, register_video

if TYPE_CHECKING:
    from dvcapp.formats.context import ParseResult

_LOCK_WAIT_S = 2.0  # for reads that the user has asked for, during which the window stands still


class ProjectOpener(QObject):
    """Probes files in the background. It makes a project only once a video proves readable."""

    about_to_close = Signal()  # the open project is about to be closed
    opened = Signal()
    probed = Signal(object, object)  # a Video that is about to be shown, and its MediaInfo
    noticed = Signal(str)
    failed = Signal(object)  # UserError

    def __init__(self, document: Document, last_positions: LastPositions) -> None:
        super().__init__(document)
        self._document = document
        self._last_positions = last_positions
        self._target_project = Path()
        self._paths_being_added: list[Path] = []
        self._names = NameResolver()  # used only in the writer's thread
        self._show_next_video = False
        self._prober = GeneratorWorker(self)
        self._prober.yielded.connect(self._add_found)
        self._prober.failed.connect(self.failed)

    def open(self, paths: Sequence[Path], project: Path | None = None) -> None:
        """Open a project, or open videos and folders in `project` or else in their own."""
        projects = [path for path in paths if _is_project_name(path)]
        sources = [path for path in paths if not _is_project_name(path)]
        if project is None and projects:
            project = projects[0]
        if not sources:
            if project is not None and self._switch_to(project, create=False):
                self._prober.cancel()
            return

        target = (project or default_project_path(sources[0])).absolute()
        if target == self._target_project and self._prober.is_running:
            sources += self._paths_being_added
        self._target_project = target
        self._paths_being_added = sources
        self._names = NameResolver()
        known_videos: Iterable[Video] = ()
        has_files = False
        if target.is_file() and sources[0].is_dir():  # go on where the work on a folder was left
            if not self._switch_to(target, create=True):
                return
            known_videos = self._document.videos.values_for_thread()
            has_files = any(video.path for video in self._document.videos.values())
        self._show_next_video = not has_files
        self._prober.start(_probe_new_files(sources, known_videos))

    def add(self, paths: Sequence[Path]) -> None:
        """Add videos and folders to the open project, if there is one and no other is named."""
        if not paths:
            return
        project = self._document.project
        if project is None or any(map(_is_project_name, paths)):
            self.open(paths)
        else:
            self.open(paths, project.path)

    def close_project(self) -> None:
        if self._document.save_all():
            self._prober.cancel()
            self.about_to_close.emit()
            self._document.open(None)

    def close(self) -> None:
        self._prober.close()

    def _switch_to(self, path: Path, *, create: bool) -> bool:
        document = self._document
        if document.project is not None and document.project.path == path.absolute():
            return True
        if not document.save_all():
            return False
        try:
            project = Project(path, create=create, lock_wait_s=_LOCK_WAIT_S)
            # This read makes a new file, and finds an unusable one while the last is still open.
            project.videos.find_by_name("")
            project.database.forbid_writes()
            self.about_to_close.emit()
            document.open(project)
        except UserError as error:
            self.failed.emit(error)
            return False
        self._last_positions.restore()
        self.opened.emit()
        return True

    def _add_found(self, found: "MediaInfo | ParseResult") -> None:
        if not self._switch_to(self._target_project, create=True):
            self._prober.cancel()
        elif isinstance(found, MediaInfo):
            self._register(found)
        else:
            self._add_dataset(found)

    def _add_dataset(self, dataset: "ParseResult") -> None:
        from dvcapp.workflows.exchange.subtasks import add_dataset

        self._document.write(
            "adding the dataset's episodes",
            run=partial(add_dataset, dataset=dataset, actor=self._document.annotator),
            on_saved=lambda _: self._document.refresh(),
            kind=WriteKind.BULK,
            on_failed=self.failed.emit,
        )

    def _register(self, media: MediaInfo) -> None:
        self._document.write(
            f"adding {media.path.name}",
            run=partial(
                register_media, media=media, name=name_from_path(media.path), names=self._names
            ),
            on_saved=partial(self._on_registered, media),
            on_failed=self.failed.emit,
        )

    def _on_registered(self, media: MediaInfo, result: tuple[Video, list[str]]) -> None:
        document = self._document
        video, warnings = result
        for warning in warnings:
            self.noticed.emit(warning)
        was_missing = video.id in document.missing_ids
        document.update_video(video)
        is_shown = document.video == video
        should_show = was_missing if is_shown else self._show_next_video
        self._show_next_video = False
        if should_show:
            self.probed.emit(video, media)
            document.show_video(video)


def register_media(
    project: Project, media: MediaInfo, name: str, names: NameResolver | None = None
) -> tuple[Video, list[str]]:
    """Call `register_video`, and keep its warnings, so that a retry does not repeat them."""
    warnings: list[str] = []
    return register_video(project, media, name, warnings.append, names), warnings


def _is_project_name(path: Path) -> bool:
    return path.suffix.lower() == PROJECT_SUFFIX


def _probe_new_files(
    paths: Sequence[Path], known_videos: Iterable[Video]
) -> Iterator["MediaInfo | ParseResult | UserError"]:
    known_files = {video.path for video in known_videos if video.path}
    for path in paths:
        try:
            if (path / "meta").is_dir():  # only then are the formats worth importing
                from dvcapp.workflows.exchange.subtasks import (
                    is_supported_dataset,
                    read_unless_known,
                )

                if is_supported_dataset(path):
                    yield from read_unless_known(path, known_files)
                    continue
            files = find_video_files(path)
        except UserError as error:
            yield error
            continue
        for file in files:
            try:
                if file.resolve() not in known_files:
                    yield probe(file)
            except UserError as error:
                yield error
