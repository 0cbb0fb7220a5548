"""The main window: the menus, the message and status bars, and the welcome page or workbench."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QMainWindow, QMenu, QStackedWidget, QVBoxLayout, QWidget

from dvcapp.core.annotation.records import DEFAULT_TRACK
from dvcapp.core.errors import UserError
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.actions.context import ActionContext
from dvcapp.ui.actions.menus import MENUS
from dvcapp.ui.actions.spec import MenuId
from dvcapp.ui.dialogs import questions
from dvcapp.ui.inference.model_settings import model_from_settings
from dvcapp.ui.panels.messages import MessageBar
from dvcapp.ui.panels.status import StatusBar
from dvcapp.ui.panels.unsaved import UnsavedBar
from dvcapp.ui.panels.welcome import WelcomePage
from dvcapp.ui.services import Services
from dvcapp.ui.settings import UserSettings
from dvcapp.ui.widgets import factory, theme
from dvcapp.ui.widgets.text_input import TextInputGuard
from dvcapp.ui.workbench import Workbench
from dvcapp.workflows.models import ModelSelection

_DEFAULT_SIZE = QSize(1920, 1080)
_WELCOME_ACTION_IDS = "open", "open_folder", "import", "open_sample"


class MainWindow(QMainWindow):
    """Builds the actions, the services and the widgets, and connects them.

    It shows the welcome page while no project is open, and the workbench otherwise.
    """

    def __init__(self, model: ModelSelection, annotator: str | None = None) -> None:
        super().__init__()
        self._has_reported_missing_audio = False
        self._text_input_guard = TextInputGuard(self)
        self.settings = UserSettings()
        self.action_collection = ActionCollection(self, self.settings, MENUS)
        self._apply_theme()
        self.services = Services(self, model, annotator, self.action_collection, self.settings)
        self.document = self.services.document
        self.player = self.services.player
        # Qt restyles every widget inside one that changes its parent, so the outer ones come first.
        central = QWidget(self)
        self._pages = QStackedWidget(central)
        self.workbench = Workbench(self._pages, self.services, self.action_collection)
        self.welcome = WelcomePage(
            [self.action_collection[action_id] for action_id in _WELCOME_ACTION_IDS]
        )
        self.messages = MessageBar()
        self.unsaved_bar = UnsavedBar(self.action_collection)
        self.status = StatusBar(self.action_collection["cancel"])
        self.action_context = ActionContext(
            self, self.services, self.workbench, self.action_collection
        )
        self._lay_out(central)
        self._add_submenus()
        self._connect_messages()
        self._connect_state()
        self._connect_actions()
        self.document.open(None)

    def restore_model(self) -> None:
        """Switch to the model that was last chosen in the window, or report why that failed."""
        stored = self.settings.get("model", dict[str, object]())
        if not stored:
            return
        scheduler = self.services.draft_scheduler
        try:
            model = model_from_settings(stored, scheduler.model.runtime)
            self.services.finetuning.set_default_model(model)
        except UserError as error:
            self.messages.add(f"{error} Until then, drafts come from {scheduler.model.name}.")

    def closeEvent(self, event: QCloseEvent) -> None:
        """Save pending edits, asking first if one would be lost, and stop the background work."""
        self.workbench.leave_text_field()  # a half-typed time is applied when it loses the focus
        if not self.document.save_all():
            if not questions.confirm_discard(self):
                event.ignore()
                return
            self.document.discard()
        self.settings.set("geometry", bytes(self.saveGeometry().toBase64().data()).decode())
        self.action_context.figures.close()
        self.services.close()
        self.workbench.editor.caption.spelling.close()
        self.workbench.editor.fields.close_spelling()
        event.accept()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.messages.dismiss()
            self.workbench.cancel()
        else:
            super().keyPressEvent(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(_dropped_paths(event)))

    def dropEvent(self, event: QDropEvent) -> None:
        """Import dropped caption files, and open or add everything else."""
        from dvcapp.formats.registry import readable_suffixes  # it would slow the window's start

        paths = _dropped_paths(event)
        suffixes = readable_suffixes()
        caption_files = [path for path in paths if path.suffix.lower() in suffixes]
        self.services.opener.add([path for path in paths if path not in caption_files])
        if caption_files:
            # The import dialog is modal, so it must not open until the drag has ended.
            import_files = partial(self.action_context.exchange.import_files, caption_files)
            QTimer.singleShot(0, self, import_files)

    def _lay_out(self, central: QWidget) -> None:
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(self.workbench)
        self.setCentralWidget(central)
        layout = QVBoxLayout(central)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.unsaved_bar)
        layout.addWidget(self.messages)
        layout.addWidget(self._pages, stretch=1)
        self.setStatusBar(self.status)
        self.setAcceptDrops(True)
        saved_geometry = QByteArray.fromBase64(self.settings.get("geometry", "").encode())
        if not self.restoreGeometry(saved_geometry):
            self.resize(_DEFAULT_SIZE)
            factory.fit_to_screen(self)

    def _add_submenus(self) -> None:
        """Add the two submenus whose entries are not declared actions."""
        recent_menu = QMenu("Open recent", self)
        recent_menu.aboutToShow.connect(partial(self._fill_recent_menu, recent_menu))
        self.action_collection.menus[MenuId.FILE].insertMenu(
            self.action_collection["open_sample"], recent_menu
        )
        self._panels_menu = QMenu("Panels", self)
        for dock in self.workbench.docks.values():
            self._panels_menu.addAction(dock.toggleViewAction())
        view_menu = self.action_collection.menus[MenuId.VIEW]
        view_menu.insertMenu(self.action_collection["reset_layout"], self._panels_menu)

    def _connect_messages(self) -> None:
        """Send errors and warnings to the message bar, and announcements to the status bar."""
        services = self.services
        for signal in (
            services.devices.noticed,
            services.document.failed,
            services.finetuning.jobs.failed,
            services.finetuning.jobs.noticed,
            services.finetuning.noticed,
            services.grounding.jobs.failed,
            services.grounding.jobs.noticed,
            services.jobs.failed,
            services.jobs.noticed,
            services.maintenance.failed,
            services.media_loader.failed,
            services.media_loader.noticed,
            services.opener.failed,
            services.opener.noticed,
            services.player.decoder.failed,
            services.plugin_warnings.noticed,
            services.recovery.noticed,
            services.tasks.noticed,
            services.transcription.noticed,
        ):
            signal.connect(self.messages.add)
        services.finetuning.report_ready.connect(self._report_finetuning)
        services.player.audio.unavailable.connect(self._report_missing_audio)
        services.document.announced.connect(self.status.announce)

    def _connect_state(self) -> None:
        services = self.services
        services.document.project_changed.connect(self._show_page)
        for signal in (
            services.comparison.changed,
            services.document.events_changed,
            services.document.writer.changed,
            services.finetuning.jobs.changed,
            services.finder.changed,
            services.grounding.jobs.changed,
            services.jobs.changed,
            services.player.changed,
            services.quality.changed,
            services.verifier.changed,
            self.action_collection.keys_changed,
        ):
            signal.connect(self._refresh)

    def _connect_actions(self) -> None:
        self.action_collection.connect_handlers(self.action_context, self.messages.add)
        self.action_collection["light"].toggled.connect(self._apply_theme)
        self.action_collection["light"].toggled.connect(self.workbench.restyle)
        self.welcome.project_selected.connect(self._open_recent)

    def _apply_theme(self) -> None:
        theme.apply_theme(theme.LIGHT if self.action_collection.is_checked("light") else theme.DARK)
        self.action_collection.repaint_icons()

    def _show_page(self) -> None:
        """Switch between the welcome page and the workbench."""
        has_project = self.document.project is not None
        self._pages.setCurrentWidget(self.workbench if has_project else self.welcome)
        self._panels_menu.setEnabled(has_project)
        if has_project:
            self.workbench.dock_layout.show()
        else:
            self.workbench.dock_layout.hide()
            self.welcome.show_recent(self.settings.recent_projects)

    def _refresh(self) -> None:
        """Update everything that reflects the state of the project, the player and the jobs."""
        self.action_collection.refresh(self.action_context)
        self.setWindowTitle(self._title())
        self.unsaved_bar.show_reason(self.document.writer.error_text)
        self._refresh_status_bar()
        self.workbench.timeline_tools.show_granularity(
            self.services.draft_scheduler.detail,
            enabled=self.player.media is not None and not self.document.is_blind,
        )
        self.workbench.events.set_empty_text(self._no_events_text())

    def _title(self) -> str:
        names = []
        if self.document.video is not None:
            names.append(self.document.video.name)
        if self.document.project is not None:
            names.append(self.document.project.path.name)
        return " – ".join([*names, "dvcapp"])

    def _refresh_status_bar(self) -> None:
        services = self.services
        video = self.document.video
        self.status.show_jobs(services.shown_jobs, video.id if video else None)
        self.status.show_model(services.draft_scheduler.model.name, services.jobs.device)
        if self.document.project is None:
            self.status.annotator.setText("")
        else:
            self.status.annotator.setText(f"Editing as {self.document.annotator}")

    def _no_events_text(self) -> str:
        """Return what the event list should say while it is empty."""
        video = self.document.video
        queued_tasks = self.services.jobs.pending_drafts
        if video is not None and any(task.video.id == video.id for task in queued_tasks):
            return "Drafts appear here as the model writes them."
        shortcut = self.action_collection.shortcut_hint
        held_back_action = self.services.draft_scheduler.held_back_action
        warning = f"Drafting it will {held_back_action}.\n" if held_back_action else ""
        track = self.document.track
        if track.whole_video:
            return f'Press {shortcut("edit")} to fill in "{track.label}" for the whole video.'
        if self.document.events or track.name != DEFAULT_TRACK:
            return f"This track has no events yet.\nPress {shortcut('add')} to add one."
        if self.document.is_blind:
            return (
                "This video is to be captioned without drafts.\n"
                f"Press {shortcut('add')} to add an event."
            )
        return (
            f"This video has no events yet.\n{warning}"
            f"Press {shortcut('draft')} to draft it, or {shortcut('add')} to add an event.\n"
            f"If nothing happens in it, press {shortcut('finish')} to finish."
        )

    def _fill_recent_menu(self, menu: QMenu) -> None:
        menu.clear()
        for path in self.settings.recent_projects:
            menu.addAction(str(path).replace("&", "&&"), partial(self._open_recent, path))
        if menu.isEmpty():
            menu.addAction("No projects yet").setEnabled(False)

    def _open_recent(self, project: Path) -> None:
        self.services.opener.open([], project)

    def _report_finetuning(self) -> None:
        """Use the message bar, because a dialog would take the focus from someone who is typing."""
        report = self.services.finetuning.report
        if report is None:
            return
        purpose = "see the results"
        if report.improved:
            purpose += " and switch to the new model"
        shortcut = self.action_collection.shortcut_hint("lesson")
        self.messages.add(f"{report.conclusion} Press {shortcut} to {purpose}.")

    def _report_missing_audio(self, cause: str) -> None:
        if not self._has_reported_missing_audio:
            self._has_reported_missing_audio = True
            self.messages.add(f"Playing without sound: {cause}")


def _dropped_paths(event: QDropEvent) -> list[Path]:
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
