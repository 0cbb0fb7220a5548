"""Two videos of one name stay two, even when they come in separate imports."""

import json
from pathlib import Path

import pytest
from helpers import write_video

from dvcapp import api

CUE = "1\n00:00:00,200 --> 00:00:00,800\n{}\n"


@pytest.fixture
def run(dvcapp, project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(name, *rest, code=0):
        status, _, err = dvcapp(name, "-p", project.path, *rest)
        assert status == code, err
        return err

    return command


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def table(name, video):
    return write(f"{name}.csv", f"file,start,end,caption\n{video},0,1,{name}\n")


def dataset(name, duration, end=1):
    content = {"G1": {"duration": duration, "timestamps": [[0, end]], "sentences": [name]}}
    return write(f"{name}.json", json.dumps(content))


def captions(project):
    by_video = {}
    for event in api.events(project.path):
        by_video.setdefault(event["video_id"], set()).add(event["caption"])
    return by_video


@pytest.mark.parametrize("linker", ["relink", "add"])
@pytest.mark.parametrize("kind", ["folder", "sidecar", "duration"])
def test_clear_evidence_keeps_them_apart_and_their_files_are_found(run, project, kind, linker):
    frame_counts = {"day2": 25, "day1": 150}
    files = {
        day: write_video(Path(day, "G1.mp4"), [(9, 9, 9)], n) for day, n in frame_counts.items()
    }
    sources = {
        "folder": lambda day: table(day, f"{day}/G1.mp4"),
        "sidecar": lambda day: write(f"{day}/G1.srt", CUE.format(day)),
        "duration": lambda day: dataset(day, frame_counts[day] / 25, end=0.5),
    }
    first, second = map(sources[kind], files)
    name = "G1 (6 s)" if kind == "duration" else "day1/G1"
    run("import", first)
    assert f'kept apart as "{name}"' in run("import", second)
    assert "kept apart" not in run("import", second) + run("import", first)
    assert captions(project) == {"G1": {"day2"}, name: {"day1"}}

    if linker == "relink":
        run("relink", ".")
    else:
        api.open_project(project.path).add_videos(["day1", "day1/G1.mp4"])
        api.open_project(project.path).add_videos(".")
    paths = {video.name: video.path for video in project.videos.all()}
    assert paths == {"G1": files["day2"].resolve(), name: files["day1"].resolve()}
    run("import", second)
    assert len(api.events(project.path)) == 2


@pytest.mark.parametrize(
    "sources",
    [
        lambda: [table(day, f"/data/{day}/G1.mp4") for day in ("day1", "day2")],
        lambda: [table(day, f"/{day}/DCIM/G1.mp4") for day in ("day1", "day2")],
        lambda: [write(f"{day}/G1.srt", CUE.format(day)) for day in ("day1", "day2")],
        lambda: [dataset("day1", 10, end=10), dataset("day2", 95)],
    ],
)
def test_doubtful_evidence_asks_and_either_answer_is_remembered(run, project, sources):
    first, second = sources()
    run("import", first)
    assert "--namesakes" in run("import", second, code=1)
    assert captions(project) == {"G1": {"day1"}}
    run("import", second, "--namesakes", "different")
    run("import", second)
    assert sorted(captions(project).values(), key=min) == [{"day1"}, {"day2"}]
    run("undo")
    run("import", second, "--namesakes", "same")
    run("import", second)
    assert captions(project) == {"G1": {"day1", "day2"}}
    run("undo")
    assert "--namesakes" in run("import", second, code=1)


def test_two_annotators_of_one_video_are_not_asked(run, project):
    for name in "ann", "bob":
        run("import", write(f"{name}/G1.srt", CUE.format(name)), "--annotator", name)
        run(
            "import", table(f"{name}-table", f"/home/{name}/videos/G1.mp4"), "--annotator", name * 2
        )
    run("import", dataset("rounded", 60), "--annotator", "cy")
    run("import", dataset("exact", 60.8), "--annotator", "di")
    run("import", dataset("named", 500), "--video", "G1")
    assert list(captions(project)) == ["G1"]


def test_a_later_file_finds_the_one_of_several_that_it_means(run, project):
    run("import", write("all.csv", "file,start,end,caption\na/G1.mp4,0,1,a\nb/G1.mp4,0,1,b\n"))
    run("import", table("more", "/data/b/G1.mp4"))
    assert captions(project) == {"a/G1": {"a"}, "b/G1": {"b", "more"}}


def test_a_merge_keeps_apart_videos_of_other_durations(run, project):
    run("import", dataset("short", 10))
    api.open_project("other.dvcproj").import_annotations(dataset("long", 95))
    assert "separate video" in run("merge", "other.dvcproj")
    assert captions(project) == {"G1": {"short"}, "G1 (95 s)": {"long"}}
