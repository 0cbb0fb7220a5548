"""The declared actions, and the menus, shortcuts and documentation that are built from them."""

from collections import Counter
from pathlib import Path

from PySide6.QtWidgets import QMenu

from dvcapp.core.errors import UserError
from dvcapp.ui.actions import edit
from dvcapp.ui.actions.context import has_event
from dvcapp.ui.actions.menus import ACTIONS, MENUS
from dvcapp.ui.actions.reference import shortcuts_page
from dvcapp.ui.actions.spec import ActionGroup, MenuId

SHORTCUTS_PAGE = Path(__file__).parents[2] / "docs" / "keys.md"


def test_every_action_has_its_own_id_and_either_a_handler_or_a_state():
    declared = [action for menu in MENUS for action in menu.actions]
    assert len(declared) == len(ACTIONS)
    for action in declared:
        is_toggle = action.checked is not None
        assert (action.handler is None) == is_toggle, action.id


def test_no_shortcut_is_shared_or_unreadable(window):
    keys = Counter(key for action_id in ACTIONS for key in window.action_collection.keys(action_id))
    assert max(keys.values()) == 1
    assert "" not in keys


def test_the_page_of_shortcuts_is_current():
    remedy = "Run: python -m dvcapp.ui.actions.reference > docs/keys.md"
    assert SHORTCUTS_PAGE.read_text(encoding="utf-8") == shortcuts_page(), remedy


def test_one_declaration_adds_an_action(monkeypatch, window_on, clip, press):
    monkeypatch.setattr(edit.MENU, "groups", [*edit.MENU.groups, ActionGroup()])

    @edit.MENU.action("complain", "Complain", keys=["Ctrl+Alt+P"], enabled_when=has_event)
    def complain(context):
        raise UserError(context.document.selected.text, "it is dull", "Rewrite it.")

    window = window_on(clip, (0, 4, "All is red"))
    action = window.action_collection["complain"]
    menus = [owner.title() for owner in action.associatedObjects() if isinstance(owner, QMenu)]
    assert menus == ["&Edit"]
    assert "| Complain | `Ctrl+Alt+P` |" in shortcuts_page()
    press("Ctrl+Alt+P")
    assert "All is red: it is dull" in window.messages.messages[-1]
    press("Ctrl+W")
    assert not action.isEnabled()


def test_undo_and_redo_name_their_edit(window, press):
    undo = window.action_collection["undo"]
    redo = window.action_collection["redo"]
    press("A")
    assert (undo.text(), undo.isEnabled()) == ("Undo: Accept", True)
    assert (redo.text(), redo.isEnabled()) == ("Redo", False)
    press("Ctrl+Z")
    assert (undo.text(), undo.isEnabled()) == ("Undo", False)
    assert (redo.text(), redo.isEnabled()) == ("Redo: Accept", True)


def test_menus_can_be_given_other_titles(monkeypatch, new_window):
    for menu in MENUS:
        monkeypatch.setattr(menu, "title", f"{menu.title} menu")
    window = new_window()
    entries = {
        menu.title(): [action.text() for action in menu.actions()]
        for menu in window.action_collection.menus.values()
    }
    assert "Open recent" in entries["&File menu"]
    assert "Panels" in entries["&View menu"]


def test_no_menu_is_longer_than_a_small_screen_allows(window):
    menus = window.action_collection.menus
    for menu in menus.values():
        assert sum(not action.isSeparator() for action in menu.actions()) <= 20, menu.title()
    [versions] = menus[MenuId.DATASET].findChildren(QMenu)
    assert window.action_collection["take_first"] in versions.actions()
