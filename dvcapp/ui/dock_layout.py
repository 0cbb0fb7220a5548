"""Where the workbench's docks stand and how large they are, in each of the two layouts."""

from collections.abc import Mapping

from PySide6.QtCore import QByteArray, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMainWindow, QTabBar, QWidget

from dvcapp.ui.settings import UserSettings
from dvcapp.ui.widgets.dock import Dock, DockId

_DEFAULT_AREAS = {
    DockId.VIDEOS: Qt.DockWidgetArea.LeftDockWidgetArea,
    DockId.EVENTS: Qt.DockWidgetArea.RightDockWidgetArea,
    DockId.DETAILS: Qt.DockWidgetArea.RightDockWidgetArea,
    DockId.TIMELINE: Qt.DockWidgetArea.BottomDockWidgetArea,
    DockId.GUIDELINES: Qt.DockWidgetArea.LeftDockWidgetArea,
    DockId.DATASET: Qt.DockWidgetArea.LeftDockWidgetArea,
    DockId.COMPARE: Qt.DockWidgetArea.LeftDockWidgetArea,
    DockId.FIND: Qt.DockWidgetArea.LeftDockWidgetArea,
}
# These start hidden, as tabs behind the video list. Their content is created when they are opened.
_ON_DEMAND_DOCKS = DockId.DATASET, DockId.COMPARE, DockId.FIND
_ON_DEMAND_MIN_WIDTH_PX = 340

# The default layout. A size is a share of the window, but never less than its minimum.
_VIDEOS_WIDTH_SHARE = 1 / 7
_VIDEOS_MIN_WIDTH_PX = 220
_EVENTS_WIDTH_SHARE = 0.27
_EVENTS_MIN_WIDTH_PX = 410
_TIMELINE_HEIGHT_SHARE = 0.33
_TIMELINE_MIN_HEIGHT_PX = 276
_TIMELINE_MAX_SHARE = 0.42  # on a very small screen, the picture goes first
_DETAILS_HEIGHT_SHARE = 0.33  # in the researcher's layout
_DETAILS_MIN_HEIGHT_PX = 190
_TRACE_HEIGHT_PX = 280  # which holds two lines of words with their α, probabilities and drops
_NARROW_WINDOW_PX = 1100  # in a narrower one, the side panels are as narrow as they can be
_BARS_HEIGHT_PX = 60  # the menu bar and the status bar

# Each layout's docks are stored in settings.ini under a key of its own.
_ANNOTATOR_LAYOUT_KEY = "panels"
_RESEARCHER_LAYOUT_KEY = "researcher_panels"


