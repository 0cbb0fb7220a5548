"""An annotator's work with tracks and fields, by keyboard."""

import json
from dataclasses import replace

import pytest
from helpers import add_run, draft, span
from PySide6.QtCore import QPointF

from dvcapp.core.annotation.fields import Choice, Field, FieldType
from dvcapp.core.annotation.records import Draft, Trace
from dvcapp.core.annotation.schema import Schema, Track
from dvcapp.core.annotation.templates import TEMPLATES
from dvcapp.core.jobs import FieldsJob, Finished
from dvcapp.ui.dialogs import questions
from dvcapp.ui.tracks.guidelines import GuidelinesView
from dvcapp.ui.widgets.dock import DockId
from dvcapp.workflows import editing

pytestmark = pytest.mark.usefixtures("scripted_runner")

ROBOT = TEMPLATES["robot-subtasks"]
SUBTASKS = (0, 4, "Reach for it."), (4, 8, "Grip it."), (9, 12, "Put it down.")


@pytest.fixture
def window_with(window_on, project, clip):
    def make(schema):
        editing.save_schema(project, schema)
        return window_on(clip, *SUBTASKS)

    return make


def labels(window):
    return [(each.track, each.status, dict(each.fields)) for each in window.document.track_events]


def test_the_robot_template_from_its_dialog_to_an_export(
    window_on, new_window, clip, project, press, in_dialog, qtbot, monkeypatch, tmp_path
):
    window = window_on(clip, *SUBTASKS)
    editor, guidelines = window.workbench.editor, window.workbench.docks[DockId.GUIDELINES]
    assert not any(each.isVisible() for each in (editor.track_tabs, editor.fields, guidelines))

    def choose_template(dialog):
        dialog.templates.setFocus()
        press("Down", "Down", "Down")
        assert dialog.templates.currentText() == "Robot subtasks"
        dialog.tree.setFocus()
        press("Return")

    in_dialog("Ctrl+,", choose_template)
    assert all(each.isVisible() for each in (editor.track_tabs, editor.fields, guidelines))

    press("1", "8")  # one key each, and neither approves the caption
    assert labels(window)[0] == ("", "draft", {"action": "reach", "success": True})
    press("A", "Return", text="Grasp cup 2")
    press("Return")  # the digit was typed, so the required action is missing, and the event stays
    assert (window.document.selected.text, window.document.selected.fields) == ("Grasp cup 2", {})
    press("3", "2", "A", "4", "Ctrl+Z")
    assert labels(window)[2] == ("", "draft", {})
    press("4", "A", "Ctrl+Return")  # finishing leads to the summary that is missing
    assert (window.document.track.name, window.document.selected) == ("episode", None)
    press("Return", text="Move the cup.")
    press("Return", "1", "Alt+Up")
    assert window.document.track.label == "subtasks"
    window.close()

    window = new_window(project.path)
    qtbot.waitUntil(lambda: window.player.media is not None)
    output = tmp_path / "robot.jsonl"
    monkeypatch.setattr(questions, "ask_export", lambda *_: (output, "jsonl"))
    press("Ctrl+E")
    qtbot.waitUntil(output.exists, timeout=60_000)
    rows = [json.loads(line) for line in output.read_text().splitlines()]
    assert sorted(
        (r.get("track", ""), r["start"], r["end"], r["caption"], r["fields"]) for r in rows
    ) == [
        ("", 0, 4, "Reach for it.", {"action": "reach", "success": True}),
        ("", 4, 8, "Grasp cup 2", {"action": "grasp"}),
        ("", 9, 12, "Put it down.", {"action": "place"}),
        ("episode", 0, 12, "Move the cup.", {"outcome": "success"}),
    ]
    queue = window.services.video_queue
    for search, is_listed in (("Action=grasp", True), ("action=open", False), ("outcome=", False)):
        queue.set_filter("all", search)
        assert bool(queue.ids) is is_listed
    queue.set_filter("all", "track=subtasks, action=place")
    assert queue.best_match(window.document.events).text == "Put it down."


