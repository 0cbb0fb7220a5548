"""The workbench: the video in the middle, with dockable panels around it."""

from functools import cached_property
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QLineEdit, QMainWindow, QStackedWidget, QTabBar, QVBoxLayout, QWidget

from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.dataset.controller import QualityListKind
from dvcapp.ui.dock_layout import DockLayout
from dvcapp.ui.grounding.presenter import GroundingPresenter
from dvcapp.ui.inspector.page import InspectorPage
from dvcapp.ui.panels import context_menus
from dvcapp.ui.panels.caption import CaptionField
from dvcapp.ui.panels.editor import EventEditor
from dvcapp.ui.panels.event_panel import EventPanel
from dvcapp.ui.panels.events import EventList
from dvcapp.ui.panels.history import HistoryList
from dvcapp.ui.panels.timeline_tools import TimelineTools
from dvcapp.ui.panels.transport import TransportBar
from dvcapp.ui.panels.video_view import VideoView
from dvcapp.ui.panels.videos import VideoPanel
from dvcapp.ui.presenter import WorkbenchPresenter
from dvcapp.ui.services import Services
from dvcapp.ui.tracks.guidelines import GuidelinesView
from dvcapp.ui.tracks.presenter import TracksPresenter
from dvcapp.ui.widgets import factory
from dvcapp.ui.widgets.dock import Dock, DockId

if TYPE_CHECKING:
    from dvcapp.ui.dataset.panel import DatasetPanel
    from dvcapp.ui.grounding.find_panel import FindPanel
    from dvcapp.ui.inspector.ranking import RankingPanel
    from dvcapp.ui.timeline.view import Timeline


_ALPHA_TAB = 0
_HISTORY_TAB = 1
# The timeline follows the first frame as soon as that is painted, but does not wait long for one.
_TIMELINE_AFTER_FRAME_MS = 10
_TIMELINE_AT_LATEST_MS = 400


