"""A seeded split has the right sizes, and never parts two copies of a video."""

import shutil
from collections import Counter

import pytest
from helpers import ffmpeg, write_video

from dvcapp import api
from dvcapp.core.annotation.records import Video, new_id
from dvcapp.core.errors import UserError
from dvcapp.core.progress import NullReporter
from dvcapp.core.quality.validation import find_split_leaks
from dvcapp.system.paths import sample_video
from dvcapp.workflows.team.copies import group_copies
from dvcapp.workflows.team.splitting import SplitOptions, parse_shares, plan_split


def video(name, content=None, *splits):
    return Video(new_id(), name, 0, content, None, splits)


def splits(project):
    return {each.name: each.splits for each in project.videos.all()}


def test_the_sizes_are_exact_and_copies_stay_together_for_every_seed(project, dvcapp):
    videos = [video(f"a{n}", f"content {n // 3}") for n in range(30)]
    videos += [video(f"{prefix}b{n}") for n in range(10) for prefix in ("", "v_")]
    project.videos.save(*videos, *(video(f"c{n}") for n in range(50)))
    results = []
    for seed in 0, 1, 2, 0:
        assert dvcapp("random-split", "-p", project.path, "--seed", seed, "--reassign")[0] == 0
        results.append(splits(project))
        assert Counter(results[-1].values()) == {("train",): 80, ("val",): 10, ("test",): 10}
        assert not list(find_split_leaks(project.videos.all()))
    assert results[0] == results[3] != results[1]


def test_videos_keep_their_splits_and_their_copies_join_them(project, dvcapp):
    old = [video("old", "same", "Testing"), video("other", None, "extra")]
    project.videos.save(*old, video("copy", "same"), *(video(f"n{n}") for n in range(8)))
    before = splits(project)
    _, out, _ = dvcapp("random-split", "-p", project.path, "--dry-run")
    assert 'Copies of one video: "copy", "old".' in out
    assert splits(project) == before
    dvcapp("random-split", "-p", project.path)
    after = splits(project)
    assert [after[name] for name in ("old", "copy", "other")] == [
        ("Testing",),
        ("test",),
        ("extra",),
    ]
    assert Counter(after[f"n{n}"] for n in range(8)) == {("train",): 7, ("val",): 1}


def test_few_videos_leave_no_split_empty(project):
    project.videos.save(*(video(f"n{n}") for n in range(4)))
    plan = plan_split(project, SplitOptions(parse_shares("80/10/10")), NullReporter())
    assert plan.sizes == {"train": 2, "val": 1, "test": 1}


def test_a_copy_is_known_by_its_pictures_and_another_take_is_not(project, tmp_path):
    folder = tmp_path / "videos"
    folder.mkdir()
    cut = "-i {} -an -t 2 -s 320x180 -preset ultrafast {}"
    film = ffmpeg(f"-ss 5 {cut}", sample_video(), folder / "film.mp4")
    ffmpeg(f"-ss 9 {cut}", sample_video(), folder / "later.mp4")
    shutil.copy(film, folder / "renamed.mp4")
    ffmpeg("-i {} -s 160x90 -r 15 -c:v mpeg4 -q:v 12 {}", film, folder / "small.avi")
    box = "drawbox=x=100:y=60:w=40:h=40:c=black:t=fill"
    ffmpeg(f"-i {{}} -vf {box} -preset ultrafast {{}}", film, folder / "take.mp4")
    write_video(folder / "plain.mp4", [(0, 0, 0)], 50)
    api.open_project(project.path).add_videos(folder)
    groups = group_copies(project.videos.all(), NullReporter())
    names = sorted(sorted(each.name for each in group) for group in groups)
    assert names == [["film", "renamed", "small"], ["later"], ["plain"], ["take"]]


@pytest.mark.parametrize(
    "text", ["", "80", "a/b/c", "80/-10/30", "0/0", "nan/1", "a=1/A=1", "a=1/2"]
)
def test_bad_shares_are_refused(text):
    with pytest.raises(UserError):
        parse_shares(text)


def test_shares_are_read_as_people_type_them():
    assert parse_shares("80% / 10% / 10%") == {"train": 80, "val": 10, "test": 10}
    assert parse_shares("0.9:0.1") == {"train": 0.9, "test": 0.1}
    assert parse_shares("train=7, dev=3") == {"train": 7, "dev": 3}
