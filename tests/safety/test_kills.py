"""Kill dvcapp with SIGKILL at random moments, and check that no saved work is lost.

Each activity is killed twice, or forty times with `-m long`. A command that ends before its kill
is run again, so every kill lands in the middle of the work.
"""

import json
import math
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest
from helpers import add_run, add_video, draft, record

from dvcapp import api
from dvcapp.core.annotation import edits
from dvcapp.store.project import Project

pytestmark = pytest.mark.parametrize("kills", [2, pytest.param(40, marks=pytest.mark.long)])
VIDEO_COUNT = 300
EVENTS_PER_VIDEO = 5
EVENT_COUNT = VIDEO_COUNT * EVENTS_PER_VIDEO


class VictimRun(NamedTuple):
    lines: list[str]  # the complete lines that it printed
    seconds: float
    was_interrupted: bool


def run_victim(arguments, kill_after_s=None, wait_for_lines=0):
    """Run victim.py. The clock, and any wait for the kill, start after `wait_for_lines` lines."""
    command = [sys.executable, Path(__file__).with_name("victim.py"), *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as victim:
        assert victim.stdout.readline() == b"ready\n", victim.stderr.read()
        lines = [victim.stdout.readline() for _ in range(wait_for_lines)]
        started_s = time.monotonic()
        if kill_after_s is not None:
            time.sleep(kill_after_s)
            victim.kill()
        was_interrupted = True
        for line in iter(victim.stdout.readline, b""):
            if line == b"done\n":
                was_interrupted = False
                break
            lines.append(line)
        seconds = time.monotonic() - started_s
        # This read returns only once the model process, which shares the pipe, has gone too.
        errors = victim.stderr.read()
        assert b"Error" not in errors, errors
    complete_lines = [line.decode().removesuffix("\n") for line in lines if line.endswith(b"\n")]
    return VictimRun(complete_lines, seconds, was_interrupted)


def kill_repeatedly(kills, arguments, reset_files, wait_for_lines=0):
    """Time a command. Then, each time, reset its files, kill it, and yield what it had printed."""
    rng = random.Random(kills)
    reset_files()
    seconds = run_victim(arguments, wait_for_lines=wait_for_lines).seconds
    while kills:
        reset_files()
        run = run_victim(arguments, rng.uniform(0, seconds), wait_for_lines)
        if run.was_interrupted:
            kills -= 1
            yield run.lines
        else:
            seconds *= 0.95


def events_of_intact_project(path):
    with Project(path) as project:
        assert project.database.check_integrity() == []
    return api.events(path)


def read_files(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.fixture
def reset_project(project):
    """Give the project one saved edit, and return a function that puts it back in that state."""
    video = add_video(project)
    add_run(project, video, [draft(0, 4, "A draft.")])
    [event] = project.load_events(video.id, "me")
    record(project, "me", video.id, "Edit", [edits.reword(event, "Confirmed.")])
    content = project.path.read_bytes()
    return lambda: project.path.write_bytes(content)


@pytest.fixture
def labels_file(tmp_path):
    entry = {
        "duration": 9,
        "timestamps": [[n, n + 1] for n in range(EVENTS_PER_VIDEO)],
        "sentences": [f"Step {n}." for n in range(EVENTS_PER_VIDEO)],
    }
    path = tmp_path / "labels.json"
    path.write_text(json.dumps(dict.fromkeys(range(VIDEO_COUNT), entry)))
    return path


@pytest.fixture
def other_project(labels_file, dvcapp, tmp_path):
    path = tmp_path / "theirs.dvcproj"
    assert dvcapp("import", labels_file, "-p", path)[0] == 0
    return path


@pytest.mark.usefixtures("reset_project")
def test_editing(kills, project):
    rng = random.Random(kills)
    confirmed = set()
    for _ in range(kills):
        run = run_victim(["edit", project.path], kill_after_s=rng.uniform(0, 0.3), wait_for_lines=1)
        confirmed.update(run.lines)
        assert len(events_of_intact_project(project.path)) == 1
        saved = project.history.revisions(project.require_video("v").id, "me")
        assert confirmed <= {revision.text for revision in saved}
    assert len(confirmed) >= kills


@pytest.mark.parametrize("command", ["import", "merge"])
def test_importing_and_merging(
    kills, command, project, reset_project, labels_file, other_project, dvcapp
):
    source = labels_file if command == "import" else other_project
    arguments = [command, source, "-p", project.path]
    for lines in kill_repeatedly(kills, arguments, reset_project):
        captions = [event["caption"] for event in events_of_intact_project(project.path)]
        assert "Confirmed." in captions
        added_count = len(captions) - 1
        if lines:  # it had reported success
            assert added_count == EVENT_COUNT
        else:
            assert added_count in (0, EVENT_COUNT)
        assert dvcapp(*arguments)[0] == 0
        assert len(events_of_intact_project(project.path)) == 1 + EVENT_COUNT


def test_drafting(kills, project, reset_project, toy_models, toy_video, tmp_path):
    spans = {"boxes": {"timestamps": [[n / 5, n / 5 + 5] for n in range(80)]}}
    segments = tmp_path / "spans.json"
    segments.write_text(json.dumps(spans))
    options = ["-p", project.path, "--model", toy_models[0], "--segments", segments]
    arguments = ["analyze", toy_video, *options]
    for lines in kill_repeatedly(kills, arguments, reset_project, wait_for_lines=1):
        events = events_of_intact_project(project.path)
        assert [event["caption"] for event in events] == ["Confirmed."]
        drafts = api.traces(project.path, "boxes")
        saved = {f"boxes\t{d['start']:.3f}\t{d['end']:.3f}\t{d['caption']}" for d in drafts}
        assert lines
        assert set(lines) <= saved
        assert all(each["attention"] for each in drafts)


@pytest.mark.parametrize("format_name", ["jsonl", "vtt", "huggingface"])
def test_exporting(kills, format_name, other_project, dvcapp, tmp_path):
    """Each file is either the old one or the new, and a repeat removes any temporary file."""
    folder = tmp_path / "exports"
    folder.mkdir()
    target = folder / ("out.jsonl" if format_name == "jsonl" else "out")
    if format_name == "vtt":
        target.mkdir()
    arguments = ["export", "-p", other_project, "-f", format_name, "-o", target]
    assert dvcapp(*arguments, "--video", "7")[0] == 0
    old_export = shutil.copytree(folder, tmp_path / "old")
    assert dvcapp(*arguments)[0] == 0
    old_files = read_files(old_export)
    new_files = read_files(folder)

    def reset_export():
        shutil.rmtree(folder)
        shutil.copytree(old_export, folder)

    kills_per_format = math.ceil(kills / 3)
    for _ in kill_repeatedly(kills_per_format, arguments, reset_export):
        for name, content in read_files(folder).items():
            assert ".dvcapp-" in name or content in (old_files.get(name), new_files.get(name))
        run_victim(arguments)
        assert read_files(folder) == new_files
