"""What checks, settling, packages and exports say about a dataset must be true."""

import json
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import accepted, add_run, add_video, conclude, draft, needs_posix, record, span

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.records import VideoDecision
from dvcapp.store.project import Project

COLUMNS = "video_id,start,end,caption,split"
SKIPPED = VideoDecision("skipped", "It is too dark.")


@pytest.fixture
def run(dvcapp, project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(name, *rest, code=0):
        status, out, err = dvcapp(name, "-p", project.path, *rest)
        assert status == code, err
        return json.loads(out) if "--json" in rest else out + err

    return command


@pytest.fixture
def enter(run):
    """Import rows of `COLUMNS` under an annotator's name."""

    def import_rows(annotator, *rows):
        padded = [row if row.count(",") == 4 else f"{row}," for row in rows]
        Path("in.csv").write_text("\n".join([COLUMNS, *padded]), encoding="utf-8")
        run("import", "in.csv", "--annotator", annotator)

    return import_rows


def problem_kinds(run):
    return [problem["kind"] for problem in run("check", "--json")["problems"]]


def exported(run):
    run("export", "-f", "jsonl", "-o", "out.jsonl")
    rows = map(json.loads, Path("out.jsonl").read_text().splitlines())
    return [(row["caption"], row["status"]) for row in rows]


def edit(project, annotator, make):
    video = project.require_video("v")
    record(project, annotator, video.id, "Edit", make(*project.load_events(video.id, annotator)))


@pytest.mark.parametrize(
    "theirs", [["v,0,4,A cat runs."], ["v,0,3,A dog runs."], ["v,0,4,A dog runs.", "v,6,8,More."]]
)
def test_conflicting_labels_fail_the_check_until_they_are_settled(run, enter, theirs):
    enter("a", "v,0,4,A dog runs.")
    enter("b", *theirs)
    assert "1 unsettled" in run("check", "--strict", code=1)
    run("settle", *(f"--take={case['case']}=b" for case in run("settle", "--json")))
    run("check", "--strict")


def test_labels_that_nobody_disputes_pass_the_check(run, enter):
    enter("a", "v,0,4,A dog runs.", "own,0,1,A cat sits.")
    enter("b", "v,0,4,A dog runs.")
    run("check", "--strict")


def test_settling_keeps_the_status_of_imported_events(run, enter, project):
    enter("a", "v,4,8,Second.", "v,0,4,First.")
    edit(project, "a", lambda _, second: [edits.reword(second, "Changed.")])
    run("settle", "--easy")
    assert exported(run) == [("First.", "imported"), ("Changed.", "edited")]
    run("export", "-f", "jsonl", "-o", "1.jsonl", "--manifest", "1")
    shares = json.loads(Path("1.manifest.json").read_text())["shares"]
    assert (shares["imported"], shares["edited"], shares["written"]) == (0.5, 0.5, 0)


def test_changes_to_one_imported_event_combine_into_an_edited_one(run, enter, project):
    for name in "ab":
        enter(name, "v,0,4,First.")
    edit(project, "a", lambda event: [edits.reword(event, "Changed.")])
    edit(project, "b", lambda event: [edits.retime(accepted(event), span(0, 3))])
    run("settle", "--easy")
    assert exported(run) == [("Changed.", "edited")]


def test_each_new_choice_for_a_case_brings_its_own_status(run, enter, project):
    enter("a", "v,0,4,By a.")
    enter("b", "v,0,4,By b.")
    written = edits.add(span(0, 4))
    record(project, "c", project.require_video("v").id, "Add", [written])
    edit(project, "c", lambda event: [edits.reword(event, "By c.")])
    [case] = run("settle", "--json")
    statuses = {"a": "imported", "b": "imported", "c": "written"}
    for name in "cabca":
        run("settle", f"--take={case['case']}={name}")
        assert exported(run) == [(f"By {name}.", statuses[name])]
    run("settle", f"--take={case['case']}=neither")
    edit(project, "consensus", lambda rejected: [edits.accept(rejected)])
    assert exported(run) == [("By a.", "imported")]


def test_the_later_of_two_leads_choices_wins_a_merge(run, enter, dvcapp):
    enter("a", "v,0,4,By a.")
    enter("b", "v,0,4,By b.")
    dvcapp("merge", "work.dvcproj", "-p", "copy.dvcproj")
    [case] = run("settle", "--json")
    run("settle", f"--take={case['case']}=a")
    dvcapp("settle", "-p", "copy.dvcproj", f"--take={case['case']}=b")
    run("merge", "copy.dvcproj")
    assert exported(run) == [("By b.", "imported")]


def test_splitting_or_merging_imported_events_edits_them(run, enter, project):
    enter("a", "v,0,4,One.")
    edit(project, "a", lambda event: edits.split(accepted(event), 2_000_000))
    assert exported(run) == [("One.", "edited")] * 2
    edit(project, "a", edits.merge)
    video = project.require_video("v")
    [merged] = project.load_events(video.id, "a")
    assert merged.status != "written"
    history = project.history.event_history(video.id, "a", merged)
    assert [entry.revision.span.seconds for entry in history] == [(0, 4), (0, 2), (2, 4), (0, 4)]


def test_packages_say_which_labels_they_leave_out(run, enter):
    enter("imported", "v,0,4,One.", "w,0,4,Two.")
    enter("a", "v,0,4,Mine.")
    said = run("package", "--to", "a", "-o", "out")
    assert 'left out: 2 labels by "imported". ' in said
    assert "--drafts" in said


def test_two_annotators_never_share_a_package(run, enter):
    enter("a", "v,0,4,One.")
    assert "would share this file" in run("package", "--to=Ann", "--to=ann", "-o", "out", code=1)


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_skipped_video_is_not_unreviewed(run, project, has_begun):
    video = add_video(project)
    add_run(project, video, [draft(0, 4, "One."), draft(4, 8, "Two.")])
    if has_begun:
        edit(project, "a", lambda first, _: [edits.reject(first)])
    conclude(project, "a", video.id, "Skip", SKIPPED)
    run("check", "--strict")
    for options in ([], ["--annotator", "a"]):
        assert "Unreviewed" not in run("export", "-f", "jsonl", "-o", "-", *options)
    assert project.load_review_progress([video], "a")[video.id].undecided == 0

    edit(project, "b", lambda first, _: [edits.accept(first)])
    assert problem_kinds(run) == ["unreviewed"]
    project.history.undo("b")
    conclude(project, "a", video.id, "Reopen", VideoDecision("reopened"))
    assert "unreviewed" in problem_kinds(run)


def files_below(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("change", ["v,4,8,Two.", "new,0,4,Two."])
@pytest.mark.parametrize(
    ("name", "output"), [("jsonl", "out/set.jsonl"), ("vtt", "out"), ("huggingface", "out")]
)
def test_a_published_version_never_gets_other_content(run, enter, name, output, change):
    enter("a", "v,0,4,One.", "w,0,4,One.")
    publish = "export", "-f", name, "-o", output, "--manifest"
    first_warnings = run(*publish, "1.0").count("Warning")  # a dataset card lacks its licence
    assert run(*publish, "1.0").count("Warning") == first_warnings == int(name == "huggingface")
    published = files_below("out")
    enter("a", change)
    assert '"1.0" is already published' in run(*publish, "1.0", code=1)
    assert files_below("out") == published
    run(*publish, "1.1")
    enter("a", "w,8,9,Three.")
    assert 'published version "1.1" are replaced' in run(*publish[:-1])


@pytest.mark.parametrize(
    "splits",
    [
        ["训练", "测试"],
        ["val-1", "val_1", "val 1"],
        ["all", "all_"],
        ["unassigned", ""],
        ["किताब", "कीताब"],
        ["长" * 100 + "a", "长" * 100 + "b"],
    ],
)
def test_each_split_gets_its_own_file(run, enter, splits):
    enter("a", *(f"v{n},0,1,Text.,{split}" for n, split in enumerate(splits)))
    run("export", "-f", "huggingface", "-o", "set")
    files = list(Path("set").glob("*/events.jsonl"))
    assert [len(path.read_text().splitlines()) for path in files] == [1] * len(splits)


def test_splits_in_another_alphabet_load_in_datasets(run, enter):
    from datasets import load_dataset

    enter("a", "a,0,1,x,训练", "b,0,1,y,测试")
    run("export", "-f", "huggingface", "-o", "set")
    loaded = load_dataset("./set", cache_dir="cache")
    assert {name: list(rows["caption"]) for name, rows in loaded.items()} == {
        "训练": ["x"],
        "测试": ["y"],
    }


KILLED_AT_THE_FIRST_SYNC = """
import os, sys
from dvcapp.__main__ import main
os.fsync = lambda _: os.kill(os.getpid(), int(sys.argv[1]))
main(sys.argv[2:])
"""


@needs_posix
@pytest.mark.parametrize(
    ("signal_name", "exists"), [("SIGKILL", False), ("SIGKILL", True), ("SIGTERM", True)]
)
def test_a_killed_folder_export_leaves_no_litter(run, enter, project, signal_name, exists):
    enter("a", *(f"v{n},0,1,Text." for n in range(20)))
    Path("parent/out" if exists else "parent").mkdir(parents=True)
    export = "export", "-f", "vtt", "-o", "parent/out"
    number = str(getattr(signal, signal_name).value)
    command = [sys.executable, "-c", KILLED_AT_THE_FIRST_SYNC, number, *export, "-p", project.path]
    assert subprocess.run(command, check=False).returncode != 0
    leftovers = list(Path("parent").rglob("*.part"))
    assert len(leftovers) == (1 if signal_name == "SIGKILL" else 0)
    assert not list(Path("parent/out").glob("*.vtt"))
    run(*export)
    assert {path.suffix for path in files_below("parent")} == {".vtt"}
    assert not list(Path("parent").rglob("*.part"))


def test_webvtt_has_no_cue_without_a_length(run, enter, project):
    enter("a", "v,1,1,Empty.", "v,3,2,Reversed.", "v,4,5,Good.", "v,6,7,Tiny.")
    edit(project, "a", lambda *events: [edits.retime(accepted(events[-1]), span(6, 6.0004))])
    said = run("export", "-f", "vtt", "-o", "v.vtt")
    assert Path("v.vtt").read_text() == "WEBVTT\n\n00:00:04.000 --> 00:00:05.000\nGood.\n"
    assert said.count("v: left out") == 3
    assert run("export", "-f", "srt", "-o", "v.srt").count("no player shows") == 3


def test_elan_gets_the_name_of_the_video_file_as_it_is(run, enter, clip):
    name = "café 猫 & 100% #1"
    clip.rename(f"{name}.mp4")
    enter("a", f"{name},0,1,Text.")
    run("relink", ".")
    run("export", "-f", "eaf", "-o", "out.eaf")
    media = ElementTree.parse("out.eaf").find("HEADER/MEDIA_DESCRIPTOR")
    assert media.get("RELATIVE_MEDIA_URL") == f"./{name}.mp4"
    assert media.get("MEDIA_URL") == f"file:///{name}.mp4"
    run("import", "out.eaf", "--annotator", "b")
    with Project(Path("work.dvcproj")) as reopened:
        assert [video.name for video in reopened.videos.all()] == [name]


def test_control_characters_never_reach_the_terminal(run, project, monkeypatch):
    controls = "\x1b[2J\x07\x08\x9b\x7f\u202e"
    video = add_video(project, "v")
    add_run(project, video, [draft(0, 4, f"It ends{controls} with a")])
    for name in "ab":
        edit(project, name + controls, lambda e, name=name: [edits.reword(e, name + e.text)])
    [case] = run("settle", "--json")
    outputs = [
        *(run(command) for command in ("check", "settle", "agreement", "sample")),
        run("settle", f"--take={case['case']}=nobody", code=2),
        run("export", "-f", "csv", "-o", "-", "--annotator", "nobody", code=1),
    ]
    assert controls in run("export", "-f", "csv", "-o", "-")  # a pipe gets the exact file
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    outputs.append(run("export", "-f", "csv", "-o", "-"))
    for output in outputs:
        assert r"\x1b[2J" in output
        assert set(output).isdisjoint("\x07\x08\x9b\x7f\u202e")
        assert "\x1b[2J" not in output


def test_an_option_that_is_given_twice_is_not_dropped_in_silence(run, enter):
    enter("a", "v,0,4,One.", "w,0,4,Two.")
    said = run("export", "-f", "csv", "-o", "-", "--video", "v", "--video=w")
    assert "--video was given 2 times" in said
    assert "was given" not in run("package", "--to", "a", "--to", "b", "-o", "out")
