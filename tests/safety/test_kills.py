"""SIGKILL at random moments: two for each activity, or forty with `-m long`.

A command that ends before its kill is run again, so every kill lands within the work.
"""

import json
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import add_run, add_video, draft, record

from dvcapp import api
from dvcapp.core.annotation import edits
from dvcapp.store.project import Project

pytestmark = pytest.mark.parametrize("kills", [2, pytest.param(40, marks=pytest.mark.long)])
VIDEOS, EVENTS = 300, 5


def run(arguments, after_s=None, skip=0):
    """Return the lines printed after the first `skip`, and how long that took. Perhaps kill."""
    command = [sys.executable, Path(__file__).with_name("victim.py"), *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as victim:
        assert victim.stdout.readline() == b"ready\n", victim.stderr.read()
        lines, began = [victim.stdout.readline() for _ in range(skip)], time.monotonic()
        if after_s is not None:
            time.sleep(after_s)
            victim.kill()
        while (line := victim.stdout.readline()) and line != b"done\n":
            lines.append(line)
        seconds = time.monotonic() - began
        # This ends only once the model process, which shares the pipe, has gone too.
        assert b"Error" not in (errors := victim.stderr.read()), errors
    return [each.decode()[:-1] for each in lines if each.endswith(b"\n")], seconds, not line


def killed(kills, arguments, reset, skip=0):
    """Time a command. Then, each time, reset its files, kill it, and yield what it had printed."""
    reset()
    dice, (_, seconds, _) = random.Random(kills), run(arguments, skip=skip)
    while kills:
        reset()
        lines, _, cut_short = run(arguments, dice.uniform(0, seconds), skip)
        if cut_short:
            kills -= 1
            yield lines
        else:
            seconds *= 0.95


def whole(path):
    with Project(path) as project:
        assert project.database.check_integrity() == []
    return api.events(path)


def tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.fixture
def start(project):
    """A project with one confirmed edit, and a way to put it back."""
    add_run(project, video := add_video(project), [draft(0, 4, "A draft.")])
    [event] = project.load_events(video.id, "me")
    record(project, "me", video.id, "Edit", [edits.reword(event, "Confirmed.")])
    content = project.path.read_bytes()
    return lambda: project.path.write_bytes(content)


@pytest.fixture
def labels(tmp_path):
    times, texts = [[n, n + 1] for n in range(EVENTS)], [f"Step {n}." for n in range(EVENTS)]
    entry = {"duration": 9, "timestamps": times, "sentences": texts}
    (path := tmp_path / "labels.json").write_text(json.dumps(dict.fromkeys(range(VIDEOS), entry)))
    return path


@pytest.fixture
def theirs(labels, dvcapp, tmp_path):
    path = tmp_path / "theirs.dvcproj"
    assert dvcapp("import", labels, "-p", path)[0] == 0
    return path


def test_editing(kills, project, start):
    dice, confirmed = random.Random(kills), set()
    for _ in range(kills):
        confirmed |= set(run(["edit", project.path], dice.uniform(0, 0.3), skip=1)[0])
        assert len(whole(project.path)) == 1
        saved = project.history.revisions(project.require_video("v").id, "me")
        assert confirmed <= {revision.text for revision in saved}
    assert len(confirmed) >= kills


@pytest.mark.parametrize("command", ["import", "merge"])
def test_taking_in(kills, command, project, start, labels, theirs, dvcapp):
    arguments = [command, labels if command == "import" else theirs, "-p", project.path]
    for lines in killed(kills, arguments, start):
        captions = [event["caption"] for event in whole(project.path)]
        assert "Confirmed." in captions
        assert len(captions) - 1 in ({VIDEOS * EVENTS} if lines else {0, VIDEOS * EVENTS})
        assert dvcapp(*arguments)[0] == 0
        assert len(whole(project.path)) - 1 == VIDEOS * EVENTS


def test_drafting(kills, project, start, toy_models, toy_video, tmp_path):
    spans = {"boxes": {"timestamps": [[n / 5, n / 5 + 5] for n in range(80)]}}
    (segments := tmp_path / "spans.json").write_text(json.dumps(spans))
    options = "-p", project.path, "--model", toy_models[0], "--segments", segments
    for lines in killed(kills, ["analyze", toy_video, *options], start, skip=1):
        assert [event["caption"] for event in whole(project.path)] == ["Confirmed."]
        drafts = api.traces(project.path, "boxes")
        saved = {f"boxes\t{d['start']:.3f}\t{d['end']:.3f}\t{d['caption']}" for d in drafts}
        assert lines
        assert set(lines) <= saved
        assert all(each["attention"] for each in drafts)


@pytest.mark.parametrize("form", ["jsonl", "vtt", "huggingface"])
def test_exporting(kills, form, theirs, dvcapp, tmp_path):
    """Each file is the old one or the new, and a repeat clears away any hidden scratch file."""
    folder = tmp_path / "exports"
    target = folder / ("out.jsonl" if form == "jsonl" else "out")
    arguments = ["export", "-p", theirs, "-f", form, "-o", target]
    (target if form == "vtt" else folder).mkdir(parents=True)
    assert dvcapp(*arguments, "--video", "7")[0] == 0
    old = shutil.copytree(folder, tmp_path / "old")
    assert dvcapp(*arguments)[0] == 0
    before, after = tree(old), tree(folder)

    def reset():
        shutil.rmtree(folder)
        shutil.copytree(old, folder)

    for _ in killed(-(-kills // 3), arguments, reset):
        for name, content in tree(folder).items():
            assert ".dvcapp-" in name or content in (before.get(name), after.get(name))
        run(arguments)
        assert tree(folder) == after
