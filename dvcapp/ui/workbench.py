"""The workbench: the video in the middle, with dockable panels around it."""

from functools import cached_property
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import QMainWindow, QStackedWidget, QTabBar, QVBoxLayout, QWidget

from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.dataset.controller import QualityListKind
from dvcapp.ui.inspector.page import InspectorPage
from dvcapp.ui.panels.editor import EventEditor
from dvcapp.ui.panels.events import EventList
from dvcapp.ui.panels.history import HistoryList
from dvcapp.ui.panels.timeline_tools import TimelineTools
from dvcapp.ui.panels.transport import TransportBar
from dvcapp.ui.panels.video_view import VideoView
from dvcapp.ui.panels.videos import VideoPanel
from dvcapp.ui.presenter import WorkbenchPresenter
from dvcapp.ui.services import Services
from dvcapp.ui.timeline.view import Timeline
from dvcapp.ui.widgets import factory
from dvcapp.ui.widgets.dock import Dock, DockId

if TYPE_CHECKING:
    from dvcapp.ui.dataset.panel import DatasetPanel
    from dvcapp.ui.inspector.ranking import RankingPanel


_DEFAULT_AREAS = {
    DockId.VIDEOS: Qt.DockWidgetArea.LeftDockWidgetArea,
    DockId.EVENTS: Qt.DockWidgetArea.RightDockWidgetArea,
    DockId.DETAILS: Qt.DockWidgetArea.RightDockWidgetArea,
    DockId.TIMELINE: Qt.DockWidgetArea.BottomDockWidgetArea,
    DockId.DATASET: Qt.DockWidgetArea.LeftDockWidgetArea,
    DockId.COMPARE: Qt.DockWidgetArea.LeftDockWidgetArea,
}
# These start hidden, as tabs behind the video list. Their content is created when they are opened.
_ON_DEMAND_DOCKS = DockId.DATASET, DockId.COMPARE
_ON_DEMAND_MIN_WIDTH_PX = 340

# The default layout. A size is a share of the window, but never less than its minimum.
_VIDEOS_WIDTH_SHARE = 1 / 7
_VIDEOS_MIN_WIDTH_PX = 220
_EVENTS_WIDTH_SHARE = 0.27
_EVENTS_MIN_WIDTH_PX = 410
_TIMELINE_HEIGHT_SHARE = 0.31
_TIMELINE_MIN_HEIGHT_PX = 268
_DETAILS_HEIGHT_PX = 190
_BARS_HEIGHT_PX = 60  # the menu bar and the status bar

_ALPHA_TAB = 0
_HISTORY_TAB = 1


