"""The import command shows how it read its files, asks when unsure, and keeps videos apart."""

import shutil

import pytest

CUE = "1\n00:00:00,500 --> 00:00:01,500\n{}\n"


@pytest.fixture
def write(tmp_path):
    def run(name, text):
        path = tmp_path / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return run


def names(project):
    return sorted(video.name for video in project.videos.all())


def test_the_command_shows_its_reading_and_takes_another(dvcapp, project, write):
    path = write("a.csv", "start,end,caption,better\n0,2480,Old.,New.\n")
    status, _, err = dvcapp("import", path, "-p", project.path)
    assert (status, project.path.exists()) == (1, False)
    assert "--time-unit" in err
    options = "--time-unit", "ms", "--column", "caption=better", "--video", "talk"
    status, out, _ = dvcapp("import", path, "-p", project.path, *options)
    assert status == 0
    assert 'end from "end" (milliseconds), caption from "better".\n  Not used: "caption".' in out
    [event] = project.load_events(project.require_video("talk").id, "imported")
    assert (event.span.seconds, event.text) == ((0, 2.48), "New.")
    assert dvcapp("import", path, "-p", project.path, "--column", "colour=red")[0] == 2


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        "WEBVTT\n",
        "video_id,start,end,caption\n",
        "video_id,start,end,caption\nv,soon,later,x\n",
        '{"v": {"timestamps": [[0, 1]], "sentences": []}}',
        '{"results": {"v": [{"score": 1}]}}',
        '{"qid": 1, "query": "x", "duration": 150, "vid": "v"}',
    ],
)
def test_a_file_from_which_nothing_is_read_is_an_error(dvcapp, project, write, text):
    good = write("good.srt", CUE.format("A cat."))
    status, _, err = dvcapp("import", good, write("bad.txt", text), "-p", project.path)
    assert (status, project.path.exists()) == (1, False)
    assert "bad.txt: no events were found" in err


def test_a_folder_may_have_empty_files_and_other_text(dvcapp, project, write):
    write("README.txt", "About these labels.")
    write("~$open.xlsx", "A lock file.")
    write("empty.vtt", "WEBVTT\n")
    status, _, err = dvcapp("import", write("a.txt", "0.5\t1.0\tx\n").parent, "-p", project.path)
    assert (status, names(project)) == (0, ["a"])
    assert "empty.vtt: It has no events." in err


@pytest.mark.parametrize("name", ["clip.en.vtt", "clip.pt-BR.forced.srt", "clip.mp4.srt"])
def test_a_language_tag_is_no_part_of_the_videos_name(dvcapp, project, write, clip, name):
    dvcapp("import", write(name, CUE.format("A box.")), "-p", project.path)
    dvcapp("relink", clip.parent, "-p", project.path)
    assert project.require_video("clip").path == clip.resolve()


def test_other_endings_stay_in_the_name(dvcapp, project, write):
    files = [write(f"{name}.srt", CUE.format(name)) for name in ("cam", "cam.top", "take.it")]
    write("take.it.mp4", "")
    dvcapp("import", *files, "-p", project.path)
    assert names(project) == ["cam", "cam.top", "take.it"]


@pytest.mark.parametrize("kind", ["one table", "two tables", "subtitles"])
def test_files_of_one_name_stay_two_videos_and_are_found(dvcapp, project, write, clip, kind):
    header = "file,start,end,caption\n"
    rows = {day: f"{day}/G1.mp4,0,1,{day}\n" for day in ("day1", "day2")}
    for day, row in rows.items():
        shutil.copy(clip, write(f"{day}/G1.mp4", ""))
        if kind == "subtitles":
            write(f"{day}/G1.srt", CUE.format(day))
        elif kind == "two tables":
            write(f"{day}.csv", header + row)
    if kind == "one table":
        write("all.csv", header + "".join(rows.values()))
    folder = clip.parent / "in"
    dvcapp("import", folder, "-p", project.path)
    dvcapp("relink", folder, "-p", project.path)
    paths = {video.name: video.path for video in project.videos.all()}
    assert paths == {f"{day}/G1": (folder / day / "G1.mp4").resolve() for day in rows}


@pytest.mark.parametrize(
    ("name", "template"),
    [("{}/G1.srt", CUE), ("{}.csv", "file,start,end,caption\n/{}/G1.mp4,0,1,x\n")],
)
def test_namesakes_that_may_be_one_video_are_asked_about(dvcapp, project, write, name, template):
    files = [write(name.format(folder), template.format(folder)) for folder in ("ann", "bob")]
    status, _, err = dvcapp("import", *files, "-p", project.path)
    assert (status, project.path.exists()) == (1, False)
    assert "one at a time" in err
