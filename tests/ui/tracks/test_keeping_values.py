"""Field values outlast bulk edits, crashes and settling in the window."""

from dataclasses import replace

import pytest
from helpers import add_run, draft, record

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.fields import Choice, Field, FieldType
from dvcapp.core.annotation.schema import Schema, Track
from dvcapp.ui.dataset.import_dialog import ImportDialog
from dvcapp.workflows import editing

pytestmark = pytest.mark.usefixtures("scripted_runner")

FIELDS = (
    Field("who", FieldType.CHOICE, (Choice("man", "1"), Choice("dog", "2")), required=True),
    Field("faults", FieldType.CHOICES, (Choice("blur", "4"), Choice("dark", "5"))),
    Field("answer", key="9"),
)


@pytest.fixture
def window(window_on, project, clip):
    editing.save_schema(project, Schema((Track("", fields=FIELDS), Track("arm", fields=FIELDS))))
    return window_on(clip, (0, 4, "A man waves."), (4, 8, "It rains."))


def values(window):
    return [dict(event.fields) for event in window.document.events]


def test_toggling_a_choice_of_several_events_keeps_their_other_choices(window, press):
    press("Down", "5", "Up", "Ctrl+A", "4")
    assert values(window) == [{"faults": ("blur",)}, {"faults": ("blur", "dark")}]
    press("4")
    assert values(window) == [{}, {"faults": ("dark",)}]


def test_replacing_changes_text_fields_and_no_choice(window, press, in_dialog):
    document = window.document
    before = {"who": "man", "answer": "One man.\nNo dog."}
    document.edit_events("Set", [edits.set_fields(each, before) for each in document.events])

    def replace_man(dialog):
        dialog.find_field.setText("man")
        dialog.replacement_field.setText("person")
        assert dialog.replace_button.text() == "Replace in 3 texts"
        dialog.replace_button.click()

    in_dialog("Ctrl+H", replace_man)
    assert values(window) == [{"who": "man", "answer": "One person.\nNo dog."}] * 2
    assert [(each.text, each.status) for each in document.events] == [
        ("A person waves.", "draft"),
        ("It rains.", "draft"),
    ]
    press("Ctrl+Z")
    assert values(window) == [before] * 2


@pytest.mark.parametrize("change", [None, "value", "schema"])
def test_a_half_typed_field_outlasts_a_crash(change, window, new_window, press, project, qtbot):
    press("Down", "1", "9", text="Half ty")
    key = window.services.recovery._key("typing")
    qtbot.waitUntil(lambda: window.settings.get(key, {}).get("fields") == {"answer": "Half ty"})
    at_the_crash = window.settings.get(key, {})
    press(text="ped.") if change == "value" else window.document.discard()
    window.close()
    if change == "schema":
        editing.save_schema(project, Schema((Track("", fields=FIELDS[:2]),)))
    window.settings.set(key, at_the_crash)

    again = new_window(project.path)
    if change:
        assert "you were typing “Half ty”" in again.messages.messages[0]
        assert not again.document.is_typing
    else:
        press(text="ped.")
        press("Return")
    if change != "schema":
        assert values(again)[1] == {"who": "man", "answer": "Half typed."}


def test_settling_and_checks_keep_to_tracks_and_fields(window, project, press, qtbot):
    document, quality = window.document, window.services.quality
    video = document.video
    add_run(project, video, [replace(draft(0, 4, "It grips."), track="arm")])
    [event] = project.load_events(video.id, "a")
    for name, answer in (("a", "Left"), ("b", "Right")):
        kept = edits.accept(replace(event, fields={"answer": answer}))
        record(project, name, video.id, "Accept", [kept])
    document.refresh()
    press("Ctrl+J")
    qtbot.waitUntil(lambda: quality.is_ready and len(quality.items) == 1, timeout=30_000)
    press("K")
    [settled] = project.load_events(video.id, "consensus")
    assert (settled.track, settled.fields) == ("arm", {"answer": "Right"})

    press("Ctrl+Shift+C")
    qtbot.waitUntil(lambda: quality.kind == "checks" and quality.is_ready, timeout=30_000)
    quality.go_to([item.kind for item in quality.items].index("required"))
    assert (document.track.name, document.selected.id) == ("arm", settled.id)


def test_the_preview_of_an_import_has_most_of_the_dialogs_height(window, project, tmp_path, qtbot):
    table = tmp_path / "labels.csv"
    table.write_text("video,start,end,caption,camera\nv,0,1,It rains.,pan\n")
    dialog = ImportDialog(window, project.path, [table])
    dialog.show()
    dialog._start_preview()
    qtbot.waitUntil(lambda: dialog.is_ready, timeout=30_000)
    qtbot.waitUntil(dialog.column_chooser.isVisible)
    assert dialog.height() <= 720
    assert dialog.report.height() > 0.8 * dialog.height()
    dialog.close()
