"""Every command with its keys, which can be changed here."""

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

from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.actions.spec import ACTIONS, MENUS
from dvcapp.ui.widgets import factory
from dvcapp.ui.widgets.factory import Key

_HELP = "Enter or a double click gives a command a new key, Insert one more. Delete clears them."
_NOT_ALONE = (
    Key.Key_Shift,
    Key.Key_Control,
    Key.Key_Alt,
    Key.Key_Meta,
    Key.Key_AltGr,
    Key.Key_unknown,
)
_NAME = Qt.ItemDataRole.UserRole


class ShortcutsDialog(QDialog):
    def __init__(self, parent: QWidget, commands: ActionCollection) -> None:
        super().__init__(parent)
        self.setWindowTitle("Keys")
        self._commands = commands
        self._kept: list[str] = []  # the keys that stay beside the one being recorded
        self.items: dict[str, QTreeWidgetItem] = {}
        self.search = factory.with_accessible_name(
            QLineEdit(placeholderText="Search"), "Search commands"
        )
        self.tree = _Tree()
        self.message = factory.plain_label(_HELP, "muted", wrap=True)
        for title, groups in MENUS.items():
            menu = QTreeWidgetItem(self.tree, [title.replace("&", "")])
            for command in (command for group in groups for command in group):
                self.items[command.id] = QTreeWidgetItem(menu, [command.text.rstrip("…")])
                self.items[command.id].setData(0, _NAME, command.id)
        self.tree.expandAll()
        reset = QPushButton("&Restore the usual keys", autoDefault=False)
        close = QPushButton("Close", autoDefault=False)
        layout = QVBoxLayout(self)
        for widget in (self.search, self.tree, self.message):
            layout.addWidget(widget)
        layout.addLayout(factory.hbox(reset, 0, close))
        self.resize(560, 620)
        self.search.textChanged.connect(self._filter)
        self.search.returnPressed.connect(self.tree.setFocus)
        self.tree.itemDoubleClicked.connect(lambda: self._record(keep=False))
        self.tree.asked.connect(self._asked)
        self.tree.recorded.connect(self._recorded)
        reset.clicked.connect(commands.reset_keys)
        close.clicked.connect(self.accept)
        commands.keys_changed.connect(self._show_keys)
        self._show_keys()

    @property
    def _current(self) -> str | None:
        item = self.tree.currentItem()
        return item.data(0, _NAME) if item else None

    def _show_keys(self) -> None:
        for name, item in self.items.items():
            keys = self._commands[name].shortcuts()
            texts = (key.toString(QKeySequence.SequenceFormat.NativeText) for key in keys)
            item.setText(
                1, "  or  ".join(dict.fromkeys(t.replace("Return", "Enter") for t in texts))
            )

    def _filter(self, text: str) -> None:
        for item in self.items.values():
            item.setHidden(text.casefold() not in f"{item.text(0)} {item.text(1)}".casefold())
        shown = [item for item in self.items.values() if not item.isHidden()]
        for menu in filter(None, map(self.tree.topLevelItem, range(len(MENUS)))):
            menu.setHidden(not any(item.parent() is menu for item in shown))
        if shown:
            self.tree.setCurrentItem(shown[0])

    def _asked(self, key: int) -> None:
        if key != Key.Key_Delete:
            self._record(keep=key == Key.Key_Insert)
        elif self._current:
            self._commands.rebind(self._current, [])

    def _record(self, *, keep: bool) -> None:
        if name := self._current:
            self._kept = self._commands.keys(name) if keep else []
            self.tree.recording = True
            self.items[name].setText(1, "Press a key, or Esc…")

    def _recorded(self, key: str) -> None:
        losers = (
            self._commands.rebind(self._current, [*self._kept, key])
            if key and self._current
            else []
        )
        taken = f"{key} was taken from “{ACTIONS[losers[0]].text}”." if losers else _HELP
        self.message.setText(taken)
        self._show_keys()


class _Tree(QTreeWidget):
    asked = Signal(int)  # Enter, Insert or Delete was pressed
    recorded = Signal(str)  # empty if given up

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Commands and keys")
        self.recording = False
        self.setHeaderLabels(["Command", "Keys"])
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)
        self.currentItemChanged.connect(lambda: self._finish(""))

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and self.recording:
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.recording and event.key() not in _NOT_ALONE:
            given_up = event.key() == Key.Key_Escape
            self._finish("" if given_up else QKeySequence(event.keyCombination()).toString())
        elif event.key() in (*factory.ENTER_KEYS, Key.Key_Insert, Key.Key_Delete):
            self.asked.emit(event.key())
        else:
            super().keyPressEvent(event)

    def _finish(self, key: str) -> None:
        if self.recording:
            self.recording = False
            self.recorded.emit(key)