def test_edits_keep_to_the_rules_of_their_track(window_with, press):
    window = window_with(ROBOT)
    document, review = window.document, window.services.review

    def spans():
        return [each.span for each in document.track_events if each.status != "rejected"]

    press("N")  # the playhead is in an event
    assert document.next_undo is None
    press("Down", "2")
    review.retime(span(4, 11))
    assert spans() == [span(0, 4), span(4, 9), span(9, 12)]
    window.services.navigation.seek(6_000_000)
    press("S")
    assert [each.fields.get("action") for each in document.track_events][1:3] == ["grasp"] * 2
    press("Del")
    review.add(span(5, 11))
    press("Return")
    assert spans() == [span(0, 4), span(4, 6), span(6, 9), span(9, 12)]
    document.select(next(each.id for each in document.events if each.status == "rejected"))
    press("A")  # restoring it would overlap the new event
    assert document.selected.status == "rejected"

    lane = window.workbench.timeline.events
    assert lane._track_at(QPointF(5, lane.row_height + 2)) == "episode"
    press("Alt+Down", "3")
    assert labels(window) == [("episode", "written", {"outcome": "failure"})]
    press("S", "I", "N")
    assert spans() == [span(0, 12)]
    press("Ctrl+Z")
    assert (document.track.name, document.track_events) == ("episode", [])


def test_texts_and_numbers_are_typed_without_running_commands(window_with, press):
    fields = (
        Field("question", required=True),
        Field("answer", required=True),
        Field("count", FieldType.NUMBER, key="9"),
    )
    window = window_with(Schema((Track(""), Track("asks", captioned=False, fields=fields))))
    press("\\", "N", text="Is a man in 9?")
    press("Return", text="No")
    press("Return", "9", text="many")
    press("Return", "Alt+Up")  # what is no number is neither saved nor lost
    assert window.workbench.editor.fields.inputs["count"].text() == "many"
    press("Ctrl+A", text="2,5")
    press("Return", "Return", text="Wrong")
    press("Esc")
    values = {"question": "Is a man in 9?", "answer": "No", "count": 2.5}
    assert labels(window) == [("asks", "written", values)]
    assert [each.status for each in window.document.events].count("draft") == 3


def test_drafted_values_are_marked_until_a_person_decides(window_with, project, press, qtbot):
    window = window_with(ROBOT)
    document, fields = window.document, window.workbench.editor.fields
    first = replace(draft(0, 4, "Reach."), fields={"action": "reach", "success": True})
    add_run(project, document.video, [first, draft(4, 8, "Grip.")])
    document.refresh()
    assert fields.inputs["action"].buttons["reach"].property("drafted")
    press("3")
    assert not fields.inputs["action"].buttons["move"].property("drafted")
    assert fields.inputs["success"].buttons["yes"].property("drafted")
    press("A", "A", "Shift+R")

    runner = window.services.jobs.runner
    [request] = runner.jobs[-1].requests
    assert isinstance(runner.jobs[-1], FieldsJob)
    assert (request.span, len(request.fields)) == (span(4, 8), 2)
    runner.replies += [Draft(span(4, 8), "", None, Trace(), fields={"action": "grasp"}), Finished()]
    qtbot.waitUntil(lambda: window.services.jobs.current is None)
    grasp = fields.inputs["action"].buttons["grasp"]
    assert (grasp.isChecked(), grasp.property("drafted")) == (True, True)
    assert document.selected.fields == {}
    press("A")
    assert (document.selected.fields, grasp.property("drafted")) == ({"action": "grasp"}, False)


@pytest.fixture
def suggested(window_with, press, qtbot):
    """A window on three accepted events, of which the first two have drafted values."""
    action = Field("action", FieldType.CHOICE, choices=(Choice("reach"), Choice("grasp")))
    thing = Field("thing", FieldType.TEXT, prompt="What is held?")
    window = window_with(Schema(tracks=(Track("", forbid_overlap=True, fields=(action, thing)),)))
    press("Shift+A", "Shift+R")
    values = {"action": "grasp", "thing": "cup"}
    drafts = [Draft(span(*times), "", None, Trace(), fields=values) for times in ((0, 4), (4, 8))]
    window.services.jobs.runner.replies += [*drafts, Finished()]
    qtbot.waitUntil(lambda: window.document.suggested_fields == values)
    return window


