"""A script's edits are checked, saved, recorded and undone as the window's are."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import add_run, add_video, draft, record, write_video

from dvcapp import api
from dvcapp.core.annotation import edits
from dvcapp.core.annotation.fields import Choice, Field, FieldType
from dvcapp.core.annotation.schema import Schema, Track
from dvcapp.core.annotation.templates import TEMPLATES
from dvcapp.store.project import Project
from dvcapp.workflows import editing

DRAFTS = (0, 4, "A cat sits."), (4, 9, "A dog walks."), (9, 12, "A bird flies.")


@pytest.fixture
def work(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    add_run(project, add_video(project, "my_video"), [draft(*each) for each in DRAFTS])
    return api.open_project("work.dvcproj", annotator="script")


def saved(path="work.dvcproj"):
    return [(e["start"], e["end"], e["caption"], e["status"]) for e in api.events(path)]


def test_the_manuals_first_example_runs_and_each_change_has_its_history(work, project):
    page = (Path(__file__).parents[2] / "docs" / "api.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    exec(example, {})
    assert saved() == [(0, 4, "A cat sits.", "accepted"), (4, 8, "A dog runs.", "edited")]
    video = project.require_video("my_video")
    second = project.load_events(video.id, "script")[1]
    [entry] = project.history.event_history(video.id, "script", second)
    assert (entry.label, second.draft.text) == ("Correct", "A dog walks.")

    assert [event.status for event in work.events()] == ["accepted", "edited", "rejected"]
    assert [each.caption for each in work.drafts()] == [text for _, _, text in DRAFTS]
    assert (work.events()[1].draft_caption, work.events()[1].model) == ("A dog walks.", "test")
    assert [work.undo() for _ in range(4)] == ["Reject", "Correct", "Accept", None]
    assert (work.redo(), saved()) == ("Accept", [(0, 4, "A cat sits.", "accepted")])


def test_a_block_saves_at_its_end_and_an_exception_drops_what_is_unsaved(work):
    first, second, third = work.drafts()
    work.accept(first)
    assert len(saved()) == 1
    with pytest.raises(KeyError) as raised, work:
        work.accept(second)
        assert (len(saved()), work.events()[1].status) == (1, "accepted")
        work.save()
        work.accept(third)
        raise KeyError
    assert "dropped 1 unsaved change" in raised.value.__notes__[0]
    assert (len(saved()), work.events()[2].status) == (2, "draft")


def test_an_undo_step_is_all_or_nothing(work):
    with work:
        work.reject(work.drafts()[0])
        with pytest.raises(KeyError), work.undo_step("Lost"):
            work.accept(work.drafts()[1])
            raise KeyError
        with work.undo_step("Shout"):
            for event in work.events():
                work.edit(event, caption=event.caption.upper())
            with pytest.raises(api.UserError, match="only edits"):
                work.undo()
    states = [(event.status, event.caption.isupper()) for event in work.events()]
    assert states == [("rejected", True), ("draft", True), ("draft", True)]
    assert [work.undo(), work.undo(), work.undo()] == ["Shout", "Reject", None]


def test_an_old_record_stands_for_the_event_as_it_is_now(work, project):
    first = work.drafts()[0]
    work.edit(first, caption="  A lynx\nsits. ")
    work.flag(first, "Is it?")
    accepted = work.accept(first, start=np.float32(0.5))
    assert (accepted.caption, accepted.flag, accepted.start) == ("A lynx sits.", "Is it?", 0.5)

    video = project.require_video("my_video")
    add_run(project, video, [draft(*each) for each in DRAFTS])  # the same drafts once more
    assert work.reject(work.drafts()[0]).id == first.id
    assert len(work.events()) == len(project.load_events(video.id, "script")) == 3

    second = work.events()[1]
    halves = edits.split(project.load_events(video.id, "script")[1], 6_000_000)
    record(project, "script", video.id, "Split", halves)
    with pytest.raises(api.UserError, match="no such event at 4 s"):
        work.accept(second)


def test_passing_rounded_times_back_changes_nothing(work, project):
    add_run(project, add_video(project, "exact"), [draft(1 / 3, 2 / 3, "It blinks.")])
    [blink] = work.drafts("exact")
    assert work.accept(blink, start=blink.start, end=blink.end).status == "accepted"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"end": 3}, "too short"),
        ({"start": 40, "end": 90}, "after the video's end"),
        ({"start": -1}, "not a time"),
        ({"end": float("nan")}, "not a time"),
        ({"end": 1e30}, "not a time"),
        ({"end": "8"}, "not a time"),
        ({"caption": 7}, "not text"),
        ({"caption": "\ud800"}, "not valid Unicode"),
        ({"caption": "x" * 20_001}, "the limit is 20,000"),
        ({"track": "sound"}, 'has only "captions"'),
        ({"fields": {"camera": "pan"}}, "no such field"),
    ],
)
def test_a_bad_value_is_refused_and_costs_no_other_edit(work, changes, cause):
    with work:
        first, second, _ = work.drafts("my_video")
        work.accept(first)
        with pytest.raises(api.UserError, match=cause):
            work.accept(second, **changes)
    assert len(saved()) == 1


def test_an_end_is_cut_to_the_video_with_a_warning(work, caplog):
    assert work.add_event("my_video", 10, 99, "It ends.").end == 12
    assert "it lasts 12 s" in caplog.text


def test_tracks_and_fields_are_read_set_and_checked(work, project):
    camera = Field("camera", FieldType.CHOICE, (Choice("pan"), Choice("zoom")))
    tracks = Track("", fields=(camera,)), Track("arm", fields=(Field("ok", FieldType.YES_NO),))
    editing.update_settings(project, schema=Schema(tracks))
    first = work.accept(work.drafts()[0], fields={"camera": "Pan"})
    grip = work.add_event("my_video", 1, 2, track="arm", fields={"ok": np.True_})
    assert (first.fields, grip.track, grip.fields) == ({"camera": "pan"}, "arm", {"ok": True})
    with pytest.raises(api.UserError, match="Choose among: pan, zoom"):
        work.edit(first, fields={"camera": "tilt"})
    work.edit(first, fields={"camera": None})
    stored = project.load_events(project.require_video("my_video").id, "script")
    assert [(event.track, event.fields) for event in stored[:2]] == [
        ("", {}),
        ("arm", {"ok": True}),
    ]


def test_a_template_gives_a_script_its_fields(work):
    work.set_schema("video-generation")
    field = next(each for each in TEMPLATES["video-generation"].track("").fields if each.choices)
    fields = {field.name: field.choice_names[0]}
    work.accept(work.drafts()[0], fields=fields)
    work.export("out.jsonl", "jsonl")
    assert field.choice_names[0] in json.loads(Path("out.jsonl").read_text())["fields"][field.name]


def test_many_videos_are_read_together_without_losing_waiting_edits(tmp_path):
    rows = [f"v{n},{start},{start + 1},Step {start}." for n in range(40) for start in range(2)]
    (tmp_path / "a.csv").write_text("\n".join(["video_id,start,end,caption", *rows]))
    with api.open_project(tmp_path / "new.dvcproj", annotator="script") as project:
        assert project.import_annotations(tmp_path / "a.csv", drafts=True) == 80
        for video in project.videos():
            project.accept(project.drafts(video)[0])
            project.finish(video)
        assert sum(event.status == "accepted" for event in project.events()) == 40
    assert len(saved(project.path)) == 40
    with Project(project.path) as stored:
        assert len(stored.history.decisions_by_video("script")) == 40


def test_files_go_in_and_out_and_drafts_are_scored(work, monkeypatch):
    monkeypatch.setenv("PATH", "")  # without Java, so that the test is quick
    Path("gold.csv").write_text("video_id,start,end,caption\nmy_video,0,4,A cat sits.\n")
    assert work.import_annotations("gold.csv") == 1
    [imported] = [event for event in work.events() if event.status == "imported"]
    with work:
        work.edit(imported, end=5)
        assert work.export("out.jsonl", "JSONL") == 1
    assert json.loads(Path("out.jsonl").read_text())["end"] == 5
    scores = work.score("gold.csv")
    assert (scores["Recall"], scores["Precision"]) == (1, pytest.approx(1 / 3))
    with pytest.raises(api.UserError, match="no such format"):
        work.export("out.doc", "word")


def test_only_a_change_creates_a_project(tmp_path, caplog):
    path = tmp_path / "new.dvcproj"
    with api.open_project(path) as project:
        assert (project.videos(), project.events(), project.undo()) == ([], [], None)
        with pytest.raises(api.UserError, match="no such project"):
            project.drafts("my_video")
    assert not path.exists()

    good = write_video(tmp_path / "videos" / "good.mp4", [(9, 9, 9)], 25)
    (tmp_path / "videos" / "bad.mp4").write_text("Not a video.")
    assert project.add_videos(good.parent) == [
        api.VideoInfo(video_id="good", path=good.resolve(), duration=1, splits=())
    ]
    assert "bad.mp4" in caplog.text
    with pytest.raises(api.UserError, match=r"bad\.mp4"):
        project.add_videos([good.with_name("bad.mp4")])
