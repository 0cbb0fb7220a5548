"""The main window: the welcome page or the workbench, with the menus and messages around it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QMainWindow, QMenu, QStackedWidget, QVBoxLayout, QWidget

from dvcapp.core.dataset import CAPTION_SUFFIXES
from dvcapp.core.errors import UserError
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.actions.dataset import LeadHandlers
from dvcapp.ui.actions.edit import Handlers
from dvcapp.ui.actions.file import SavingHandlers
from dvcapp.ui.actions.inspect import InspectorHandlers
from dvcapp.ui.actions.model import ModelHandlers
from dvcapp.ui.actions.spec import ACTIONS, Need
from dvcapp.ui.dialogs import questions
from dvcapp.ui.dialogs.model import model_from_settings
from dvcapp.ui.panels.messages import MessageBar
from dvcapp.ui.panels.status import StatusBar
from dvcapp.ui.panels.unsaved import UnsavedBar
from dvcapp.ui.panels.welcome import WelcomePage
from dvcapp.ui.services import Services
from dvcapp.ui.settings import UserSettings
from dvcapp.ui.widgets import theme
from dvcapp.ui.workbench import Workbench
from dvcapp.workflows.models import ModelSelection

_SIZE, _FRAME = QSize(1920, 1080), QSize(8, 40)  # a small screen must hold the title bar too


class MainWindow(QMainWindow):
    def __init__(self, model: ModelSelection, annotator: str | None = None) -> None:
        super().__init__()
        self._told_of_silence = False
        self._arranged = False
        self.settings = UserSettings()
        self.commands = ActionCollection(self, self.settings)
        self._apply_theme()
        self.services = Services(self, model, annotator, self.commands, self.settings)
        self.document, self.player = self.services.document, self.services.player
        self.workbench = Workbench(self.services, self.commands)
        self.welcome = WelcomePage(
            [self.commands[n] for n in ("open", "open_folder", "import", "open_sample")]
        )
        self.messages = MessageBar()
        self.unsaved_bar = UnsavedBar(self.commands)
        self.status = StatusBar(self.commands["cancel"])
        self._pages = QStackedWidget()
        self._lay_out()
        self._add_menus()
        self._connect()
        self.document.open(None)

    def restore_model(self) -> None:
        """Use the model that was last chosen in the window, or say why not."""
        drafter = self.services.draft_scheduler
        try:
            if choice := self.settings.get("model", dict[str, object]()):
                self.services.finetuning.set_default_model(
                    model_from_settings(choice, drafter.model.runtime)
                )
        except UserError as error:
            self.messages.add(f"{error} Until then, drafts come from {drafter.model.name}.")

    def closeEvent(self, event: QCloseEvent) -> None:
        self.workbench.leave_text_field()  # a time that is being typed is taken on losing focus
        if not self.document.save_all():
            if not questions.confirm_discard(self):
                event.ignore()
                return
            self.document.discard()
        self.settings.set("geometry", bytes(self.saveGeometry().toBase64().data()).decode())
        self.inspector.close()
        self.workbench.inspector_page.key_frames.worker.close()
        self.services.close()
        self.workbench.editor.caption.spelling.close()
        event.accept()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.messages.dismiss()
            self.workbench.leave_text_field()
        else:
            super().keyPressEvent(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(_dropped(event)))

    def dropEvent(self, event: QDropEvent) -> None:
        paths = _dropped(event)
        captions = [path for path in paths if path.suffix.lower() in CAPTION_SUFFIXES]
        self.services.opener.add([path for path in paths if path not in captions])
        if captions:  # after the drag
            QTimer.singleShot(0, self, partial(self._lead.files.import_files, captions))

    def _lay_out(self) -> None:
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(self.workbench)
        central = QWidget()
        self.setCentralWidget(central)
        layout = QVBoxLayout(central)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.unsaved_bar)
        layout.addWidget(self.messages)
        layout.addWidget(self._pages, 1)
        self.setStatusBar(self.status)
        self.setAcceptDrops(True)
        saved = QByteArray.fromBase64(self.settings.get("geometry", "").encode())
        if not self.restoreGeometry(saved):
            self.resize((self.screen().availableSize() - _FRAME).boundedTo(_SIZE))

    def _add_menus(self) -> None:
        recent = QMenu("Open recent", self)
        recent.aboutToShow.connect(partial(self._list_recent, recent))
        self.commands.menus["File"].insertMenu(self.commands["open_sample"], recent)
        self._panels = QMenu("Panels", self)
        self._panels.addActions([dock.toggleViewAction() for dock in self.workbench.docks.values()])
        self.commands.menus["View"].insertMenu(self.commands["reset_layout"], self._panels)

    def _connect(self) -> None:
        parts, document, player, jobs = (
            self.services,
            self.document,
            self.player,
            self.services.jobs,
        )
        for part in (jobs, parts.finetuning.jobs, parts.opener, parts.media_loader):
            part.failed.connect(self.messages.add)
            part.noticed.connect(self.messages.add)
        parts.finetuning.noticed.connect(self.messages.add)
        parts.finetuning.report_ready.connect(self._tell_of_lesson)
        parts.recovery.noticed.connect(self.messages.add)
        parts.maintenance.failed.connect(self.messages.add)
        document.failed.connect(self.messages.add)
        player.decoder.failed.connect(self.messages.add)
        player.audio.unavailable.connect(self._tell_of_silence)
        document.announced.connect(self.status.announce)
        document.project_changed.connect(self._show_page)
        for signal in (
            document.events_changed,
            document.writer.changed,
            jobs.changed,
            parts.finetuning.jobs.changed,
            parts.quality.changed,
            parts.comparison.changed,
            player.changed,
            self.commands.keys_changed,
        ):
            signal.connect(self._show_state)
        self.welcome.project_selected.connect(self._open_recent)
        self.commands["light"].toggled.connect(self._apply_theme)
        self.commands["light"].toggled.connect(self.workbench.restyle)
        parts.tasks.noticed.connect(self.messages.add)
        self.handlers = Handlers(parts, self.workbench, self.commands)
        self._lead = LeadHandlers(parts, self.workbench)
        self.inspector = InspectorHandlers(parts, self.workbench)
        self._model = ModelHandlers(parts, self.workbench, self.commands)
        for more in (self._lead, self.inspector, self._model, SavingHandlers(parts, self)):
            self.handlers.table |= more.table
        for name, handler in self.handlers.table.items():
            self.commands[name].triggered.connect(partial(self._run, handler))

    def _run(self, handler: Callable[[], object], _checked: bool = False) -> None:
        try:
            handler()
        except UserError as error:
            self.messages.add(error)

    def _apply_theme(self) -> None:
        theme.apply_theme(theme.LIGHT if self.commands.is_checked("light") else theme.DARK)
        self.commands.repaint_icons()

    def _show_page(self) -> None:
        """The panels are placed only while a project is open, since they may float."""
        working = self.document.project is not None
        self._pages.setCurrentWidget(self.workbench if working else self.welcome)
        self._panels.setEnabled(working)
        if working and not self._arranged:
            self.workbench.restore_layout(self.settings.get("panels", ""))
        elif not working:
            if self._arranged:
                self.settings.set("panels", self.workbench.saved_layout())
            for dock in self.workbench.docks.values():
                dock.hide()
            self.welcome.show_recent(self.settings.recent_projects)
        self._arranged = working

    def _show_state(self) -> None:
        document, project, jobs = self.document, self.document.project, self.services.jobs
        video, media, hint = document.video, self.player.media, self.commands.shortcut_hint
        learner = self.services.finetuning
        present: dict[Need, object] = {
            "nothing": True,
            "project": project,
            "video": video,
            "media": media,
            "sound": media and media.has_audio,
            "event": document.selected,
            "job": jobs.current or learner.jobs.current,
            "lesson": learner.report,
            "ancestor": document.project_settings.models,
            "unsaved": document.writer.error_text,
            "undo": document.next_undo,
            "redo": document.next_redo,
            "case": self.services.quality.current_case,
            "pick": self.services.quality.current_spot_check,
            "contest": self.services.comparison.models,
        }
        for name, command in ACTIONS.items():
            self.commands[name].setEnabled(bool(present[command.enabled_when]))
        for name, change in (("undo", document.next_undo), ("redo", document.next_redo)):
            label = f": {change.label}".replace("&", "&&") if change else ""
            self.commands[name].setText(ACTIONS[name].text + label)
        names = video.name if video else "", project.path.name if project else "", "dvcapp"
        self.setWindowTitle(" – ".join(filter(None, names)))
        self.unsaved_bar.show_reason(document.writer.error_text)
        self.status.show_jobs(jobs if jobs.current else learner.jobs, video.id if video else None)
        self.status.show_model(self.services.draft_scheduler.model.name, jobs.device)
        self.status.annotator.setText(f"Editing as {document.annotator}" if project else "")
        self.workbench.timeline_tools.show_granularity(
            self.services.draft_scheduler.detail, enabled=media is not None
        )
        self.workbench.events.set_empty_text(
            "Drafts appear here as the model writes them."
            if any(drafting.video.id == (video and video.id) for drafting in jobs.pending_drafts)
            else f"No events yet.\n{hint('draft')} drafts this video, and {hint('add')} adds one.\n"
            f"If nothing happens in it, {hint('finish')} says so."
        )

    def _list_recent(self, menu: QMenu) -> None:
        menu.clear()
        for path in self.settings.recent_projects:
            menu.addAction(str(path).replace("&", "&&"), partial(self._open_recent, path))
        if menu.isEmpty():
            menu.addAction("No projects yet").setEnabled(False)

    def _open_recent(self, project: Path) -> None:
        self.services.opener.open([], project)

    def _tell_of_lesson(self) -> None:
        """A dialog that opened unasked would take the keys from someone who is typing."""
        if (lesson := self.services.finetuning.report) is not None:
            more = ", and offers it" * lesson.improved
            self.messages.add(
                f"{lesson.conclusion} {self.commands.shortcut_hint('lesson')} compares them{more}."
            )

    def _tell_of_silence(self, why: str) -> None:
        if not self._told_of_silence:
            self._told_of_silence = True
            self.messages.add(f"Playing without sound: {why}")


def _dropped(event: QDropEvent) -> list[Path]:
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