def test_declined_values_stay_declined_until_that_is_undone(suggested, press):
    document = suggested.document
    press("Shift+X")
    document.refresh()
    assert (document.suggested_fields, document.selected.fields) == ({}, {})
    press("Ctrl+Z")
    assert document.suggested_fields == {"action": "grasp", "thing": "cup"}
    press("Shift+X", "A", "A")
    assert [(status, fields) for _, status, fields in labels(suggested)] == [
        ("accepted", {}),
        ("accepted", {"action": "grasp", "thing": "cup"}),
        ("accepted", {}),
    ]


def test_clearing_a_drafted_value_declines_only_that_one(suggested, press):
    document, inputs = suggested.document, suggested.workbench.editor.fields.inputs
    inputs["thing"].setPlainText("")
    press("Ctrl+S")
    assert document.suggested_fields == {"action": "grasp"}
    grasp = inputs["action"].buttons["grasp"]
    grasp.click()
    assert document.selected.fields == {"action": "grasp"}
    grasp.click()
    assert (grasp.isChecked(), document.suggested_fields) == (False, {})


def test_finishing_warns_of_drafted_values_that_nobody_decided_on(suggested, press):
    document = suggested.document
    press("A", "Down", "Ctrl+Return")
    assert document.selected.text == "Grip it."
    assert not document.summaries[document.video.id].is_concluded
    press("Ctrl+Return")
    assert document.summaries[document.video.id].is_concluded


def test_the_dialog_renames_and_removes_without_loss(
    window_with, press, in_dialog, monkeypatch, tmp_path, project
):
    window = window_with(ROBOT)
    press("1", "A", "2", "A")
    asked = []
    monkeypatch.setattr(questions, "confirm", lambda _, __, text: asked.append(text) or True)

    def change(dialog):
        dialog.tree.setFocus()
        press("Down", "Down", "Alt+N", "Ctrl+A", text="approach")
        press("Return")
        dialog.tree.setFocus()
        press("Down")
        dialog.buttons["Remove"].click()
        dialog.buttons["Add a choice"].click()
        press(text="push")
        press("Return", "Alt+K", "Ctrl+A", text="1")
        dialog.accept()
        assert 'uses the key "1" more than once' in dialog.notice.text()
        press("Ctrl+A", text="s")
        assert "S (Split at the playhead)" in dialog.notice.text()
        dialog.save_file(tmp_path / "robot.toml")
        (tmp_path / "bad.toml").write_text("tracks = 3")
        dialog.load_file(tmp_path / "bad.toml")
        assert "bad.toml" in dialog.notice.text()
        dialog.accept()

    in_dialog("Ctrl+,", change)
    assert 'the choice "grasp", in 1 event' in asked[0]
    assert 'name = "push", key = "s"' in (tmp_path / "robot.toml").read_text()
    assert [alias.stored for alias in project.settings.schema.aliases] == ["reach"]
    press("S")
    assert [fields["action"] for _, _, fields in labels(window)] == ["approach", "grasp", "push"]
    press("Up")
    assert '"grasp" is not among the choices' in window.workbench.editor.fields.notice.text()


def test_guidelines_load_no_picture_and_no_html(qtbot, tmp_path):
    view = GuidelinesView()
    qtbot.addWidget(view)
    picture = (tmp_path / "cup.png").as_uri()
    view.show_markdown(f"# Rules\n\n**Look** ![a cup]({picture}) <img src='{picture}'> <b>x</b>")
    text = view.toPlainText()
    assert text.startswith("Rules\nLook [a cup] <img src=")
    assert text.endswith("<b>x</b>")
    assert "<img" not in view.toHtml()
