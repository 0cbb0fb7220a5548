"""Correcting drafts in the real window, by key and by mouse."""

import pytest
from helpers import add_run, draft, span
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from spellchecker import SpellChecker

from dvcapp.ui.actions.menus import ACTIONS
from dvcapp.workflows import spelling


@pytest.fixture
def saved(project):
    """Read the file through another connection."""
    return lambda: project.load_events(project.require_video("clip").id, "me")


def test_accept_reject_undo_and_redo(window, press, saved):
    press("A", "Del")
    assert [event.status for event in saved()] == ["accepted", "rejected", "draft"]
    assert window.document.selected.text == "All is blue."
    assert window.player.time_us == 8_000_000
    press("Ctrl+Z", "Ctrl+Z", "Ctrl+Y")
    assert [event.status for event in saved()] == ["accepted", "draft", "draft"]
    assert window.workbench.events.texts[0] == "Accepted, 0:00.000–0:04.000: All is red."


def test_letters_fire_no_commands_while_typing(window, press, saved):
    press("Return", "End", "Backspace", text=" and no hint of <b>it.")
    press("Return")
    assert [(e.text, e.status) for e in saved()][:2] == [
        ("All is red and no hint of <b>it.", "edited"),
        ("All is green.", "draft"),
    ]
    assert not window.player.playing
    press("Up")
    assert window.workbench.alpha.heatmap.stale
    press("Ctrl+Z")
    assert window.workbench.editor.caption.toPlainText() == "All is red."


@pytest.mark.parametrize("leave", ["select", "close"])
def test_typing_is_saved_to_its_own_event_on_leaving(window, press, saved, leave):
    press("Return", text=" Yes.")
    window.close() if leave == "close" else window.services.navigation.step_event(1)
    assert [event.text for event in saved()][:2] == ["All is red. Yes.", "All is green."]


def test_a_new_run_does_not_disturb_typing(window, press, project, saved):
    press("Return", text=" Half ")
    add_run(project, project.require_video("clip"), [draft(0, 12, "Colours change.")])
    window.services.jobs.drafted.emit(project.require_video("clip").id)
    press(text="typed.")
    press("Return")
    assert [(event.text, event.status) for event in saved()] == [
        ("All is red. Half typed.", "edited"),
        ("Colours change.", "draft"),
    ]


def test_retime_and_add_by_key(window, press, saved):
    press("Shift+B", "Right", "Right", "I", "Shift+Right", "O")
    assert saved()[0].span == span(0.08, 1.12)
    press("Shift+Right", "I")  # past the end, so refused
    assert saved()[0].span == span(0.08, 1.12)
    press("N", text="Still red.")
    press("Return")
    added = saved()[1]
    assert (added.span, added.text, added.status) == (span(2.08, 4), "Still red.", "written")
    assert window.workbench.alpha.heatmap is None


def test_retime_by_typing(window, press, saved):
    window.workbench.editor.end.setFocus()
    window.workbench.editor.end.selectAll()
    press(text="3")
    press("Down", "Return", "A")
    assert (saved()[0].span, saved()[0].status) == (span(0, 2.9), "edited")
    assert window.document.selected.text == "All is green."


def test_a_held_key_accepts_only_one_event(window, press, qapp, saved):
    press("A")
    held = QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_A, Qt.KeyboardModifier.NoModifier, "a", True)
    for _ in range(3):
        qapp.sendEvent(qapp.focusWidget(), held)
    assert [event.status for event in saved()] == ["accepted", "draft", "draft"]
    assert not any(window.action_collection[n].autoRepeat() for n in ("accept", "reject", "finish"))


def test_a_note_is_saved_on_leaving_and_does_not_accept_the_draft(window, press, saved):
    press("F", text="or <i>pink?")
    press("Ctrl+W")
    assert (saved()[0].flag, saved()[0].status) == ("or <i>pink?", "draft")


def test_the_difference_from_the_draft_shows_while_typing_and_markup_stays_text(window, press):
    press("Return", "End", *["Backspace"] * 4, text="<b>pink.")
    remark = window.workbench.editor.draft_label.text()
    assert ">red</s>" in remark
    assert ">&lt;b&gt;pink</u>" in remark


