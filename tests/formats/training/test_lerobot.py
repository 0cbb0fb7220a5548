"""LeRobot datasets go in as episodes, and come out as a copy with the reviewed subtasks."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from formats.training import robot_dataset
from formats.training.outputs import contents, json_lines, numbers_in
from helpers import record, span
from numbered_videos import number_in, read_shuffled

from dvcapp.core.annotation import edits
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe
from dvcapp.store.project import Project
from dvcapp.workflows.videos import find_video_files, is_missing

FRAME_NUMBERS = [list(range(30)), list(range(30, 77)), list(range(77, 110))]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return robot_dataset.write_dataset(tmp_path_factory.mktemp("robot") / "cups")


@pytest.fixture
def dataset(original, tmp_path):
    return shutil.copytree(original, tmp_path / "cups")


def events_of(project, annotator):
    return [
        [(*event.span.seconds, event.text) for event in project.load_events(video.id, annotator)]
        for video in project.videos.all()
    ]


def language_of(root):
    """Return the style, time and text of each episode's rows, which all its frames must share."""
    by_episode = {}
    for frame in pq.read_table(Path(root, robot_dataset.DATA_FILE)).to_pylist():
        rows = [
            (row["style"], round(row["timestamp"], 4), row["content"])
            for row in frame["language_persistent"]
        ]
        assert by_episode.setdefault(frame["episode_index"], rows) == rows
    return list(by_episode.values())


def test_each_episode_is_a_video_of_only_its_own_frames(run, project, dataset):
    run("import", dataset)
    videos = project.videos.all()
    assert [video.name for video in videos] == [f"episode_00000{index}" for index in range(3)]
    assert {(video.category, video.splits) for video in videos} == {("Move the cup.", ("train",))}
    assert [video.path for video in videos] == find_video_files(dataset.parent)
    for video, numbers in zip(videos, FRAME_NUMBERS, strict=True):
        media = probe(video.path)
        assert (media.duration_us, media.fingerprint) == (video.duration_us, video.fingerprint)
        assert list(map(number_in, read_shuffled(video.path))) == numbers
        with FrameReader(media) as reader:
            assert number_in(reader.to_rgb(reader.read_keyframe(2), media.size)) in numbers
    assert events_of(project, "imported") == [
        [(0, 0.48, "reach"), (0.48, 1.2, "grasp")],
        [(0, 1, "lift"), (1, 1.88, "drop")],
        [],
    ]
    assert "4 events in 2 videos" in run("export", "-f", "clip-pairs", "-o", "out")
    assert numbers_in("out/episode_000001_001.mp4") == list(range(55, 77))


def test_another_camera_shows_the_same_episodes(run, project, dataset):
    run("import", dataset)
    run("import", dataset / "meta/info.json", "--camera", "wrist")
    first_numbers = [number_in(read_shuffled(video.path)[0]) for video in project.videos.all()]
    assert first_numbers == [500, 530, 577]
    assert "observation.images.top" in run("import", dataset, "--camera", "side", code=1)


def test_the_copy_has_the_reviewed_subtasks_and_everything_else(run, project, dataset, tmp_path):
    before = contents(dataset)
    run("import", dataset, "--drafts")
    first, second, third = project.videos.all()
    record(project, "zoe", first.id, "No", map(edits.reject, project.load_events(first.id, "zoe")))
    lift, drop = project.load_events(second.id, "zoe")
    moved = replace(edits.reword(drop, "put it down"), span=span(1.21, 1.88))
    record(project, "zoe", second.id, "Edit", [edits.accept(lift), moved])
    added = replace(edits.add(span(0, 1.32)), text="wait", fields={"success": True})
    record(project, "zoe", third.id, "Add", [added])

    said = run("export", "-f", "lerobot", "-o", "copy")
    assert "3 subtasks from" in said
    assert "now last longer, since LeRobot ends each only at the next: 1." in said
    assert language_of("copy") == [
        [],
        [("plan", 0, "1. Lift it."), ("subtask", 0, "lift"), ("subtask", 1.2, "put it down")],
        [("subtask", 0, "wait")],
    ]
    source, copy = (
        pq.ParquetFile(Path(root, robot_dataset.DATA_FILE)) for root in (dataset, "copy")
    )
    others = [name for name in source.schema_arrow.names if name != "language_persistent"]
    assert (copy.read(others), copy.num_row_groups) == (source.read(others), 3)
    assert json_lines("copy/meta/dvcapp_events.jsonl")[-1]["fields"] == {"success": True}
    after = contents("copy")
    assert {name for name in before if before[name] != after[name]} == {
        robot_dataset.DATA_FILE,
        "meta/info.json",
    }
    assert contents(dataset) == before
    assert not any(b"zoe" in data for data in after.values())
    run("export", "-f", "lerobot", "-o", "again")
    assert contents("again") == after
    assert "which dvcapp did not write" in run("export", "-f", "lerobot", "-o", dataset, code=1)


