"""Typing captions, notes and times: the keys that it takes, and the commands that it never runs."""

from dataclasses import replace

import pytest
from helpers import span
from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtGui import QInputMethodEvent, QInputMethodQueryEvent, QKeyEvent

from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.schema import Schema
from dvcapp.core.speech import Transcript, Utterance
from dvcapp.workflows.spelling import WORD_PATTERN, Speller, dictionary_language


def shown(window):
    return [(event.text, event.status) for event in window.document.events]


def test_a_rewrite_takes_two_keys_and_a_new_line_runs_no_command(window, press):
    press("Return", text="Red fills the frame.")
    press("Return")
    assert window.document.selected.text == "All is green."
    assert window.player.time_us == 4_000_000

    field = window.workbench.editor.caption
    press("Return", "Shift+Return", text="camera is static")
    press("PgDown", "Up", "Down")
    assert field.hasFocus()
    assert field.toPlainText() == "All is green.\ncamera is static"
    assert window.workbench.editor.length_label.text() == "6 words"
    press("Return", "Return", "Return")  # opening and leaving a caption decides nothing
    assert shown(window) == [
        ("Red fills the frame.", "edited"),
        ("All is green. camera is static", "edited"),
        ("All is blue.", "draft"),
    ]


def test_escape_cancels_a_caption_a_time_a_new_flag_and_a_new_event(window, press):
    before, editor = window.document.events, window.workbench.editor
    press("Return", text="Wrong")
    press("Esc")
    assert editor.caption.toPlainText() == "All is red."
    press("Return", "Tab", text="2")
    assert editor.start.hasFocus()
    press("Esc", "F", text="why")
    press("Esc", "N", text="Nothing")
    press("Esc")
    assert window.document.events == before
    assert window.document.next_undo is None
    assert window.workbench.events.hasFocus()


def test_times_are_shown_in_one_format_and_read_in_several(window, press):
    editor = window.workbench.editor
    press("Shift+B")
    for typed, end_s in (
        ("0:03.5", 3.5),
        ("2,25", 2.25),
        ("\uff10\uff1a\uff10\uff13", 3),  # "0:03" from a Japanese input method
        ("0:00:01.5", 1.5),
        (":", 1.5),
    ):
        editor.end.setFocus()
        editor.end.selectAll()
        editor.end.lineEdit().insert(typed)
        press("Return")
        assert window.document.selected.span == span(0, end_s)
    assert (editor.start.text(), editor.end.text()) == ("0:00.000", "0:01.500")
    assert "0:01.500" in editor.duration_label.text()


def test_the_caption_box_holds_still_and_grows_downwards(window, press, qapp):
    field, events = window.workbench.editor.caption, window.workbench.events

    def top_of(widget):
        for _ in range(3):  # each level of layouts needs a turn
            qapp.processEvents()
        return widget.mapTo(window, QPoint()).y()

    top, list_top, height = top_of(field), top_of(events), field.height()
    press("F", "Return", "Return", text="Pink.")
    assert (top_of(field), top_of(events)) == (top, list_top)
    field.insertPlainText(" A long addition." * 20)
    assert top_of(field) == top
    assert field.height() > height
    assert field.verticalScrollBar().maximum() == 0
    press("Return", "Y")
    assert top_of(field) == top


def test_input_methods_and_altgr_belong_to_whichever_field_has_the_focus(window, press, qapp):
    workbench = window.workbench
    for key, field in (
        ("Return", workbench.editor.caption),
        ("F", workbench.editor.note),
        ("Ctrl+F", workbench.videos.search),
    ):
        press(key)
        qapp.sendEvent(field, QInputMethodEvent("ねこ", []))
        press("Return", "Esc")
        assert field.hasFocus()
        chosen = QInputMethodEvent()
        chosen.setCommitString("猫")
        qapp.sendEvent(field, chosen)
        alt_gr = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier
        override = QKeyEvent(QEvent.Type.ShortcutOverride, Qt.Key.Key_BracketRight, alt_gr, "]")
        override.ignore()
        qapp.sendEvent(field, override)
        assert override.isAccepted()
        press("Return")
    event = window.document.selected  # the search has found it by its caption
    assert (event.text, window.document.events[1].flag) == ("猫", "猫")

    query = QInputMethodQueryEvent(Qt.InputMethodQuery.ImEnabled)
    qapp.sendEvent(workbench.events, query)
    assert not query.value(Qt.InputMethodQuery.ImEnabled)


def test_quoting_says_when_the_transcript_has_not_come_that_far(window, press):
    transcription, status = window.services.transcription, window.status.announcement
    transcription.transcript = Transcript()
    press("'")
    assert "still being transcribed" in status.text()
    transcription.transcript = Transcript(transcribed_us=12_000_000)
    press("'")
    assert status.text().startswith("No speech")
    transcription.transcript = Transcript((Utterance(span(1, 2), "Hello."),), 12_000_000)
    press("Return", "F2", "Return")
    assert window.document.events[0].text == 'All is red. "Hello."'


def test_spelling_follows_the_language_in_the_editor_and_in_checks(window, press, qtbot):
    document, quality = window.document, window.services.quality
    spelling = window.workbench.editor.caption.spelling

    def listed():
        qtbot.waitUntil(lambda: quality.is_ready, timeout=60_000)
        return [item.detail for item in quality.items if item.kind == "spelling"]

    press("Return", text="Un perro corre rapidoo.")
    press("Return", "Ctrl+Shift+C")
    document.update_settings({"schema": Schema(language="es-MX")})
    assert listed() == ['the dictionary lacks "rapidoo"']
    qtbot.waitUntil(lambda: spelling.is_misspelled("rapidoo"), timeout=60_000)
    assert not spelling.is_misspelled("perro")
    spelling.add_to_dictionary("rapidoo")
    assert listed() == []
    document.update_settings({"schema": Schema(language="fi")})
    assert not spelling.is_misspelled("koira")


@pytest.mark.parametrize(
    ("tag", "name", "dictionary"),
    [
        ("", "", "en"),
        ("pt-BR", "German", "pt"),
        ("", "Brazilian Portuguese", "pt"),
        ("", "Deutsch", "de"),
        ("zh", "", None),
        ("", "Japanese", None),
    ],
)
def test_the_dictionary_is_that_of_the_projects_language(tag, name, dictionary):
    settings = ProjectSettings(language=name, schema=Schema(language=tag))
    assert dictionary_language(settings) == dictionary


def test_other_scripts_and_glossary_words_are_not_misspelled():
    speller = Speller().with_glossary(replace(ProjectSettings(), glossary=("Fosbury flop",)))
    words = WORD_PATTERN.findall("Fosbury jumps, 男人用rabit拍照, Мужчина")
    assert [word for word in words if speller.is_misspelled(word, "en")] == ["rabit"]
