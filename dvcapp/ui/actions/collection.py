"""The table of commands as live actions, with the user's own keys and switches."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from dvcapp.ui.actions.spec import ACTIONS, MENUS, ActionSpec
from dvcapp.ui.settings import UserSettings
from dvcapp.ui.widgets import icons

_NATIVE = QKeySequence.SequenceFormat.NativeText


class ActionCollection(QObject):
    keys_changed = Signal()

    def __init__(self, window: QMainWindow, settings: UserSettings) -> None:
        super().__init__(window)
        self._settings = settings
        self._actions: dict[str, QAction] = {}
        self.menus: dict[str, QMenu] = {}
        for title, groups in MENUS.items():
            menu = self.menus[title.replace("&", "")] = window.menuBar().addMenu(title)
            for group in groups:
                for command in group:
                    menu.addAction(self._make(command))
                menu.addSeparator()

    def __getitem__(self, name: str) -> QAction:
        return self._actions[name]

    def is_checked(self, name: str) -> bool:
        return self[name].isChecked()

    def keys(self, name: str) -> list[str]:
        return [key.toString() for key in self[name].shortcuts()]

    def shortcut_hint(self, name: str) -> str:
        """Return a command's first key as people call it, or else its place in the menus."""
        keys = self[name].shortcuts()
        if not keys:
            return f"“{ACTIONS[name].text}”"
        return keys[0].toString(_NATIVE).replace("Return", "Enter")

    def rebind(self, name: str, keys: Sequence[str]) -> list[str]:
        """Give a command these keys, and return the commands that lost one of them."""
        losers = [n for n in ACTIONS if n != name and not set(keys).isdisjoint(self.keys(n))]
        changes = {loser: [key for key in self.keys(loser) if key not in keys] for loser in losers}
        for changed, its_keys in {**changes, name: list(dict.fromkeys(keys))}.items():
            self._settings.set(f"keys/{changed}", its_keys)
            self._bind(changed, its_keys)
        self.keys_changed.emit()
        return losers

    def reset_keys(self) -> None:
        for command in ACTIONS.values():
            self._settings.set(f"keys/{command.id}", None)
            self._bind(command.id, command.keys)
        self.keys_changed.emit()

    def repaint_icons(self) -> None:
        for name, action in self._actions.items():
            action.setIcon(icons.icon(name))

    def _make(self, command: ActionSpec) -> QAction:
        name = command.id
        action = self._actions[name] = QAction(command.text, self)
        action.setAutoRepeat(command.auto_repeat)
        action.setIconText(command.button_text or command.text.rstrip("…"))
        action.setIconVisibleInMenu(False)
        if command.checked is not None:
            action.setCheckable(True)
            action.setChecked(self._settings.get(f"switches/{name}", command.checked))
            action.toggled.connect(partial(self._settings.set, f"switches/{name}"))
        self._bind(name, self._settings.get_strings(f"keys/{name}", command.keys))
        return action

    def _bind(self, name: str, keys: Sequence[str]) -> None:
        self[name].setShortcuts([QKeySequence(key) for key in keys])
        self[name].setToolTip(
            ACTIONS[name].text + (f" ({self.shortcut_hint(name)})" if keys else "")
        )
