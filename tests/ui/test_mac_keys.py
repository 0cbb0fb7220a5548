"""The shortcuts on macOS, by simulation. Qt writes the Command key as "Ctrl"."""

from types import SimpleNamespace

import pytest

RESERVED = {"Ctrl+H", "Ctrl+Alt+H", "Ctrl+M", "Ctrl+Alt+M", "Ctrl+Space", "Meta+Space", "Ctrl+Tab"}


@pytest.fixture(autouse=True)
def macos(monkeypatch):
    system = SimpleNamespace(platform="darwin")
    monkeypatch.setattr("dvcapp.ui.actions.spec.sys", system, raising=False)


def test_no_shortcut_belongs_to_the_system_or_to_two_actions(window):
    commands = window.action_collection
    commands.rebind("replace", ["F12"])
    commands.reset_keys()
    keys = [key for action_id in commands.specs for key in commands.keys(action_id)]
    assert RESERVED.isdisjoint(keys)
    assert len(set(keys)) == len(keys)
    assert all(commands.keys(action_id) for action_id in ("replace", "choose_model", "play"))


def test_backspace_rejects_except_while_typing(window, press):
    document = window.document
    press("Return", "End", "Backspace")
    assert document.typed.caption == "All is red"
    press("Escape", "Down")
    rejected_id = document.selected.id
    press("Backspace")
    assert [event.id for event in document.events if event.status == "rejected"] == [rejected_id]
