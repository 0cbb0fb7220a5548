"""The main window: it owns the parts, and wires the commands to them."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSize
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QMainWindow, QStackedWidget, QVBoxLayout, QWidget

from dvcapp.catalogue import sample_video
from dvcapp.core.errors import UserError
from dvcapp.core.time import SECOND_US
from dvcapp.media.probe import Media
from dvcapp.ui import dialogs
from dvcapp.ui.actions import COMMANDS, Need, build_menus
from dvcapp.ui.document import Document
from dvcapp.ui.jobs import Jobs
from dvcapp.ui.opening import Opener
from dvcapp.ui.panels.messages import MessageBar
from dvcapp.ui.panels.status import StatusBar
from dvcapp.ui.panels.welcome import Welcome
from dvcapp.ui.playback.player import Player
from dvcapp.ui.review import Review
from dvcapp.ui.workbench import Workbench
from dvcapp.workflows import exchange
from dvcapp.workflows.drafting import Drafting, Model

_ZOOM = 1.5
_SIZE, _FRAME = QSize(1400, 880), QSize(8, 40)  # a small screen must hold the title bar too


class Window(QMainWindow):
    def __init__(self, model: Model, annotator: str | None = None) -> None:
        super().__init__()
        self._model = model
        self._told_of_silence = False
        self.document = Document(self, annotator)
        self.player = Player(self)
        self.jobs = Jobs(self)
        self.review = Review(self, self.document, self.player)
        self.commands = build_menus(self)
        self.workbench = Workbench(self.document, self.player, self.review, self.commands)
        self.opener = Opener(self, self.document)
        self.messages = MessageBar()
        self.status = StatusBar(self.commands["cancel"], model.name)
        self._pages = QStackedWidget()
        self._lay_out()
        self._connect()
        for name, handler in self._handlers().items():
            self.commands[name].triggered.connect(partial(self._run, handler))
        self.document.open(None)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.workbench.events.setFocus()  # a time that is being typed is taken on losing focus
        if not self.document.save_typing() and not dialogs.confirm_discard(self):
            event.ignore()
            return
        self.jobs.close()
        self.document.open(None)
        self.opener.close()
        self.player.close()
        self.workbench.timeline.stop()
        event.accept()

    def _lay_out(self) -> None:
        openers = [self.commands[name] for name in ("open", "open_folder", "open_sample")]
        self._pages.addWidget(Welcome(openers))
        self._pages.addWidget(self.workbench)
        central = QWidget()
        self.setCentralWidget(central)
        layout = QVBoxLayout(central)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.messages)
        layout.addWidget(self._pages, 1)
        self.setStatusBar(self.status)
        self.resize((self.screen().availableSize() - _FRAME).boundedTo(_SIZE))

    def _connect(self) -> None:
        document, jobs, opener, player = self.document, self.jobs, self.opener, self.player
        for signal in (document.failed, jobs.failed, jobs.noticed, opener.failed, opener.noticed):
            signal.connect(self.messages.add)
        player.pictures.failed.connect(self.messages.add)
        player.sound.unavailable.connect(self._tell_of_silence)
        document.announced.connect(self.status.announce)
        jobs.announced.connect(self.status.announce)
        jobs.drafted.connect(self._show_drafts)
        opener.switching.connect(jobs.close)
        opener.media_changed.connect(self._show_media)
        for signal in (document.events_changed, jobs.changed, player.playing_changed):
            signal.connect(self._show_state)

    def _handlers(self) -> dict[str, Callable[[], object]]:
        player, review, timeline = self.player, self.review, self.workbench.timeline
        return {
            "open": lambda: self.opener.open(dialogs.ask_files(self, projects=True)),
            "open_folder": lambda: self.opener.open(dialogs.ask_folder(self)),
            "open_sample": lambda: self.opener.open([sample_video()]),
            "add_videos": self._add_videos,
            "export": partial(self._export, drafts=False),
            "export_drafts": partial(self._export, drafts=True),
            "quit": self.close,
            "undo": self.document.undo,
            "redo": self.document.redo,
            "accept": review.accept,
            "reject": review.reject,
            "edit": self.workbench.editor.edit_caption,
            "add": review.add,
            "start_here": review.start_here,
            "end_here": review.end_here,
            "play": player.toggle,
            "play_event": review.play_event,
            "frame_back": partial(player.step, -1),
            "frame_on": partial(player.step, 1),
            "second_back": lambda: player.seek(player.time_us - SECOND_US),
            "second_on": lambda: player.seek(player.time_us + SECOND_US),
            "previous_event": partial(review.step_event, -1),
            "next_event": partial(review.step_event, 1),
            "previous_video": partial(review.step_video, -1),
            "next_video": partial(review.step_video, 1),
            "draft": self._draft,
            "draft_all": self._draft_all,
            "cancel": self.jobs.cancel,
            "zoom_in": partial(timeline.zoom, _ZOOM),
            "zoom_out": partial(timeline.zoom, 1 / _ZOOM),
            "keys": partial(dialogs.show_keys, self),
            "about": partial(dialogs.show_about, self),
        }

    def _run(self, handler: Callable[[], object], _checked: bool = False) -> None:
        try:
            handler()
        except UserError as error:
            self.messages.add(error)

    def _show_state(self) -> None:
        document, project = self.document, self.document.project
        present: dict[Need, object] = {
            "nothing": True,
            "project": project,
            "video": document.video,
            "media": self.player.media,
            "event": document.selected,
            "job": self.jobs.current,
            "undo": document.undoable,
            "redo": document.redoable,
        }
        for command in COMMANDS:
            self.commands[command.name].setEnabled(bool(present[command.needs]))
        for name, change in (("undo", document.undoable), ("redo", document.redoable)):
            self.commands[name].setText(f"{name} {change.label if change else ''}".capitalize())
        self.commands["play"].setIconText("Pause" if self.player.playing else "Play")
        self._pages.setCurrentIndex(0 if project is None else 1)
        video = document.video
        names = video.name if video else "", project.path.name if project else "", "dvcapp"
        self.setWindowTitle(" – ".join(filter(None, names)))
        self.status.show_jobs(self.jobs)
        self.status.annotator.setText(f"Editing as {document.annotator}" if project else "")
        self.workbench.events.show_when_empty(
            "Drafts appear here as the model writes them."
            if self.jobs.current
            else "No events yet.\nCtrl+D drafts this video, and N adds one by hand."
        )

    def _show_media(self, media: Media | None) -> None:
        self.player.load(media)
        self.workbench.timeline.show_media(media)
        self._show_state()
        if media is not None and not self.document.events:
            self._draft()

    def _show_drafts(self, video_id: str) -> None:
        if self.document.video is not None and self.document.video.id == video_id:
            self.document.reload_events()

    def _tell_of_silence(self, why: str) -> None:
        if not self._told_of_silence:
            self._told_of_silence = True
            self.messages.add(f"Playing without sound: {why}")

    def _draft(self) -> None:
        project, video = self.document.project, self.document.video
        if project is not None and video is not None:
            self.jobs.add(Drafting(project, video, self._model), first=True)

    def _draft_all(self) -> None:
        if (project := self.document.project) is not None:
            for video in self.document.videos:
                if video.path and project.runs.last_finished_request(video.id) is None:
                    self.jobs.add(Drafting(project, video, self._model))
            if self.jobs.current is None:
                self.status.announce("Every video has been drafted")

    def _add_videos(self) -> None:
        if self.document.project and (paths := dialogs.ask_files(self, projects=False)):
            self.opener.open(paths, self.document.project.path)

    def _export(self, *, drafts: bool) -> None:
        document, project = self.document, self.document.project
        if project is None or document.video is None or not document.save_typing():
            return
        title = "Export drafts" if drafts else "Export reviewed captions"
        if (choice := dialogs.ask_export(self, title, project.path)) is None:
            return
        path, file_format = choice
        selection = exchange.Selection(
            drafts, video=document.video.name if file_format.one_video else None
        )
        videos = exchange.gather(project, selection, self.messages.add)
        exchange.write(videos, file_format, path)
        count = sum(len(video.captions) for video in videos)
        self.status.announce(f"Exported {count} event{'s' * (count != 1)} to {path}")
