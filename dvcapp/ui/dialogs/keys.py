"""The dialog that lists every action and lets the user change its keyboard shortcuts."""

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QDialog,
    QHeaderView,
    QLineEdit,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from dvcapp.ui.actions.collection import ActionCollection, shortcut_text
from dvcapp.ui.widgets import factory

_HELP = (
    "Press Enter or double-click to replace an action's shortcut. "
    "Press Insert to add another, or Delete to remove them all."
)
_IGNORED_KEYS = (  # these cannot be shortcuts on their own
    Qt.Key.Key_Shift,
    Qt.Key.Key_Control,
    Qt.Key.Key_Alt,
    Qt.Key.Key_Meta,
    Qt.Key.Key_AltGr,
    Qt.Key.Key_unknown,
)
_ACTION_COLUMN = 0
_SHORTCUT_COLUMN = 1
_ACTION_ID_ROLE = Qt.ItemDataRole.UserRole


class ShortcutsDialog(QDialog):
    """A searchable tree of menus and actions. Changes take effect and are saved at once."""

    def __init__(self, parent: QWidget, actions: ActionCollection) -> None:
        super().__init__(parent)
        self.setWindowTitle("Keyboard shortcuts")
        self._actions = actions
        self._kept_keys: list[str] = []  # the shortcuts that stay beside the one being recorded
        self._menu_items: list[QTreeWidgetItem] = []
        self.items: dict[str, QTreeWidgetItem] = {}  # by action id
        self.search = factory.with_accessible_name(
            QLineEdit(placeholderText="Search"), "Search actions"
        )
        self.tree = _ShortcutTree()
        self.message = factory.plain_label(_HELP, role="muted", wrap=True)
        self._fill_tree()
        reset_button = QPushButton("&Restore the defaults", autoDefault=False)
        close_button = QPushButton("Close", autoDefault=False)

        layout = QVBoxLayout(self)
        layout.addWidget(self.search)
        layout.addWidget(self.tree)
        layout.addWidget(self.message)
        layout.addLayout(factory.hbox(reset_button, factory.STRETCH, close_button))
        self.resize(560, 620)
        factory.fit_to_screen(self)

        self.search.textChanged.connect(self._filter)
        self.search.returnPressed.connect(self.tree.setFocus)
        self.tree.itemDoubleClicked.connect(lambda: self._start_recording(keep_existing=False))
        self.tree.edit_key_pressed.connect(self._handle_edit_key)
        self.tree.recording_finished.connect(self._assign_shortcut)
        reset_button.clicked.connect(actions.reset_keys)
        close_button.clicked.connect(self.accept)
        actions.keys_changed.connect(self._show_shortcuts)
        self._show_shortcuts()

    @property
    def _current_action_id(self) -> str | None:
        """The id of the action in the current row, or None if that row is a menu."""
        item = self.tree.currentItem()
        return item.data(_ACTION_COLUMN, _ACTION_ID_ROLE) if item else None

    def _fill_tree(self) -> None:
        for menu in self._actions.menu_specs:
            menu_item = QTreeWidgetItem(self.tree, [menu.label])
            self._menu_items.append(menu_item)
            for action in menu.actions:
                item = QTreeWidgetItem(menu_item, [action.label])
                item.setData(_ACTION_COLUMN, _ACTION_ID_ROLE, action.id)
                self.items[action.id] = item
        self.tree.expandAll()

    def _show_shortcuts(self) -> None:
        for action_id, item in self.items.items():
            texts = map(shortcut_text, self._actions[action_id].shortcuts())
            distinct_texts = dict.fromkeys(texts)  # Return and Enter read the same
            item.setText(_SHORTCUT_COLUMN, "  or  ".join(distinct_texts))

    def _filter(self, query: str) -> None:
        matches = []
        for item in self.items.values():
            row_text = f"{item.text(_ACTION_COLUMN)} {item.text(_SHORTCUT_COLUMN)}"
            is_match = query.casefold() in row_text.casefold()
            item.setHidden(not is_match)
            if is_match:
                matches.append(item)
        for menu_item in self._menu_items:
            menu_item.setHidden(not any(item.parent() is menu_item for item in matches))
        if matches:
            self.tree.setCurrentItem(matches[0])

    def _handle_edit_key(self, key: int) -> None:
        if key != Qt.Key.Key_Delete:
            self._start_recording(keep_existing=key == Qt.Key.Key_Insert)
        elif self._current_action_id:
            self._actions.rebind(self._current_action_id, [])

    def _start_recording(self, *, keep_existing: bool) -> None:
        action_id = self._current_action_id
        if action_id:
            self._kept_keys = self._actions.keys(action_id) if keep_existing else []
            self.tree.is_recording = True
            self.items[action_id].setText(_SHORTCUT_COLUMN, "Press a key, or Esc to cancel…")

    def _assign_shortcut(self, key: str) -> None:
        message = _HELP
        action_id = self._current_action_id
        if key and action_id:
            previous_owners = self._actions.rebind(action_id, [*self._kept_keys, key])
            if previous_owners:
                message = f"{key} was taken from “{self._actions.specs[previous_owners[0]].text}”."
        self.message.setText(message)
        self._show_shortcuts()


class _ShortcutTree(QTreeWidget):
    """The list of actions. While `is_recording`, it captures the next key combination."""

    edit_key_pressed = Signal(int)  # Enter, Insert or Delete
    recording_finished = Signal(str)  # the shortcut, or an empty string if it was cancelled

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Actions and shortcuts")
        self.is_recording = False
        self.setHeaderLabels(["Action", "Shortcuts"])
        self.header().setSectionResizeMode(_ACTION_COLUMN, QHeaderView.ResizeMode.ResizeToContents)
        self.currentItemChanged.connect(lambda: self._finish_recording(""))

    def event(self, event: QEvent) -> bool:
        """Keep a key that is being recorded from triggering its present action."""
        if event.type() == QEvent.Type.ShortcutOverride and self.is_recording:
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        if self.is_recording and key == Qt.Key.Key_Escape:
            self._finish_recording("")
        elif self.is_recording and key not in _IGNORED_KEYS:
            self._finish_recording(QKeySequence(event.keyCombination()).toString())
        elif key in (*factory.ENTER_KEYS, Qt.Key.Key_Insert, Qt.Key.Key_Delete):
            self.edit_key_pressed.emit(key)
        else:
            super().keyPressEvent(event)

    def _finish_recording(self, shortcut: str) -> None:
        if self.is_recording:
            self.is_recording = False
            self.recording_finished.emit(shortcut)
