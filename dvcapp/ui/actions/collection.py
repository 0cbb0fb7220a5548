"""The window's live `QAction`s, with the user's own shortcuts and toggle states."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from dvcapp.core.errors import UserError
from dvcapp.ui.actions.spec import ActionHandler, ActionSpec, MenuId, MenuSpec
from dvcapp.ui.settings import UserSettings
from dvcapp.ui.widgets import icons

if TYPE_CHECKING:
    from dvcapp.ui.actions.context import ActionContext


def shortcut_text(shortcut: QKeySequence) -> str:
    """Return a shortcut as this platform writes it, with "Enter" for Qt's "Return"."""
    return shortcut.toString(QKeySequence.SequenceFormat.NativeText).replace("Return", "Enter")


class ActionCollection(QObject):
    """Creates a `QAction` for each `ActionSpec` and fills the menu bar. Index it by action id.

    The panels need the actions for their buttons, and the handlers need the panels. The handlers
    are therefore connected in a second step, by `connect_handlers`.
    """

    keys_changed = Signal()

    def __init__(
        self, window: QMainWindow, settings: UserSettings, menu_specs: Sequence[MenuSpec]
    ) -> None:
        super().__init__(window)
        self._settings = settings
        self.menu_specs = menu_specs
        self.specs = {spec.id: spec for menu in menu_specs for spec in menu.actions}
        self._actions = {spec.id: self._create_action(spec) for spec in self.specs.values()}
        self._load_shortcuts()
        self.menus: dict[MenuId, QMenu] = {}
        for menu_spec in menu_specs:
            menu = window.menuBar().addMenu(menu_spec.title)
            for group in menu_spec.groups:
                actions = [self[spec.id] for spec in group.actions]
                if group.submenu_title:
                    menu.addMenu(group.submenu_title).addActions(actions)
                else:
                    menu.addSeparator()  # Qt hides one at the top of a menu
                    menu.addActions(actions)
            self.menus[menu_spec.id] = menu

    def __getitem__(self, action_id: str) -> QAction:
        return self._actions[action_id]

    def connect_handlers(
        self, context: "ActionContext", show_error: Callable[[UserError], None]
    ) -> None:
        """Make each action call its handler. A `UserError` that it raises goes to `show_error`."""

        def run(handler: ActionHandler, _checked: bool = False) -> None:
            try:
                handler(context)
            except UserError as error:
                show_error(error)

        for spec in self.specs.values():
            if spec.handler is not None:
                self[spec.id].triggered.connect(partial(run, spec.handler))

    def refresh(self, context: "ActionContext") -> None:
        """Enable or disable each action, and update the texts that depend on the state."""
        for spec in self.specs.values():
            action = self[spec.id]
            if spec.enabled_when is not None:
                action.setEnabled(spec.enabled_when(context))
            if spec.detail is not None:
                detail = spec.detail(context)
                text = spec.text if detail is None else f"{spec.text}: {detail.replace('&', '&&')}"
                action.setText(text)

    def is_checked(self, action_id: str) -> bool:
        return self[action_id].isChecked()

    def keys(self, action_id: str) -> list[str]:
        """Return an action's current shortcuts in the portable form that the settings store."""
        return [shortcut.toString() for shortcut in self[action_id].shortcuts()]

    def shortcut_hint(self, action_id: str) -> str:
        """Name an action for a message: by its first shortcut, or else by its quoted menu text."""
        shortcuts = self[action_id].shortcuts()
        if not shortcuts:
            return f"“{self.specs[action_id].text}”"
        return shortcut_text(shortcuts[0])

    def rebind(self, action_id: str, keys: Sequence[str]) -> list[str]:
        """Give an action these shortcuts, and return the ids of the actions that lost one."""
        previous_owners = [
            other_id
            for other_id in self.specs
            if other_id != action_id and not set(keys).isdisjoint(self.keys(other_id))
        ]
        for other_id in previous_owners:
            self._save_shortcuts(other_id, [key for key in self.keys(other_id) if key not in keys])
        self._save_shortcuts(action_id, list(dict.fromkeys(keys)))
        self.keys_changed.emit()
        return previous_owners

    def reset_keys(self) -> None:
        """Restore the default shortcuts of all actions."""
        for spec in self.specs.values():
            self._settings.set(f"keys/{spec.id}", None)
            self._set_shortcuts(spec.id, spec.default_keys)
        self.keys_changed.emit()

    def repaint_icons(self) -> None:
        """Draw the icons in the current theme's colours."""
        for spec in self.specs.values():
            self[spec.id].setIcon(icons.icon(spec.icon))

    def _create_action(self, spec: ActionSpec) -> QAction:
        action = QAction(spec.text, self)
        action.setAutoRepeat(spec.auto_repeat)
        action.setIconText(spec.button_text or spec.label)
        action.setIconVisibleInMenu(False)
        if spec.checked is not None:
            settings_key = f"switches/{spec.id}"
            action.setCheckable(True)
            action.setChecked(self._settings.get(settings_key, spec.checked))
            action.toggled.connect(partial(self._settings.set, settings_key))
        return action

    def _load_shortcuts(self) -> None:
        """Apply the stored shortcuts. A new action's default yields to a key that a user chose."""
        taken = {
            QKeySequence(key).toString()
            for action_id in self.specs
            for key in self._settings.get_strings(f"keys/{action_id}")
        }
        for spec in self.specs.values():
            defaults = [
                key for key in spec.default_keys if QKeySequence(key).toString() not in taken
            ]
            keys = self._settings.get_strings(f"keys/{spec.id}", tuple(defaults))
            self._set_shortcuts(spec.id, keys)

    def _save_shortcuts(self, action_id: str, keys: list[str]) -> None:
        self._settings.set(f"keys/{action_id}", keys)
        self._set_shortcuts(action_id, keys)

    def _set_shortcuts(self, action_id: str, keys: Sequence[str]) -> None:
        action = self[action_id]
        action.setShortcuts([QKeySequence(key) for key in keys])
        tooltip = self.specs[action_id].text
        if keys:
            tooltip += f" ({self.shortcut_hint(action_id)})"
        action.setToolTip(tooltip)
