"""Drafting fields and other tracks through a chat model."""

import json
from dataclasses import replace

import pytest
from helpers import record
from mock_server import completion, describe, failure

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.events import drafted_fields
from dvcapp.core.annotation.field_prompts import parse_answer
from dvcapp.core.annotation.fields import Choice, Field, FieldType
from dvcapp.core.annotation.templates import TEMPLATES
from dvcapp.workflows import editing

ROBOT = TEMPLATES["robot-subtasks"]
ANSWERS = {
    "What does the robot do?": "**Grasp**\nIt does not just reach.",
    "Does the robot succeed?": "It is hard to say.",
    "what task does the robot carry out?": "It moves a cup.",
    "Does the robot complete its task?": "partial.",
}


@pytest.fixture(autouse=True)
def answering(server):
    def respond(request):
        answers = [answer for asked, answer in ANSWERS.items() if asked in request.instruction]
        return completion(answers[0]) if answers else describe(request)

    server.respond = respond


def annotations_of(project):
    return project.load_annotations()[0]


def test_new_drafts_get_fields_and_a_summary_and_stay_undecided(analyze, project, dvcapp):
    editing.save_schema(project, ROBOT)
    status, out, err = analyze()
    assert status == 0
    assert out.splitlines()[0] == "clip\t0.000\t2.000\tSecond 0. (action: grasp)"
    assert (
        out.splitlines()[-1] == "clip\t0.000\t12.000\t[episode] It moves a cup. (outcome: partial)"
    )
    assert 'no usable answer for 6 values of "success"' in err
    assert {event.status for event in annotations_of(project).events_of("me")} == {"draft"}
    assert "1 already done" in analyze()[2]

    def exported(*options):
        _, text, _ = dvcapp("export", "-p", project.path, "-f", "jsonl", "-o", "-", *options)
        return [json.loads(line)["caption"] for line in text.splitlines()]

    assert exported("--drafts", "--where", "outcome=partial") == ["It moves a cup."]
    assert len(exported("--drafts", "--where", "success=")) == 6


def test_a_later_schema_leaves_decided_events_as_they_are(analyze, project):
    editing.save_schema(project, TEMPLATES["dense-captions"])
    analyze()
    annotations = annotations_of(project)
    first = annotations.events_of("me")[0]
    editing.save_schema(project, ROBOT)
    summary = replace(edits.add(first.span, "episode"), text="My own summary.")
    record(project, "me", annotations.video.id, "Work", [edits.accept(first), summary])
    assert analyze()[0] == 0

    annotations = annotations_of(project)
    kept = [event for event in annotations.events_of("me") if event.is_label]
    assert [event.fields for event in kept] == [{}, {}]
    assert {event.text: drafted_fields(event, annotations.runs) for event in kept} == {
        "Second 0.": {"action": "grasp"},
        "My own summary.": {"outcome": "partial"},
    }
    drafts = annotations.undecided_drafts("me")
    assert [(each.track, each.fields) for each in drafts] == [("", {"action": "grasp"})] * 5


@pytest.mark.parametrize(
    ("field_type", "answer", "value"),
    [
        (FieldType.CHOICE, "How many.", "how many"),
        (FieldType.CHOICE, "Either how or who", None),
        (FieldType.CHOICE, "Somehow", None),
        (FieldType.CHOICES, "Who, and how", ("how", "who")),
        (FieldType.CHOICES, "None", None),
        (FieldType.YES_NO, "**No**, not at all", False),
        (FieldType.YES_NO, "Nobody knows", None),
        (FieldType.NUMBER, "There are 3.", 3),
        (FieldType.NUMBER, "3 or 4", None),
    ],
)
def test_an_answer_counts_only_if_it_fits_its_field(field_type, answer, value):
    field = Field("kind", field_type, (Choice("how"), Choice("how many"), Choice("who")))
    assert parse_answer(field, answer) == value


def test_captions_are_kept_if_the_server_fails_on_their_fields(analyze, project, server, captions):
    editing.save_schema(project, ROBOT)

    def respond(request):
        return failure(401, "No.") if "robot" in request.instruction else describe(request)

    server.respond = respond
    assert analyze()[0] != 0
    assert len(captions()) == 6
