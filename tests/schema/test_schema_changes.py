"""Schema files, renaming and removing, and what checks, settling and agreement make of fields."""

import json
from dataclasses import replace

import pytest
from helpers import add_run, add_video, conclude, draft, record, span

from dvcapp import api
from dvcapp.core.annotation import edits
from dvcapp.core.annotation.event_filter import parse_event_filter
from dvcapp.core.annotation.events import drafted_fields, suggested_fields
from dvcapp.core.annotation.records import VideoDecision
from dvcapp.core.annotation.templates import TEMPLATES
from dvcapp.core.errors import UserError
from dvcapp.core.quality.field_agreement import cohen_kappa
from dvcapp.core.quality.review_progress import searchable_text
from dvcapp.formats.schema_file import read_schema_file, schema_to_toml
from dvcapp.store.project import Project
from dvcapp.workflows import editing
from dvcapp.workflows.training.datasets import reviewed_data

ROBOT = TEMPLATES["robot-subtasks"]


@pytest.fixture
def video(project):
    editing.save_schema(project, ROBOT)
    return add_video(project)


@pytest.fixture
def run(dvcapp, project):
    def run_command(*arguments):
        status, out, err = dvcapp(*arguments, "-p", project.path)
        assert status == 0, err
        return json.loads(out) if "--json" in arguments else err

    return run_command


def write(project, video, name, start, end, text="It moves.", track="", **fields):
    revision = replace(edits.add(span(start, end), track), text=text, fields=fields)
    record(project, name, video.id, "Add", [revision])


def field_values(project):
    return [row.get("fields") for row in api.events(project.path)]


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_comes_back_from_its_file(name, tmp_path):
    path = tmp_path / "schema.toml"
    path.write_text(schema_to_toml(TEMPLATES[name]), encoding="utf-16", newline="\r\n")
    assert read_schema_file(path) == TEMPLATES[name]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[tracks]]\nname = "a"\nwhole_vidoe = true', 'unknown key "whole_vidoe".*"whole_video"'),
        ('tracks = ["a", "a"]', 'the track "a" more than once'),
        ("[[tracks]]\nname = “a”", "line 2.*straight quotes"),
        ('[[track]]\nname = "a"\n[[track.field]]\nname = "b"\ntype = "date"', '"b" has the type'),
        ('tracks = [{name="a", fields=[{name="b", key=4}, {name="c", key=4}]}]', 'key "4" more'),
        ("# nothing", "it is empty"),
    ],
)
def test_a_mistake_in_a_file_is_named(text, message, tmp_path):
    (path := tmp_path / "schema.toml").write_text(text, encoding="utf-8")
    with pytest.raises(UserError, match=message):
        read_schema_file(path)


def test_changing_times_or_fields_approves_no_words(project, video):
    drafted = replace(draft(0, 8, "A woman plays soccer."), fields={"action": "move"})
    add_run(project, video, [drafted])

    def apply(change):
        revisions = change(*project.load_events(video.id, "me"))
        record(project, "me", video.id, "Edit", revisions)
        return [event.status for event in project.load_events(video.id, "me")]

    assert apply(lambda event: [edits.retime(event, span(0, 6))]) == ["draft"]
    assert apply(lambda event: edits.split(event, 2_000_000)) == ["draft", "draft"]
    assert apply(lambda a, b: [edits.set_fields(b, {"success": False})]) == ["draft", "draft"]
    assert api.events(project.path) == []
    assert apply(lambda a, b: [edits.accept(a)]) == ["edited", "draft"]
    assert apply(lambda a, b: edits.merge(a, b, ROBOT)) == ["draft"]
    assert apply(lambda event: [edits.accept(event)]) == ["edited"]
    assert field_values(project) == [{"action": "move", "success": False}]


def test_a_value_that_was_cleared_from_a_draft_is_not_suggested_again(project, video):
    add_run(project, video, [replace(draft(0, 4, "Open it."), fields={"action": "open"})])
    [event] = project.load_events(video.id, "me")
    record(project, "me", video.id, "Clear", [edits.set_fields(event, {"action": None})])
    again = replace(draft(0, 4, ""), fields={"action": "open", "success": False})
    add_run(project, video, [again], suggests=True)
    [event] = project.load_events(video.id, "me")
    runs, revisions = project.runs.for_video(video.id), project.history.revisions(video.id, "me")
    assert suggested_fields(event, runs, revisions) == {"success": False}


def test_a_suggested_value_is_in_no_event_until_it_is_taken(project, video):
    write(project, video, "me", 0, 4, success=True)
    suggested = replace(draft(0, 4, ""), fields={"action": "open", "success": False})
    add_run(project, video, [suggested], suggests=True)
    [event] = project.load_events(video.id, "me")
    assert drafted_fields(event, project.runs.for_video(video.id)) == {"action": "open"}
    assert field_values(project) == [{"success": True}]


