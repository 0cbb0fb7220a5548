"""A dataset lead's twelve steps, from the command line."""

import json
import shutil
from pathlib import Path

import lead
import pytest
from helpers import record, write_video

from dvcapp.core.annotation import edits
from dvcapp.formats.registry import get_format, read_videos, writable_formats
from dvcapp.media.probe import probe
from dvcapp.store.project import Project
from dvcapp.system.files import file_sha256


@pytest.fixture
def run(dvcapp, project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(name, *rest, code=0):
        status, out, err = dvcapp(name, "-p", project.path, *rest)
        assert status == code, err
        return json.loads(out) if "--json" in rest else out + err

    return command


def test_a_leads_day(run, project, dvcapp):
    lead.prepare(project, Path("videos"))
    drafted, blind = handing_out_and_merging(run, project)
    relinking(dvcapp, drafted, blind)
    settling(run, project, drafted, blind)
    checking(run, project, blind)
    exporting(run, drafted)
    publishing(run, project, dvcapp, blind)


def handing_out_and_merging(run, project):
    planning = "package", "--to", "a", "--to", "b", "-o", "out", "--dry-run", "--shared"
    assert run(*planning, "60%") == run(*planning, "0.6") != run(*planning, "0.2")
    assert "20%" in run(*planning, "60", code=2)
    assert "6 videos, 1 without drafts" in run("package", "--to", "a", "--to", "b", "-o", "out")
    assert "may hold someone's work" in run("package", "--to", "a", "-o", "out", code=1)
    returns = "out/a.dvcproj", "out/b.dvcproj"
    names = lead.annotate(*map(Path, returns))
    before = project.load_annotations()
    summary = "New: 19 events from a (12 edits), 16 events from b (12 edits)"
    assert summary in run("merge", *returns, "--dry-run")
    assert project.load_annotations() == before
    run("merge", *returns)
    assert "Undone: Merge a, b" in run("undo")
    assert project.load_annotations() == before
    run("merge", *returns)
    assert "Nothing is new." in run("merge", *returns)
    with Project(Path(returns[1])) as later:
        video = later.require_video(names[0])
        record(later, "b", video.id, "Accept", [edits.accept(later.load_events(video.id, "b")[0])])
    assert "New: 1 event from b (1 edit), 0 model runs" in run("merge", *returns)
    return names


def relinking(dvcapp, drafted, blind):
    """Packages hold no media. Renamed files are found, and another cut is not taken."""
    shutil.copytree("videos", "theirs/deep")
    Path(f"theirs/deep/{drafted}.mp4").rename("theirs/renamed.mp4")
    write_video(Path(f"theirs/deep/{blind}.mp4"), [(1, 2, 3)], 50)
    _, out, err = dvcapp("relink", "theirs", "-p", "out/a.dvcproj")
    assert "Videos found: 5. Still missing: 1." in out
    assert f"{blind}.mp4" in err


def settling(run, project, drafted, blind):
    [agreement] = run("agreement", "--json")
    assert (agreement["videos"], agreement["untouched"], agreement["events"]) == (2, 1, [5, 3])
    assert "Wording: word F1" in run("agreement")
    open_count = len(run("settle", "--json"))
    assert "A case is easy when" in run("settle", "--easy")
    run("undo")
    assert len(run("settle", "--json")) == open_count == 29
    cases = run("settle", "--easy", "--json")
    assert sorted(case["video_id"] for case in cases) == sorted([drafted, blind, blind])
    [split] = [case for case in cases if case["video_id"] == drafted]
    assert [len(split["choices"][name]) for name in ("a", "b", "both", "neither")] == [2, 1, 3, 0]
    run("settle", "--take", f"{split['case']}=b")
    run("settle", *(f"--take={case['case']}=a" for case in run("settle", "--json")))
    assert run("settle", "--json") == []
    events = project.load_events(project.require_video(drafted).id, "consensus")
    assert [(*event.span.seconds, event.text) for event in events] == [
        (0, 2, "All is red."),
        (2, 3.5, lead.ODD_TEXT),
        (4, 8, "All is navy."),
    ]


def checking(run, project, blind):
    found = run("check", "--json")
    kinds = [(problem["kind"], problem["video_id"]) for problem in found["problems"]]
    assert kinds == [("out-of-range", blind), ("cut-off", blind)]
    assert found["annotators"]["a"]["accepted"] == 13 / 15
    assert found["models"]["test"]["edited"] == 4 / 30
    run("check", "--strict", code=1)

    sample = run("sample", "--size", 2, "--seed", 1)
    assert sample == run("sample", "--size", 2, "--seed", 1) != run("sample", "--size", 2)
    code, video, name, *_ = sample.splitlines()[0].split("\t")
    run("send-back", code, "--note", "Is it red?")
    run("package", "--sent-back", "-o", "back")
    with Project(Path(f"back/{name}.dvcproj")) as package:
        events = package.load_events(package.require_video(video).id, name)
    [note] = [event.flag for event in events if event.flag]
    assert note.endswith(": Is it red?")

    shutil.copy("videos/v0.mp4", "videos/again.mp4")
    Path("test.csv").write_text("video_id,start,end,caption,split\nagain,0,1,It starts.,test\n")
    run("import", "test.csv", "--annotator", "a")
    run("split", "train", *(f"v{n}" for n in range(10)))
    run("relink", "videos")
    leak = run("check", "--json")["problems"][0]
    assert (leak["kind"], 'test as "again"' in leak["detail"]) == ("two-splits", True)
    run("split", "test", "v0")
    assert "two-splits" not in run("check")


def exporting(run, drafted):
    for name in [name for name, each in writable_formats().items() if each.layout != "folder"]:
        said = run("export", "-f", name, "-o", "first.txt", "--video", drafted)
        assert f"Exported 3 events in 1 video. {get_format(name).title} leaves out" in said
        run("export", "-f", name, "-o", "second.txt", "--video", drafted)
        assert file_sha256(Path("first.txt")) == file_sha256(Path("second.txt"))
        [video] = read_videos(Path("first.txt"))
        assert lead.ODD_TEXT in " ".join(caption.text for caption in video.captions)
    assert "holds one video" in run("export", "-f", "vtt", "-o", "first.txt", code=1)
    assert file_sha256(Path("first.txt")) == file_sha256(Path("second.txt"))
    run("export", "-f", "vtt", "-o", "subtitles")
    assert len(read_videos(Path("subtitles"))) == 11


def publishing(run, project, dvcapp, blind):
    run("export", "-f", "jsonl", "-o", "1.jsonl", "--manifest", "1")
    manifest = json.loads(Path("1.manifest.json").read_text())
    assert (manifest["events"], manifest["models"][0]["name"]) == (30, "test")
    assert manifest["sha256"] == {"1.jsonl": file_sha256(Path("1.jsonl"))}
    assert manifest["annotators"] == ["annotator 1", "consensus"]
    assert [round(30 * manifest["shares"][s]) for s in ("accepted", "edited")] == [25, 2]
    assert str(Path.cwd()) not in Path("1.jsonl").read_text() + json.dumps(manifest)
    video = project.require_video(blind)
    last = project.load_events(video.id, "consensus")[-1]
    record(project, "consensus", video.id, "Edit", [edits.reword(last, "It ends.")])
    run("export", "-f", "jsonl", "-o", "1.1.jsonl", "--manifest", "1.1")
    [change] = dvcapp("diff", "1.jsonl", "1.1.jsonl")[1].splitlines()
    assert change.startswith(f"reworded\t{blind}")


@pytest.mark.parametrize("clips", [False, True])
def test_a_dataset_folder_loads_in_datasets(run, project, clip, clips):
    from datasets import Video, load_dataset

    rows = "clip,1,5,=Two shots.,train", "clip,8,9.5,A piñata.,train", "other,0,1,Red.,val"
    Path("in.csv").write_text("\n".join(["video_id,start,end,caption,split", *rows]))
    shutil.copy(clip, "other.mp4")
    run("import", "in.csv")
    run("relink", ".")
    options = ["--clips"] if clips else []
    hashes = set()
    for _ in range(2):
        run("export", "-f", "huggingface", "-o", "set", *options)
        hashes.add(file_sha256(Path("set/manifest.json")))
    assert len(hashes) == 1
    loaded = load_dataset("./set", cache_dir="cache")
    assert loaded.num_rows == {"train": 2, "validation": 1}
    assert list(loaded["train"]["caption"]) == ["=Two shots.", "A piñata."]
    assert [len(video.captions) for video in read_videos(Path("set"))] == [2, 1]
    if clips:
        files = loaded["train"].cast_column("video", Video(decode=False))["video"]
        assert [probe(Path(file["path"])).duration_us for file in files] == [4_000_000, 1_520_000]
    Path("set/mine.txt").write_text("Notes.")
    assert "mine.txt" in run("export", "-f", "huggingface", "-o", "set", code=1)