class Workbench(QMainWindow):
    """Creates and arranges the panels, and sends what the user does in them to the services.

    The opposite direction, from the services to the panels, is `WorkbenchPresenter`. The workbench
    is a `QMainWindow` inside the main window, because only that class can hold docks.
    """

    def __init__(self, services: Services, actions: ActionCollection) -> None:
        super().__init__()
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
        self.timeline = Timeline(services.previews)
        self.timeline_tools = TimelineTools(actions)
        self.progress_label = factory.plain_label(role="muted")
        self.details_tabs = factory.with_accessible_name(QTabBar(drawBase=False), "α or history")
        self.setCentralWidget(_stack_vertically(self.video_view, self.transport))
        self.setDockOptions(self.DockOption.AllowNestedDocks | self.DockOption.AllowTabbedDocks)
        self.docks = self._create_docks()
        self._presenter = WorkbenchPresenter(self, services, actions)
        self._connect_video_list()
        self._connect_event_editing()
        self._connect_timeline()
        self._connect_docks()

    # These two panels are created on first use, because they would slow the window's start.
    @cached_property
    def dataset_panel(self) -> "DatasetPanel":
        from dvcapp.ui.dataset.panel import DatasetPanel

        return DatasetPanel(self._services.document, self._services.quality, self._actions)

    @cached_property
    def ranking(self) -> "RankingPanel":
        from dvcapp.ui.inspector.ranking import RankingPanel

        return RankingPanel(self._services, self._actions)

    @property
    def is_history_shown(self) -> bool:
        """Whether the Details dock is on its history tab."""
        return self.details_tabs.currentIndex() == _HISTORY_TAB

    def saved_layout(self) -> str:
        """Return the docks' places and sizes as text for `restore_layout`."""
        return bytes(self.saveState().toBase64().data()).decode()

    def restore_layout(self, saved: str = "") -> None:
        """Arrange the docks as `saved`, or in the default layout if that is empty or damaged."""
        self.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        for dock_id, dock in self.docks.items():
            if dock.isFloating():
                dock.setFloating(False)
            self.addDockWidget(_DEFAULT_AREAS[dock_id], dock)
            dock.setVisible(dock_id not in _ON_DEMAND_DOCKS)
        for dock_id in _ON_DEMAND_DOCKS:
            self.tabifyDockWidget(self.docks[DockId.VIDEOS], self.docks[dock_id])

        if not saved or not self.restoreState(QByteArray.fromBase64(saved.encode())):
            self._apply_default_sizes()
        for dock_id in _ON_DEMAND_DOCKS:
            self.docks[dock_id].hide()  # the saved layout may show them, but they are still empty
        if self._actions.is_checked("inspecting"):
            self._set_inspector_expanded(True)
        for tabs in self.findChildren(QTabBar):  # Qt creates nameless ones for tabbed docks
            if not tabs.accessibleName():
                tabs.setAccessibleName("Panels")

    def show_dataset_list(self, kind: QualityListKind) -> None:
        """Open the Dataset dock on one of its lists."""
        self._open_on_demand_dock(DockId.DATASET, self.dataset_panel)
        self._services.quality.show_list(kind)

    def show_ranking(self) -> None:
        """Open the Compare dock, and expand the inspector for the compared traces."""
        self.expand_inspector()
        self._open_on_demand_dock(DockId.COMPARE, self.ranking)

    def show_alpha(self) -> None:
        self.docks[DockId.DETAILS].show()
        self.details_tabs.setCurrentIndex(_ALPHA_TAB)

    def toggle_details_tab(self) -> None:
        self.docks[DockId.DETAILS].show()
        self.details_tabs.setCurrentIndex(_ALPHA_TAB if self.is_history_shown else _HISTORY_TAB)

    def expand_inspector(self) -> None:
        self._actions["inspecting"].setChecked(True)
        self.show_alpha()

    def focus_widget(self, widget: QWidget) -> None:
        """Give a widget the keyboard focus, even if its dock is hidden or floating."""
        for dock in self.docks.values():
            if dock.isAncestorOf(widget):
                dock.reveal()
        widget.setFocus()

    def leave_text_field(self) -> None:
        """Move the focus out of any text field, so that single letters are shortcuts again."""
        if self.events.isVisible():
            self.events.setFocus()
        else:
            self.video_view.setFocus()

    def restyle(self) -> None:
        """Redraw whatever holds colours of its own, after the theme has changed."""
        self.timeline.restyle()
        self.transport.refresh()
        self._presenter.show_events()

    def _create_docks(self) -> dict[DockId, Dock]:
        details_pages = QStackedWidget()
        for title, page in (("α", self.inspector_page), ("History", self.history)):
            self.details_tabs.addTab(title)
            details_pages.addWidget(page)
        self.details_tabs.currentChanged.connect(details_pages.setCurrentIndex)
        factory.set_tab_focus(self.details_tabs, *factory.HORIZONTAL_KEYS)
        events_and_editor = _stack_vertically(self.events, self.editor)
        docks = (
            Dock(DockId.VIDEOS, self.videos),
            Dock(DockId.EVENTS, events_and_editor, self.progress_label),
            Dock(DockId.DETAILS, details_pages, self.details_tabs),
            Dock(DockId.TIMELINE, self.timeline, self.timeline_tools),
            Dock(DockId.DATASET, QWidget()),
            Dock(DockId.COMPARE, QWidget()),
        )
        return {DockId(dock.objectName()): dock for dock in docks}

    def _apply_default_sizes(self) -> None:
        videos = self.docks[DockId.VIDEOS]
        events = self.docks[DockId.EVENTS]
        details = self.docks[DockId.DETAILS]
        timeline = self.docks[DockId.TIMELINE]
        size = self.window().size()
        widths = [
            max(_VIDEOS_MIN_WIDTH_PX, int(size.width() * _VIDEOS_WIDTH_SHARE)),
            max(_EVENTS_MIN_WIDTH_PX, int(size.width() * _EVENTS_WIDTH_SHARE)),
        ]
        self.resizeDocks([videos, events], widths, Qt.Orientation.Horizontal)
        heights = [
            size.height() - _BARS_HEIGHT_PX - _DETAILS_HEIGHT_PX,
            _DETAILS_HEIGHT_PX,
            max(_TIMELINE_MIN_HEIGHT_PX, int(size.height() * _TIMELINE_HEIGHT_SHARE)),
        ]
        self.resizeDocks([events, details, timeline], heights, Qt.Orientation.Vertical)

    def _set_inspector_expanded(self, expanded: bool) -> None:
        """While the inspector is expanded, it takes the place of the event list."""
        self.inspector_page.show_tools(expanded)
        if self._services.document.project is None:
            return
        events = self.docks[DockId.EVENTS]
        details = self.docks[DockId.DETAILS]
        events.setVisible(not expanded)
        self.show_alpha()
        heights = [self.height() - _DETAILS_HEIGHT_PX, _DETAILS_HEIGHT_PX]
        self.resizeDocks([events, details], heights, Qt.Orientation.Vertical)
        self.leave_text_field()

    def _open_on_demand_dock(self, dock_id: DockId, content: QWidget) -> None:
        dock = self.docks[dock_id]
        if dock.widget() is not content:
            dock.setWidget(content)
        dock.show()
        dock.raise_()
        width = max(dock.width(), _ON_DEMAND_MIN_WIDTH_PX)
        self.resizeDocks([dock], [width], Qt.Orientation.Horizontal)
        self.leave_text_field()

    def _connect_video_list(self) -> None:
        navigation = self._services.navigation
        queue = self._services.video_queue
        self.videos.video_selected.connect(self._services.document.show_video)
        self.videos.filter_selected.connect(navigation.choose_filter)
        self.videos.search_edited.connect(lambda text: queue.set_filter(queue.filter, text))
        self.videos.search_confirmed.connect(navigation.go_to_first_video)
        self.videos.dismissed.connect(self.leave_text_field)

    def _connect_event_editing(self) -> None:
        services = self._services
        editor = self.editor
        self.events.event_selected.connect(services.navigation.go_to_event)
        self.events.doubleClicked.connect(self._focus_caption)
        editor.caption_edited.connect(services.document.type_caption)
        editor.note_edited.connect(services.document.type_note)
        editor.editing_finished.connect(services.document.save_typing)
        editor.dismissed.connect(self.leave_text_field)
        editor.retimed.connect(services.review.retime)
        editor.suggestions.row_picked.connect(services.review.take_suggestion)
        services.review.caption_focus_requested.connect(self._focus_caption)
        services.review.note_focus_requested.connect(lambda: self.focus_widget(editor.note))
        services.quality.caption_focus_requested.connect(self._focus_caption)
        services.recovery.recovered.connect(self._restore_typing)

    def _connect_timeline(self) -> None:
        services = self._services
        self.video_view.resized.connect(services.player.set_output_size)
        self.timeline.seek_requested.connect(services.navigation.seek)
        self.timeline.scrubbed.connect(services.player.scrub)
        self.timeline.events.event_selected.connect(services.document.select)
        self.timeline.events.event_retimed.connect(services.review.retime)
        self.timeline.events.span_drawn.connect(services.review.add)
        self.timeline_tools.granularity_changed.connect(services.draft_scheduler.set_detail)

    def _connect_docks(self) -> None:
        self.docks[DockId.DATASET].toggleViewAction().triggered.connect(self._toggle_dataset_dock)
        self.docks[DockId.COMPARE].toggleViewAction().triggered.connect(self._toggle_compare_dock)
        self._actions["inspecting"].toggled.connect(self._set_inspector_expanded)

    def _toggle_dataset_dock(self, shown: bool) -> None:
        if shown:
            self.show_dataset_list("checks")
        else:
            self._services.quality.show_list(None)

    def _toggle_compare_dock(self, shown: bool) -> None:
        if shown:
            self.show_ranking()

    def _focus_caption(self) -> None:
        self.focus_widget(self.editor.caption)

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