def test_renaming_and_removing_lose_nothing(project, video, run, tmp_path):
    write(project, video, "me", 0, 1, action="grasp")
    write(project, video, "me", 1, 2, action="place")
    (original := tmp_path / "old.toml").write_text(schema_to_toml(ROBOT))
    run("schema", "--rename", "grasp=pick")
    run("schema", "--rename", "action=verb")
    assert field_values(project) == [{"verb": "pick"}, {"verb": "place"}]
    run("schema", "--rename", "reach=grasp")  # another choice takes the former name
    write(project, video, "me", 2, 3, verb="grasp")
    assert "stays in 1 event" in run("schema", "--remove", "place")
    assert field_values(project) == [{"verb": name} for name in ("pick", "place", "grasp")]
    [problem] = run("check", "--json")["problems"]
    assert problem["detail"] == '"place" is not among the choices of "verb"'
    run("schema", "--load", original)
    assert field_values(project) == [{"action": name} for name in ("pick", "place", "grasp")]
    run("schema", "--rename", "pick=move")  # two choices become one
    assert field_values(project)[0] == {"action": "move"}
    assert run("check", "--json")["problems"] == []


def test_a_package_from_before_a_renaming_merges_with_its_additions(project, video, run, tmp_path):
    run("package", "--to", "ann", "-o", tmp_path / "out")
    with Project(tmp_path / "out/ann.dvcproj") as package:
        assert package.settings.schema == ROBOT
        write(package, video, "ann", 0, 1, action="grasp")
        write(package, video, "ann", 0, 2, track="hands", side="left")
        editing.add_to_schema(package, package.load_events(video.id, "ann"))
    run("schema", "--rename", "grasp=pick")
    run("schema", "--remove", "episode")
    run("merge", package.path)
    assert field_values(project) == [{"action": "pick"}, {"side": "left"}]
    schema = project.settings.schema
    assert [track.label for track in schema.tracks] == ["subtasks", "hands"]
    assert "grasp" not in schema.tracks[0].fields[0].choice_names


def test_checks_follow_each_tracks_rules(project, video, run):
    write(project, video, "me", 0, 4, action="move")
    write(project, video, "me", 3, 6, "It stops.", success="maybe")
    write(project, video, "me", 0, 4, track="episode", outcome="success")
    kinds = sorted(problem["kind"] for problem in run("check", "--json")["problems"])
    assert kinds == ["invalid", "overlap", "required", "whole-video"]


def test_tracks_are_kept_apart_in_agreement_settling_and_learning(project, video, run):
    for name, actions in (("a", "move move open open"), ("b", "move open open open")):
        for start, action in enumerate(actions.split()):
            write(project, video, name, start, start + 1, action=action)
        conclude(project, name, video.id, "Finish", VideoDecision("finished"))
    write(project, video, "a", 5, 9, "Only a.", track="episode", outcome="failure")
    write(project, video, "b", 5, 9, "Only a.", action="other")
    subtasks, episode = run("agreement", "--json")
    assert (subtasks["matched"], episode["matched"], episode["track"]) == (4, 0, "episode")
    assert subtasks["fields"][0]["kappa"] == 0.5
    [learnt] = reviewed_data(project, "a", finished_only=False).train
    assert len(learnt.captions) == 4

    cases = [case["case"] for case in run("settle", "--json")]
    assert len(cases) == 6
    run("settle", *(word for case in cases for word in ("--take", f"{case}=a")))
    assert field_values(project)[1::3] == [{"action": "move"}, {"outcome": "failure"}]
    run("schema", "--rename", "open=unlock")
    assert run("settle", "--json") == []


def test_changes_to_different_fields_of_a_draft_are_combined(project, video, run):
    add_run(project, video, [replace(draft(0, 4, "It moves."), fields={"action": "move"})])
    for name, fields in (("a", {"action": "open"}), ("b", {"action": "move", "success": True})):
        [event] = project.load_events(video.id, name)
        record(project, name, video.id, "Set", [replace(edits.accept(event), fields=fields)])
    [case] = run("settle", "--json")
    run("settle", "--take", f"{case['case']}=combined")
    assert field_values(project) == [{"action": "open", "success": True}]


def test_kappa_matches_a_hand_calculation():
    # They agree on 35 of 50, and chance gives one half: (0.7 - 0.5) / (1 - 0.5).
    pairs = [(1, 1)] * 20 + [(1, 0)] * 5 + [(0, 1)] * 10 + [(0, 0)] * 15
    assert cohen_kappa(pairs) == pytest.approx(0.4)
    assert cohen_kappa([(1, 1)]) is None


def test_search_and_filters_see_fields(project, video):
    write(project, video, "me", 0, 4, action="move", success=False)
    [event] = project.load_events(video.id, "me")
    assert "action: move" in searchable_text(event)
    assert parse_event_filter(ROBOT, ["subtasks"], ["action=Move", "success=no"]).matches(event)
    assert not parse_event_filter(ROBOT, [], ["action="]).matches(event)
    assert not parse_event_filter(ROBOT, ["episode"]).matches(event)
