"""Choosing a plug-in's captioner in the window, and being told what it cannot do."""

import sys

import pytest
from captioner_plugins import forget_plugins
from PySide6.QtCore import Qt

from dvcapp.core.jobs import RuntimeConfig
from dvcapp.plugins import CAPTIONERS
from dvcapp.workflows.models import ModelSelection


@pytest.fixture
def open_drafts(analyze_with, new_window, project, qtbot):
    """Draft the clip with a plug-in, and return a function that opens the project afresh."""
    analyze_with("plain:A")

    def open_window():
        forget_plugins()
        window = new_window(project.path)
        qtbot.waitUntil(lambda: window.player.shown_index == 0)
        return window

    return open_window


def test_a_plugins_drafts_open_without_it_and_have_no_alpha(open_drafts):
    window = open_drafts()
    page = window.workbench.inspector_page
    assert window.document.selected.text == "A at 0."
    assert page.header.text() == "This event was drafted by plain:A, which has no α."
    assert page.alpha.empty_text == "Press W to see the α of fast for this event."
    assert "test_backends" not in sys.modules
    assert "installed" not in vars(CAPTIONERS)


def test_a_plugin_is_chosen_in_the_dialog_and_remembered(open_drafts, in_dialog, press):
    window = open_drafts()

    def choose(dialog):
        def select(text):
            [row] = dialog.table.findItems(text, Qt.MatchFlag.MatchExactly)
            dialog.table.setCurrentItem(row)

        select("absent (failed to load)")
        assert "No module named 'an_absent_module'" in dialog.message.text()
        select("plain:…")
        assert "After the colon, type a word. It has no α." in dialog.message.text()
        press(text="A")
        press("Return")

    in_dialog("Ctrl+M", choose)
    assert window.workbench.inspector_page.alpha.empty_text == "The model plain:A has no α."
    for action_id, cause in {
        "suggest": "cannot suggest other captions",
        "trace": "has no α",
        "force": "has no α",
        "experiment": "has no α",
        "learn": "cannot be fine-tuned",
    }.items():
        window.messages.messages.clear()
        window.action_collection[action_id].trigger()
        [message] = window.messages.messages
        assert f"plain:A: this model {cause}" in message
    assert window.services.jobs.current is None
    window.close()

    window = open_drafts()
    window.restore_model()
    assert window.services.draft_scheduler.model.name == "plain:A"


def test_a_comparison_shows_the_captions_of_models_without_alpha(open_drafts, analyze_with):
    analyze_with("plain:B")
    window = open_drafts()
    models = [ModelSelection.from_names([name], RuntimeConfig()) for name in ("plain:A", "plain:B")]
    window.services.comparison.set_models(models, None)
    lines = window.workbench.inspector_page.header.text().splitlines()
    assert lines[-2:] == ["plain:A (no α): A at 0.", "plain:B (no α): B at 0."]