class DockLayout(QObject):
    """Arranges the docks, and remembers each layout as the user left it.

    The annotator's layout keeps α out of sight until it is asked for. The researcher's shows it.
    """

    arranged = Signal()  # docks whose visibility depends on the project must be shown again

    def __init__(
        self,
        workbench: QMainWindow,
        docks: Mapping[DockId, Dock],
        settings: UserSettings,
        researcher_toggle: QAction,
    ) -> None:
        super().__init__(workbench)
        self._workbench = workbench
        self._docks = docks
        self._settings = settings
        self._researcher_toggle = researcher_toggle
        self._key: str | None = None  # of the layout on show; None while the docks are hidden
        self._events_width_px = 0  # when the expanded inspector took their place

    @property
    def is_shown(self) -> bool:
        return self._key is not None

    @property
    def _is_researcher(self) -> bool:
        return self._researcher_toggle.isChecked()

    def show(self) -> None:
        """Show the docks as the user left them, unless they are shown already."""
        if not self.is_shown:
            self._restore()

    def hide(self) -> None:
        """Save the layout and hide the docks. A floating one would stay over the welcome page."""
        self._save()
        self._key = None
        for dock in self._docks.values():
            dock.hide()

    def reset(self) -> None:
        self._arrange(saved="")

    def switch(self) -> None:
        """Change between the two layouts. The lists that were opened on demand stay open."""
        open_docks = [self._docks[key] for key in _ON_DEMAND_DOCKS if self._docks[key].isVisible()]
        self._save()
        self._restore()
        for dock in open_docks:
            dock.show()
            dock.raise_()

    def open_on_demand(self, dock_id: DockId, content: QWidget) -> None:
        dock = self._docks[dock_id]
        if dock.widget() is not content:
            dock.setWidget(content)
        dock.show()
        dock.raise_()
        width = max(dock.width(), _ON_DEMAND_MIN_WIDTH_PX)
        self._workbench.resizeDocks([dock], [width], Qt.Orientation.Horizontal)

    def share_right_column(self) -> None:
        """Divide the height between the events and the details."""
        details_px = _DETAILS_MIN_HEIGHT_PX
        if self._is_researcher:
            share_px = int(self._column_height() * _DETAILS_HEIGHT_SHARE)
            details_px = max(_TRACE_HEIGHT_PX, share_px)
        self._resize_details(details_px)

    def make_room_for_trace(self) -> None:
        """Make the details tall enough for the rows under α, unless they are already."""
        if self._docks[DockId.DETAILS].height() < _TRACE_HEIGHT_PX:
            self._resize_details(_TRACE_HEIGHT_PX)

    def set_events_hidden(self, hidden: bool) -> None:
        """Hide the events, or bring them back as wide as they were before the details widened."""
        events = self._docks[DockId.EVENTS]
        if hidden and events.isVisible():
            self._events_width_px = events.width()
        events.setVisible(not hidden)
        if not hidden and self._events_width_px:
            # The details can be narrow again only once Qt has laid them out without their toolbar.
            QTimer.singleShot(0, self, self._restore_events_width)

    def _restore_events_width(self) -> None:
        events = self._docks[DockId.EVENTS]
        self._workbench.resizeDocks([events], [self._events_width_px], Qt.Orientation.Horizontal)

    def _column_height(self) -> int:
        return self._workbench.window().height() - _BARS_HEIGHT_PX

    def _resize_details(self, details_px: int) -> None:
        docks = [self._docks[DockId.EVENTS], self._docks[DockId.DETAILS]]
        heights = [self._column_height() - details_px, details_px]
        self._workbench.resizeDocks(docks, heights, Qt.Orientation.Vertical)

    def _save(self) -> None:
        if self._key is not None:
            saved = bytes(self._workbench.saveState().toBase64().data()).decode()
            self._settings.set(self._key, saved)

    def _restore(self) -> None:
        self._key = _RESEARCHER_LAYOUT_KEY if self._is_researcher else _ANNOTATOR_LAYOUT_KEY
        self._arrange(self._settings.get(self._key, ""))

    def _arrange(self, saved: str) -> None:
        """Arrange the docks as `saved`, or in the default layout if that is empty or damaged."""
        workbench, docks = self._workbench, self._docks
        workbench.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        for dock_id, dock in docks.items():
            if dock.isFloating():
                dock.setFloating(False)
            workbench.addDockWidget(_DEFAULT_AREAS[dock_id], dock)
            dock.setVisible(dock_id not in (*_ON_DEMAND_DOCKS, DockId.GUIDELINES))
        for dock_id in _ON_DEMAND_DOCKS:
            workbench.tabifyDockWidget(docks[DockId.VIDEOS], docks[dock_id])

        if not saved or not workbench.restoreState(QByteArray.fromBase64(saved.encode())):
            docks[DockId.DETAILS].setVisible(self._is_researcher)
            self._apply_default_sizes()
        for dock_id in _ON_DEMAND_DOCKS:
            docks[dock_id].hide()  # the saved layout may show them, but they are still empty
        self.arranged.emit()
        for tabs in workbench.findChildren(QTabBar):  # Qt creates nameless ones for tabbed docks
            if not tabs.accessibleName():
                tabs.setAccessibleName("Panels")

    def _apply_default_sizes(self) -> None:
        videos = self._docks[DockId.VIDEOS]
        events = self._docks[DockId.EVENTS]
        timeline = self._docks[DockId.TIMELINE]
        size = self._workbench.window().size()
        widths = [
            max(_VIDEOS_MIN_WIDTH_PX, int(size.width() * _VIDEOS_WIDTH_SHARE)),
            max(_EVENTS_MIN_WIDTH_PX, int(size.width() * _EVENTS_WIDTH_SHARE)),
        ]
        if size.width() < _NARROW_WINDOW_PX:
            widths = [dock.minimumSizeHint().width() for dock in (videos, events)]
        self._workbench.resizeDocks([videos, events], widths, Qt.Orientation.Horizontal)
        height = max(_TIMELINE_MIN_HEIGHT_PX, int(size.height() * _TIMELINE_HEIGHT_SHARE))
        height = min(height, int(size.height() * _TIMELINE_MAX_SHARE))
        self._workbench.resizeDocks([timeline], [height], Qt.Orientation.Vertical)
        self.share_right_column()