class Workbench(QMainWindow):
    """Creates the panels, and sends what the user does in them to the services.

    The opposite direction, from the services to the panels, is `WorkbenchPresenter`. The workbench
    is a `QMainWindow` inside the main window, because only that class can hold docks.
    """

    restyled = Signal()
    cancelled = Signal()  # the user has pressed Escape

    def __init__(self, parent: QWidget, services: Services, actions: ActionCollection) -> None:
        super().__init__(parent)
        self.setWindowFlags(Qt.WindowType.Widget)
        self._services = services
        self._actions = actions
        self.videos = VideoPanel(services.document, services.video_queue)
        self.video_view = VideoView()
        self.transport = TransportBar(services.player, actions, services.settings)
        self.inspector_page = InspectorPage(services, actions)
        self.alpha = self.inspector_page.alpha
        self.history = HistoryList()
        self.events = EventList()
        self.editor = EventEditor(actions, services.settings)
        self.guidelines = GuidelinesView()
        self._timeline_timer = QTimer(self, interval=_TIMELINE_AT_LATEST_MS, singleShot=True)
        self.timeline_tools = TimelineTools(actions)
        self.progress_label = factory.plain_label(role="muted")
        self.details_tabs = factory.with_accessible_name(QTabBar(drawBase=False), "α or history")
        self.setCentralWidget(_stack_vertically(self.video_view, self.transport))
        self.setDockOptions(self.DockOption.AllowNestedDocks | self.DockOption.AllowTabbedDocks)
        self.docks = self._create_docks()
        self.dock_layout = DockLayout(self, self.docks, services.settings, actions["researcher"])
        self._tracks_presenter = TracksPresenter(self, services, actions)
        self._presenter = WorkbenchPresenter(self, services, actions)
        self._grounding_presenter = GroundingPresenter(self, services, actions)
        self._connect_video_list()
        self._connect_event_editing()
        self._connect_timeline()
        self._connect_docks()
        self._add_context_menus()

    # These panels are created on first use, because they would slow the window's start.
    @cached_property
    def timeline(self) -> "Timeline":
        from dvcapp.ui.timeline.presenter import TimelinePresenter
        from dvcapp.ui.timeline.view import Timeline

        timeline = Timeline(self._services.previews)
        self.docks[DockId.TIMELINE].replace_content(timeline)
        TimelinePresenter(timeline, self, self._services, self._actions)
        return timeline

    @cached_property
    def dataset_panel(self) -> "DatasetPanel":
        from dvcapp.ui.dataset.panel import DatasetPanel

        return DatasetPanel(self._services.document, self._services.quality, self._actions)

    @cached_property
    def ranking(self) -> "RankingPanel":
        from dvcapp.ui.inspector.ranking import RankingPanel

        return RankingPanel(self._services, self._actions)

    @cached_property
    def find_panel(self) -> "FindPanel":
        from dvcapp.ui.grounding.find_panel import FindPanel

        panel = FindPanel(self._services.finder, self._services.grounding, self._actions)
        panel.dismissed.connect(self.leave_text_field)
        return panel

    @property
    def is_history_shown(self) -> bool:
        """Whether the Details dock is on its history tab."""
        return self.details_tabs.currentIndex() == _HISTORY_TAB

    @property
    def _is_researcher(self) -> bool:
        return self._actions.is_checked("researcher")

    def show_dataset_list(self, kind: QualityListKind) -> None:
        """Open the Dataset dock on one of its lists."""
        self._open_on_demand_dock(DockId.DATASET, self.dataset_panel)
        self._services.quality.show_list(kind)

    def show_ranking(self) -> None:
        """Open the Compare dock, and expand the inspector for the compared traces."""
        self.expand_inspector()
        self._open_on_demand_dock(DockId.COMPARE, self.ranking)

    def show_find_panel(self, *, with_video_search: bool = False) -> None:
        """Open the Find dock, and perhaps move the words of the video list's search there."""
        queue = self._services.video_queue
        text = queue.search if with_video_search else ""
        if text:
            queue.set_filter(queue.filter, "")
        self._open_on_demand_dock(DockId.FIND, self.find_panel)
        self.focus_widget(self.find_panel.field)
        self.find_panel.start(text)

    def show_alpha(self) -> None:
        details = self.docks[DockId.DETAILS]
        if details.isHidden():
            details.show()
            self.dock_layout.share_right_column()
        self.details_tabs.setCurrentIndex(_ALPHA_TAB)

    def show_trace(self) -> None:
        """Show α, with room for the rows under it."""
        self.show_alpha()
        self.dock_layout.make_room_for_trace()

    def toggle_details_tab(self) -> None:
        """Go from α to the history and back. The annotator's layout hides the dock in between."""
        details = self.docks[DockId.DETAILS]
        if details.isHidden():
            self.show_alpha()
        elif not self.is_history_shown:
            self.details_tabs.setCurrentIndex(_HISTORY_TAB)
        else:
            self.details_tabs.setCurrentIndex(_ALPHA_TAB)
            details.setVisible(self._is_researcher or self._actions.is_checked("inspecting"))

    def expand_inspector(self) -> None:
        self._actions["inspecting"].setChecked(True)
        self.show_alpha()

    def focus_widget(self, widget: QWidget) -> None:
        """Give a widget the keyboard focus, even if its dock is hidden or floating."""
        for dock in self.docks.values():
            if dock.isAncestorOf(widget):
                dock.reveal()
        widget.setFocus()

    def edit_caption(self) -> None:
        """Go to the caption and select it, so that what is typed next replaces it.

        On a track without captions, the first text field takes its place.
        """
        if not self.editor.caption.isHidden():
            self.edit_field(self.editor.caption)
        elif self.editor.fields.text_inputs:
            self.edit_field(self.editor.fields.text_inputs[0])

    def edit_field(self, widget: QWidget) -> None:
        """Go to a widget of the editor, and select its text if it has any."""
        self.focus_widget(widget)
        if isinstance(widget, CaptionField | QLineEdit):
            widget.selectAll()

    def cancel(self) -> None:
        """Abandon a drag, and reduce a selection of several events to one."""
        self.cancelled.emit()
        self._services.navigation.select_only_current()
        self.leave_text_field()

    def leave_text_field(self) -> None:
        """Move the focus out of any text field, so that single letters are shortcuts again."""
        self.editor.caption.keep_selected_caption()
        if self.events.isVisible():
            self.events.setFocus()
        else:
            self.video_view.setFocus()

    def restyle(self) -> None:
        """Redraw whatever holds colours of its own, after the theme has changed."""
        self.guidelines.restyle()
        self.transport.refresh()
        self._presenter.show_events()
        self.restyled.emit()

    def _create_docks(self) -> dict[DockId, Dock]:
        details_pages = QStackedWidget()
        for title, page in (("α", self.inspector_page), ("History", self.history)):
            self.details_tabs.addTab(title)
            details_pages.addWidget(page)
        self.details_tabs.currentChanged.connect(details_pages.setCurrentIndex)
        factory.set_tab_focus(self.details_tabs, *factory.HORIZONTAL_KEYS)
        docks = (
            Dock(self, DockId.VIDEOS, self.videos),
            Dock(self, DockId.EVENTS, EventPanel(self.editor, self.events), self.progress_label),
            Dock(self, DockId.DETAILS, details_pages, self.details_tabs),
            Dock(self, DockId.TIMELINE, QWidget(), self.timeline_tools),
            Dock(self, DockId.GUIDELINES, self.guidelines),
            Dock(self, DockId.DATASET, QWidget()),
            Dock(self, DockId.COMPARE, QWidget()),
            Dock(self, DockId.FIND, QWidget()),
        )
        return {DockId(dock.objectName()): dock for dock in docks}

    def _finish_arranging(self) -> None:
        self._tracks_presenter.show_or_hide_guidelines()
        if self._actions.is_checked("inspecting"):
            self._set_inspector_expanded(True)

    def _switch_layout(self) -> None:
        if self.dock_layout.is_shown:
            self.dock_layout.switch()
            if self._is_researcher:
                self.show_alpha()

    def _set_inspector_expanded(self, expanded: bool) -> None:
        """While the inspector is expanded, it takes the place of the event list."""
        self.inspector_page.show_tools(expanded)
        if self._services.document.project is None:
            return
        self.dock_layout.set_events_hidden(expanded)
        self.show_alpha()
        self.dock_layout.share_right_column()
        self.leave_text_field()

    def _open_on_demand_dock(self, dock_id: DockId, content: QWidget) -> None:
        self.dock_layout.open_on_demand(dock_id, content)
        self.leave_text_field()

    def _connect_video_list(self) -> None:
        navigation = self._services.navigation
        queue = self._services.video_queue
        self.videos.video_selected.connect(navigation.go_to_video)
        self.videos.filter_selected.connect(navigation.choose_filter)
        self.videos.search_edited.connect(lambda text: queue.set_filter(queue.filter, text))
        self.videos.search_confirmed.connect(navigation.go_to_first_video)
        self.videos.find_button.clicked.connect(
            lambda: self.show_find_panel(with_video_search=True)
        )
        self.videos.dismissed.connect(self.leave_text_field)

    def _connect_event_editing(self) -> None:
        services = self._services
        editor = self.editor
        self.events.event_selected.connect(services.navigation.go_to_event)
        self.events.doubleClicked.connect(self.edit_caption)
        editor.caption_edited.connect(services.document.typed.set_caption)
        editor.note_edited.connect(services.document.typed.set_note)
        editor.editing_finished.connect(services.review.save_typing)
        editor.caption_confirmed.connect(self._confirm_caption)
        editor.confirmed.connect(self._confirm_field)
        editor.cancelled.connect(self._cancel_typing)
        editor.dismissed.connect(self.leave_text_field)
        editor.retimed.connect(services.review.retime)
        editor.suggestions.row_picked.connect(services.review.take_suggestion)
        services.review.caption_focus_requested.connect(self.edit_caption)
        services.review.note_focus_requested.connect(lambda: self.focus_widget(editor.note))
        services.quality.caption_focus_requested.connect(self.edit_caption)
        services.recovery.recovered.connect(self._restore_typing)

    def _connect_timeline(self) -> None:
        services = self._services
        self.video_view.resized.connect(services.player.set_output_size)
        self.timeline_tools.granularity_changed.connect(services.draft_scheduler.set_detail)
        services.player.frame_changed.connect(self._hurry_timeline)
        self._timeline_timer.timeout.connect(lambda: self.timeline)
        QTimer.singleShot(0, self, self._timeline_timer.start)  # once the event loop runs

    def _hurry_timeline(self, frame: QImage) -> None:
        if self._timeline_timer.isActive() and not frame.isNull():
            self._timeline_timer.start(_TIMELINE_AFTER_FRAME_MS)

    def _connect_docks(self) -> None:
        self.docks[DockId.DATASET].toggleViewAction().triggered.connect(self._toggle_dataset_dock)
        self.docks[DockId.COMPARE].toggleViewAction().triggered.connect(self._toggle_compare_dock)
        self.docks[DockId.FIND].toggleViewAction().triggered.connect(self._toggle_find_dock)
        self.dock_layout.arranged.connect(self._finish_arranging)
        self._actions["inspecting"].toggled.connect(self._set_inspector_expanded)
        self._actions["researcher"].toggled.connect(self._switch_layout)

    def _toggle_dataset_dock(self, shown: bool) -> None:
        if shown:
            self.show_dataset_list("checks")
        else:
            self._services.quality.show_list(None)

    def _toggle_compare_dock(self, shown: bool) -> None:
        if shown:
            self.show_ranking()

    def _toggle_find_dock(self, shown: bool) -> None:
        if shown:
            self.show_find_panel()
        else:
            self._services.finder.clear()

    def _add_context_menus(self) -> None:
        actions = self._actions
        context_menus.add_context_menu(self.events, actions, context_menus.EVENT_ACTIONS)
        context_menus.add_context_menu(self.videos.list, actions, context_menus.VIDEO_ACTIONS)
        context_menus.add_context_menu(self.video_view, actions, context_menus.PICTURE_ACTIONS)

    def _confirm_caption(self) -> None:
        if self._services.review.confirm_caption():
            self._go_to_required_text()

    def _confirm_field(self) -> None:
        if self._services.review.save_typing():
            self._go_to_required_text()

    def _go_to_required_text(self) -> None:
        """Go on to a text that the kept event must have, or else leave the text fields."""
        event = self._services.document.selected
        widget = None
        if event is not None and event.is_label:
            widget = self.editor.fields.next_required_text(event)
        if widget is None or widget.hasFocus():
            self.leave_text_field()
        else:
            self.edit_field(widget)

    def _cancel_typing(self) -> None:
        self._services.review.cancel_typing()
        self.leave_text_field()

    def _restore_typing(self, caption: str | None, note: str | None) -> None:
        field = self.editor.restore_typing(caption, note)
        self.focus_widget(field)


def _stack_vertically(main: QWidget, below: QWidget) -> QWidget:
    """Return a widget with `main` on top, taking all spare height, and `below` under it."""
    column = QWidget()
    layout = QVBoxLayout(column)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(0)
    layout.addWidget(main, stretch=1)
    layout.addWidget(below)
    return column
