"""What the conversations and the preference pairs say."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from formats.training.outputs import contents, json_lines, numbers_in
from helpers import add_run, draft, record, span

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.templates import TEMPLATES
from dvcapp.workflows import editing


def turns(path):
    return [tuple(each["content"] for each in row["messages"]) for row in json_lines(path)]


def pairs(path):
    return [(row["chosen"]["content"], row["rejected"]["content"]) for row in json_lines(path)]


def test_each_event_is_a_row_and_a_tag_in_its_caption_stays_text(run, reviewed):
    assert "5 conversations from 5 events" in run("export", "-f", "sharegpt", "-o", "out")
    rows = json_lines("out/train.jsonl")
    assert rows[0] == {
        "messages": [
            {"role": "user", "content": "<video>Describe what happens in this video."},
            {"role": "assistant", "content": "A fox sits by a < video > sign."},
        ],
        "videos": ["clips/Test_take_1_000.mp4"],
    }
    assert numbers_in(Path("out", rows[1]["videos"][0])) == list(range(25, 50))


def test_llava_has_the_same_conversations_under_either_tag(run, reviewed):
    for tag in ("video", "image"):
        run("export", "-f", "llava", "-o", tag, "--placeholder", tag, "--prompt", "<video> What?")
        rows = json.loads(Path(tag, "train.json").read_bytes())
        assert rows[4]["conversations"] == [
            {"from": "human", "value": f"<{tag}>\nWhat?"},
            {"from": "gpt", "value": "A piñata swings."},
        ]
        assert len({row["id"] for row in rows if Path(tag, row["video"]).is_file()}) == 5


def test_timed_events_and_grounding_are_asked_of_the_whole_video(run, add_numbered):
    add_numbered("v")
    rows = '3,4,"  It   rains.\n"', "0.5,1.25,It snows.", "1,2,It rains.", "2,2,Empty."
    Path("in.csv").write_text("\n".join(["start,end,caption", *rows]))
    run("import", "in.csv", "--video", "v")
    said = run("export", "-f", "sharegpt", "-o", "out", "--task", "events", "--task", "grounding")
    assert "do not end after they start: 1." in said
    events, snow, rain = turns("out/train.jsonl")
    assert events[1].splitlines() == [
        "0.5 to 1.25 seconds: It snows.",
        "1.0 to 2.0 seconds: It rains.",
        "3.0 to 4.0 seconds: It rains.",
    ]
    assert ('"It snows."' in snow[0], snow[1]) == (True, "0.5 to 1.25 seconds")
    assert rain[1] == "1.0 to 2.0 seconds\n3.0 to 4.0 seconds"
    assert {row["videos"][0] for row in json_lines("out/train.jsonl")} == {"videos/v.mp4"}
    assert numbers_in("out/videos/v.mp4") == list(range(130))


def test_without_clips_the_question_has_the_times_and_the_path_leads_to_the_video(run, reviewed):
    run("export", "-f", "sharegpt", "-o", "out", "--no-clips")
    row = json_lines("out/train.jsonl")[2]
    assert "from 2.0 to 2.8 seconds" in row["messages"][0]["content"]
    assert Path("out", row["videos"][0]).resolve() == reviewed.path
    assert not list(Path("out").rglob("*.mp4"))


def add_events(project, video, template, *events):
    editing.update_settings(project, schema=TEMPLATES[template])
    revisions = [
        replace(edits.add(span(index, index + 1)), **values) for index, values in enumerate(events)
    ]
    record(project, "zoe", video.id, "Add", revisions)


def test_a_field_is_asked_for_with_its_prompt_and_its_choices(run, project, add_numbered):
    grasp = {"text": "Take it.", "fields": {"action": "grasp", "success": False}}
    summary = {"text": "Tidy up.", "track": "episode"}
    add_events(project, add_numbered("v"), "robot-subtasks", grasp, summary)
    run("export", "-f", "sharegpt", "-o", "out", "--task", "caption,fields,field:action")
    _, episode, success, action = turns("out/train.jsonl")
    assert episode == ("<video>In one sentence, what task does the robot carry out?", "Tidy up.")
    assert success == ("<video>Does the robot succeed? Answer yes or no.", "no")
    assert ("Answer with one of: reach, grasp," in action[0], action[1]) == (True, "grasp")
    assert len(list(Path("out/clips").iterdir())) == 2

    run("export", "-f", "sharegpt", "-o", "out", "--track", "episode")
    assert turns("out/train.jsonl") == [episode]
    message = run("export", "-f", "llava", "-o", "x", "--task", "field:colour", code=1)
    assert "have the fields: action, success." in message


def test_a_written_question_is_asked_as_it_is(run, project, add_numbered):
    event = {"track": "questions", "fields": {"question": "Who waves?", "answer": "A man."}}
    add_events(project, add_numbered("v"), "questions-and-answers", event)
    run("export", "-f", "sharegpt", "-o", "out", "--task", "field:answer")
    assert turns("out/train.jsonl") == [("<video>Who waves?", "A man.")]


def test_only_corrected_words_make_a_pair(run, reviewed):
    said = run("export", "-f", "preferences", "-o", "out")
    assert "2 pairs from 5 events" in said
    assert "times, case or punctuation changed: 2." in said
    assert pairs("out/train.jsonl") == [
        ("A fox sits by a < video > sign.", "A cat sits."),
        ("A piñata swings.", "A man waves."),
    ]
    last = json_lines("out/train.jsonl")[-1]
    assert [message["role"] for message in last["messages"]] == ["user"]
    assert numbers_in(Path("out", last["videos"][0])) == list(range(85, 130))
    run("export", "-f", "preferences", "-o", "again")
    assert contents("out") == contents("again")
    assert not any(b"zoe" in data for data in contents("out").values())


def test_a_suggestion_is_chosen_over_the_draft_but_a_merge_is_no_correction(
    run, project, add_numbered
):
    video = add_numbered("v")
    add_run(project, video, [draft(0, 1, "One."), draft(1, 2, "Two."), draft(2, 3, "Three.")])
    suggestion = draft(2, 3, "Four.")
    add_run(project, video, [suggestion], suggests=True)
    record(project, "a", video.id, "Accept", map(edits.accept, project.load_events(video.id, "a")))
    assert "no draft has had its words" in run("export", "-f", "preferences", "-o", "out", code=1)
    one, two, three = project.load_events(video.id, "a")
    revisions = [*edits.merge(one, two), edits.apply_suggestion(three, suggestion)]
    record(project, "a", video.id, "Edit", revisions)
    assert "merged or moved away: 1." in run("export", "-f", "preferences", "-o", "out")
    assert pairs("out/train.jsonl") == [("Four.", "Three.")]


@pytest.mark.parametrize("name", ["sharegpt", "clip-pairs"])
def test_videos_whose_names_would_share_a_file_are_kept_apart(run, add_numbered, name):
    names = "a.b", "a b", "A_b", "../up", "__x", "猫" * 200
    for video_name in names:
        add_numbered(video_name)
    rows = [{"video_id": each, "start": 0, "end": 0.1, "caption": "Hi."} for each in names]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run("import", "in.jsonl")
    run("export", "-f", name, "-o", "out")
    stems = {path.stem.casefold() for path in Path("out").rglob("*.mp4")}
    assert len(stems) == len(names)
    assert not any("." in stem or stem.startswith("_") for stem in stems)
