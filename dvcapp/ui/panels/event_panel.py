"""The content of the Events dock: the editor, and below it the list of events."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QScrollArea, QWidget

from dvcapp.ui.panels.editor import EventEditor
from dvcapp.ui.panels.events import EventList

_RESERVED_LINES = 15  # of text; this holds the editor with a flag, or a comparison with the draft
_MIN_LIST_ROWS = 2
_MIN_EDITOR_LINES = 10


class EventPanel(QWidget):
    """Gives the editor a fixed place, so that the list does not move from one event to the next.

    An editor that needs more takes it from the list, and scrolls once the list is down to two rows.
    """

    def __init__(self, editor: EventEditor, events: EventList) -> None:
        super().__init__()
        self._editor = editor
        self._events = events
        self._scroll_area = QScrollArea(self, widgetResizable=True)
        self._scroll_area.setFrameShape(QFrame.Shape.NoFrame)
        self._scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll_area.setWidget(editor)
        events.setParent(self)
        editor.installEventFilter(self)
        self._line_px = self.fontMetrics().height()
        self._min_list_px = _MIN_LIST_ROWS * events.row_height
        self.setMinimumSize(
            editor.minimumSizeHint().width() + self._line_px,  # with room for a scroll bar
            _MIN_EDITOR_LINES * self._line_px + self._min_list_px,
        )

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self._share_height()
        return False

    def resizeEvent(self, _: QResizeEvent) -> None:
        self._share_height()

    def _share_height(self) -> None:
        editor, width = self._editor, self.width()
        needed_px = max(editor.heightForWidth(width), editor.minimumSizeHint().height())
        reserved_px = _RESERVED_LINES * self._line_px + editor.fields.rows_height(width)
        if not editor.track_tabs.isHidden():
            reserved_px += editor.track_tabs.sizeHint().height()
        wanted_px = max(needed_px, reserved_px)
        editor_px = min(wanted_px, self.height() - self._min_list_px)
        self._scroll_area.setGeometry(0, 0, width, editor_px)
        self._events.setGeometry(0, editor_px, width, self.height() - editor_px)