@pytest.mark.parametrize("subtasks", ["numbered", None])
def test_a_dataset_without_language_columns_gets_them(run, project, tmp_path, subtasks):
    dataset = robot_dataset.write_dataset(tmp_path / "old", subtasks)
    run("import", dataset, "--drafts")
    kept = [("subtask", 0, "reach"), ("subtask", 0.4, "grasp")] if subtasks else []
    assert len(events_of(project, "zoe")[2]) == len(kept)
    first = project.videos.all()[0]
    record(project, "zoe", first.id, "Add", [replace(edits.add(span(0, 1.2)), text="wait")])
    assert "keep the subtasks that they had: 2." in run("export", "-f", "lerobot", "-o", "copy")
    assert language_of("copy") == [[("subtask", 0, "wait")], kept, kept]
    features = json.loads(Path("copy/meta/info.json").read_text())["features"]
    columns = pq.read_schema(Path("copy", robot_dataset.DATA_FILE)).names
    assert {key for key in features if features[key]["dtype"] != "video"} == set(columns)
    assert features["language_events"] == {"dtype": "language", "shape": [1], "names": None}
    assert "subtask_index" not in columns


def test_episodes_are_found_after_a_move_and_by_an_annotator(run, dvcapp, project, dataset):
    run("import", dataset, "--drafts", "--camera", "wrist")
    run("package", "--to", "a", "--blind", "0", "-o", "packages")
    dataset.rename("moved")
    assert all(map(is_missing, project.videos.all()))
    for path in (project.path, Path("packages/a.dvcproj")):
        assert dvcapp("relink", "moved", "-p", path)[0] == 0
        with Project(path) as opened:
            assert number_in(read_shuffled(opened.videos.all()[1].path)[0]) == 530


def test_two_datasets_do_not_share_their_episodes(run, project, dataset, tmp_path):
    other = shutil.copytree(dataset, tmp_path / "plates")
    video_file = f"videos/{robot_dataset.TOP}/chunk-000/file-000.mp4"
    with (other / video_file).open("ab") as file:
        file.write(b"\0\0\0\x08free")
    for folder in (dataset, other, other):
        run("import", folder)
    names = [video.name for video in project.videos.all()]
    assert names[2:4] == ["episode_000002", "plates/episode_000000"]
    assert len(names) == 6
    assert "several datasets" in run("export", "-f", "lerobot", "-o", "copy", code=1)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"codebase_version": "v2.1"}, 'version is "v2.1"'),
        ({"fps": "fast"}, '"fps" is not a positive number'),
        ({"features": {}}, "no camera that is stored as video"),
        ({"video_path": "../{video_key}.mp4"}, "leads out of the dataset"),
        ({"data_path": "data/{file_index}.parquet"}, "the dataset lacks this file"),
        ({"data_path": "meta/info.json"}, "cannot be read as a LeRobot table"),
        ({"features": {"side": {"dtype": "video"}}}, "no column 'videos/side/chunk_index'"),
    ],
)
def test_a_damaged_dataset_is_refused_with_the_cause(run, dataset, changes, cause):
    info = dataset / "meta/info.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | changes))
    assert cause in run("import", dataset, code=1)


def test_ordinary_videos_make_no_dataset(run, reviewed):
    assert "This writes a copy" in run("export", "-f", "lerobot", "-o", "copy", code=1)
