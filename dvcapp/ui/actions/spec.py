"""Declarations of the window's menus and actions.

Each menu's module holds a `MenuSpec` named `MENU`. To add an action, decorate a function there::

    @MENU.action("play_event", "Play the selected event", keys=["F5"], enabled_when=has_event)
    def play_event(context: ActionContext) -> None:
        context.services.navigation.play_event()

That one declaration provides the menu entry, the shortcut, the row in the shortcuts dialog and the
row in docs/keys.md (see `reference.py`). Entries appear in the order in which they are declared.

A handler asks the user for whatever it needs, and then calls the document or a controller. Handlers
import their dialogs when they run, because importing them all would slow the window's start.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dvcapp.ui.actions.context import ActionContext

ActionHandler = Callable[["ActionContext"], None]
ActionCondition = Callable[["ActionContext"], bool]
ActionDetail = Callable[["ActionContext"], str | None]

# The editor's list of suggestions shows the shortcuts of these actions.
SUGGESTION_ACTION_IDS = "take_1", "take_2", "take_3"


class MenuId(Enum):
    """Identifies a menu of the menu bar, whatever its title says."""

    FILE = auto()
    EDIT = auto()
    PLAY = auto()
    GO = auto()
    TRACKS = auto()
    VIDEO = auto()
    MODEL = auto()
    DATASET = auto()
    INSPECT = auto()
    VIEW = auto()
    HELP = auto()


@dataclass(frozen=True, kw_only=True)
class ActionSpec:
    """Everything that defines one action. `ActionCollection` turns it into a `QAction`.

    Attributes:
        id: The action's permanent name. Users' settings store shortcuts and toggles under it.
        text: The text of the menu entry.
        menu: The menu that lists the action.
        keys: The default shortcuts, as `QKeySequence` text. Function keys and combinations with
            Ctrl also work while a caption is being typed.
        mac_keys: The default shortcuts on macOS, where they differ. There, Qt's "Ctrl" is the
            Command key and its "Meta" is the Control key.
        enabled_when: Says whether the action can be used now. None means always.
        handler: Carries the action out. A toggle has none: whatever it affects connects to the
            `toggled` signal of its `QAction`.
        icon: The name of a drawing in resources/icons.json. There need not be such a drawing.
        button_text: A shorter text for buttons, if the menu's text is too long for them.
        auto_repeat: Whether holding the key repeats the action. It is off by default, so that a
            held key cannot accept a whole video.
        checked: The initial state of a toggle, or None for an ordinary action.
        detail: Gives text that currently follows `text` in the menu, such as the edit to undo.
    """

    id: str
    text: str
    menu: MenuId
    keys: tuple[str, ...] = ()
    mac_keys: tuple[str, ...] = ()
    enabled_when: ActionCondition | None = None
    handler: ActionHandler | None = None
    icon: str = ""
    button_text: str = ""
    auto_repeat: bool = False
    checked: bool | None = None
    detail: ActionDetail | None = None

    @property
    def default_keys(self) -> tuple[str, ...]:
        """The default shortcuts on this system."""
        if self.mac_keys and sys.platform == "darwin":
            return self.mac_keys
        return self.keys

    @property
    def label(self) -> str:
        """The menu text without the ellipsis that announces a dialog."""
        return self.text.rstrip("…")


@dataclass
class ActionGroup:
    """Actions that stand between two separators or, with a title, in a submenu."""

    submenu_title: str = ""
    actions: list[ActionSpec] = field(default_factory=list)


@dataclass
class MenuSpec:
    """A menu and its groups of actions. Those that are used daily come first."""

    id: MenuId
    title: str  # "&" marks the letter that opens the menu with Alt
    groups: list[ActionGroup] = field(default_factory=lambda: [ActionGroup()])

    @property
    def label(self) -> str:
        """The title without its "&"."""
        return self.title.replace("&", "")

    @property
    def actions(self) -> list[ActionSpec]:
        return [action for group in self.groups for action in group.actions]

    def action(
        self,
        action_id: str,
        text: str,
        *,
        keys: Sequence[str] = (),
        mac_keys: Sequence[str] = (),
        enabled_when: ActionCondition | None = None,
        icon: str | None = None,
        button_text: str = "",
        auto_repeat: bool = False,
        detail: ActionDetail | None = None,
    ) -> Callable[[ActionHandler], ActionHandler]:
        """Return a decorator that appends an action with the decorated function as its handler.

        `ActionSpec` describes the arguments. By default the icon has the name of the action's id.
        """

        def register(handler: ActionHandler) -> ActionHandler:
            spec = ActionSpec(
                id=action_id,
                text=text,
                menu=self.id,
                keys=tuple(keys),
                mac_keys=tuple(mac_keys),
                enabled_when=enabled_when,
                handler=handler,
                icon=icon or action_id,
                button_text=button_text,
                auto_repeat=auto_repeat,
                detail=detail,
            )
            self.groups[-1].actions.append(spec)
            return handler

        return register

    def toggle(self, action_id: str, text: str, *, checked: bool, keys: Sequence[str] = ()) -> None:
        """Append a checkable action, whose state is remembered in the user's settings."""
        spec = ActionSpec(
            id=action_id, text=text, menu=self.id, keys=tuple(keys), icon=action_id, checked=checked
        )
        self.groups[-1].actions.append(spec)

    def separator(self) -> None:
        """Start a new group of actions."""
        self.groups.append(ActionGroup())

    def submenu(self, title: str) -> None:
        """Start a group of actions that has a submenu, and no separator before it."""
        self.groups.append(ActionGroup(title))
