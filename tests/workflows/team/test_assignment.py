"""A lead chooses which videos are handed out, and to whom."""

import unicodedata
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest
from helpers import add_run, add_video, conclude, draft

from dvcapp.core.annotation.records import VideoDecision
from dvcapp.core.errors import UserError
from dvcapp.store.project import Project
from dvcapp.workflows.team.video_list import read_video_list

NAMES = {"v_one", "café", "a, b", "day1/clip"}
OWNERS = {"v_one": ["ann"], "café": ["ann", "bo"]}


@pytest.fixture
def hand_out(dvcapp, project, tmp_path, monkeypatch):
    """Return a function that gives the videos in each package, out of ten drafted ones."""
    monkeypatch.chdir(tmp_path)
    for n in range(10):
        video = replace(add_video(project, f"v{n}"), splits=("test",) if n < 3 else ())
        project.videos.save(video)
        add_run(project, video, [draft(0, 1, "A dog runs." if n % 2 else "A cat sits.")])

    def run(*options):
        status, _, err = dvcapp("package", "-p", project.path, "-o", "out", *options)
        assert status == 0, err
        contents = {}
        for path in sorted(Path("out").glob("*")):
            with Project(path) as package:
                contents[path.stem] = [video.name for video in package.videos.all()]
            path.unlink()
        return contents

    return run


def test_videos_are_chosen_by_split_words_state_or_id(hand_out, project):
    conclude(project, "bo", project.require_video("v1").id, "Finish", VideoDecision("finished"))
    assert hand_out("--to", "a", "--split", "Testing") == {"a": ["v0", "v1", "v2"]}
    options = "--to", "a", "--search", "DOG", "--filter", "unfinished"
    assert hand_out(*options) == {"a": ["v3", "v5", "v7", "v9"]}
    assert hand_out("--to", "a", "--video", "v4") == {"a": ["v4"]}
    assert hand_out("--to", "a", "--dry-run") == {}


def test_a_list_says_who_gets_what_and_the_rest_of_it_is_divided(hand_out):
    Path("list.csv").write_text("video,annotator\nv1,ann\nv2,ann\nv2,bo\nv3,\n")
    assert hand_out("--list", "list.csv") == {"ann": ["v1", "v2"], "bo": ["v2"]}
    assert hand_out("--list", "list.csv", "--to", "cy")["cy"] == ["v3"]


def test_batches_hold_every_video_once_and_begin_with_shared_ones(hand_out):
    whole = hand_out("--to", "a", "--to", "b")
    batches = hand_out("--to", "a", "--to", "b", "--batch-size", 4)
    assert {name: len(videos) for name, videos in batches.items()} == {
        "a-1": 4,
        "a-2": 2,
        "b-1": 4,
        "b-2": 2,
    }
    assert sorted(batches["a-1"] + batches["a-2"]) == whole["a"]
    assert set(batches["a-1"]) & set(batches["b-1"])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("video_id,annotator\nv_one,ann\ncafé,ann\ncafé,bo\n", "utf-8"),
        ("sep=;\r\nAssigned to;Video\r\nann;one\r\n\r\nann, bo;café\r\n;\r\n", "utf-8-sig"),
        ("one.mp4\tann\rC:\\clips\\café.MOV\tann\tbo", "utf-16"),
        (unicodedata.normalize("NFD", '# June\n v_one , ann\n"café", "ann; bo"\n'), "utf-8"),
        ('June\n\nvideo,annotator,note\nv_one,ann,"two\nlines"\ncafé,ann;bo,\n', "utf-8"),
        ("No.,File name,Annotator 1,Annotator 2\n1,v_one,ann\n2,café,ann,bo\n", "utf-8"),
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    path = tmp_path / "list.txt"
    path.write_bytes(text.encode(encoding))
    assert read_video_list(path, NAMES, print) == OWNERS


def test_a_workbook_and_a_plain_list_are_read_and_an_unknown_video_is_named(tmp_path):
    workbook = openpyxl.Workbook()
    for row in ("Video", "Annotator"), ("v_one", "ann"), ("café", "ann, bo"):
        workbook.active.append(row)
    workbook.save(tmp_path / "list.xlsx")
    assert read_video_list(tmp_path / "list.xlsx", NAMES, print) == OWNERS
    path = tmp_path / "list.txt"
    path.write_text("a, b\n/data/day1/clip.mp4\n")
    assert read_video_list(path, NAMES, print) == {"a, b": [], "day1/clip": []}
    path.write_text("v_one\nv_two\n")
    with pytest.raises(UserError, match='on line 2, "v_two" is not a video'):
        read_video_list(path, NAMES, print)