def test_misspellings_can_be_corrected_or_learnt(window, press, qtbot):
    field = window.workbench.editor.caption
    qtbot.waitUntil(lambda: field.spelling.is_misspelled("rabit"))
    assert not any(map(field.spelling.is_misspelled, ("rabbit's", "colour", "TV", "3rd", "don’t")))
    press("Return", "Ctrl+A", text="A vlogg of a rabit")
    next(
        a for a in field.context_menu_at(field.textCursor()).actions() if a.text() == "rabbit"
    ).trigger()
    assert field.toPlainText() == "A vlogg of a rabbit"
    press("Home", *["Right"] * 4)
    next(
        a for a in field.context_menu_at(field.textCursor()).actions() if "Add" in a.text()
    ).trigger()
    assert not field.spelling.is_misspelled("vlogg")
    assert window.settings.get_strings("dictionary") == ["vlogg"]


def test_the_history_follows_an_event_through_a_split_and_shows_what_was_undone(window, press):
    press("Y", "Y", "Return", text=" Yes.")
    press("Return", "Up", "Shift+Right", "S", "F", "Return", "Ctrl+Z")
    rows = window.workbench.history.texts
    assert [row.split(",")[0] for row in rows] == [
        "Flag (undone)",
        "Split",
        "Edit caption",
        "Drafted by the model",
    ]
    assert rows[-1].endswith("\nAll is red.")


def test_splitting_outside_and_merging_the_last_are_refused(window, press, saved):
    press("S")
    assert window.status.announcement.text().startswith("Not split")
    press("Down", "Down", "M")
    assert window.status.announcement.text().startswith("Not merged")
    assert [event.status for event in saved()] == ["draft"] * 3


def test_the_heatmap_shows_the_selected_drafts_alpha_in_both_places(window, press):
    press("Shift+Y", "Down")
    panel, screen = window.workbench.alpha, window.workbench.video_view
    assert [(word.text, word.alphas[1]) for word in panel.heatmap.words] == [
        ("All", 0.5),
        ("is", 0.51),
        ("green.", 0.52),
    ]

    def painted(widget, colour):
        image = widget.grab().toImage()
        points = ((x, y) for x in range(0, image.width(), 4) for y in range(0, image.height(), 4))
        return any(image.pixel(x, y) == colour.rgb() for x, y in points)

    highest = panel.heatmap.colour(0.52)
    assert (painted(panel, highest), painted(screen, highest)) == (True, False)
    press("H")
    assert (painted(panel, highest), painted(screen, highest)) == (True, True)
    assert (panel.heatmap.scale.low, panel.heatmap.scale.high) == (0.2, 0.52)
    press("Shift+H")
    assert (panel.heatmap.scale.low, panel.heatmap.scale.high) == (-1, 1)


def test_the_dictionary_is_whole_when_read_in_pieces():
    assert spelling.word_frequencies("en") == dict(SpellChecker().word_frequency.dictionary)


def test_doubtful_words_are_shaded_until_the_draft_is_decided(window_on, clip, press):
    window = window_on(clip, (0, 4, "An owl is on the branch.", 0.05), (4, 8, "All is green.", 0.9))

    def shaded():
        marks = window.workbench.editor.caption.extraSelections()
        return [mark.cursor.selectedText() for mark in marks]

    assert shaded() == ["owl", "branch."]
    press("A")
    assert shaded() == []
    press("Up")
    assert shaded() == []


def test_the_highlighted_row_is_always_the_selected_event(window, qtbot):
    rows, document = window.workbench.events, window.document

    def shown():
        return [index.row() for index in rows.selectedIndexes()], document.selected.text

    for name in ACTIONS:
        window.action_collection[name].setShortcuts([])
    for key, modifier, expected in (
        (Qt.Key.Key_Down, Qt.KeyboardModifier.NoModifier, ([1], "All is green.")),
        (Qt.Key.Key_End, Qt.KeyboardModifier.ShiftModifier, ([2], "All is blue.")),
        (Qt.Key.Key_Up, Qt.KeyboardModifier.ControlModifier, ([1], "All is green.")),
        (Qt.Key.Key_Space, Qt.KeyboardModifier.ControlModifier, ([1], "All is green.")),
    ):
        qtbot.keyClick(rows, key, modifier)
        assert shown() == expected
    middle = rows.visualRect(rows.currentIndex()).center()
    qtbot.mouseClick(
        rows.viewport(), Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier, middle
    )
    assert shown() == ([1], "All is green.")


def test_correcting_a_finished_video_does_not_ask_to_finish_it(window, press):
    press("Shift+A", "Ctrl+Return")
    messages = []
    window.document.announced.connect(messages.append)
    press("Return", text="All is dark.")
    press("Return")
    assert messages == ["Saved: edit caption"]
