"""Kill dvcapp with SIGKILL at random moments, and check that no confirmed edit is lost.

With `-m long`, editing, importing, merging, migrating and exporting are each killed 200 times, and
drafting 40 times. A command that ends before its kill is run again, so every kill lands in the
middle of the work. Add `-s` to see what the kills left behind.
"""

import json
import multiprocessing
import os
import random
import shutil
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest
from compatibility.contents import contents_of, lacks, query
from helpers import add_run, add_video, draft, record
from safety import victim

from dvcapp import api
from dvcapp.core.annotation import edits
from dvcapp.core.annotation.templates import TEMPLATES
from dvcapp.plugins import COMMANDS, FORMATS
from dvcapp.store.backups import list_backups
from dvcapp.store.project import Project
from dvcapp.system.spawning import start_process
from dvcapp.workflows import editing

FORMAT_1 = Path(__file__).parents[1] / "compatibility" / "format-1"
VIDEO_COUNT = 100
EVENTS_PER_VIDEO = 5
EVENT_COUNT = VIDEO_COUNT * EVENTS_PER_VIDEO
START_TIMEOUT_S = 120

# Importing takes longer than all the rest of a kill, so victims are forked from a process that has
# imported everything. Only on Linux is that safe.
if sys.platform == "linux":
    PROCESSES = multiprocessing.get_context("forkserver")
    targets = [COMMANDS.built_in[name] for name in ("analyze", "export", "import", "merge")]
    targets += FORMATS.built_in.values()
    targets += [f"dvcapp.{name}" for name in ("__main__", "api.project", "cli.program")]
    targets += ["dvcapp.ui.application", "PySide6.QtTest"]
    PROCESSES.set_forkserver_preload([target.partition(":")[0] for target in targets])
else:
    PROCESSES = multiprocessing.get_context("spawn")


def kill_counts(long):
    return pytest.mark.parametrize("kills", [2, pytest.param(long, marks=pytest.mark.long)])


class VictimRun(NamedTuple):
    lines: list[str]  # the complete lines that it printed
    seconds: float
    was_interrupted: bool


class Killer:
    """Runs activities of victim.py, each on a fresh data folder, and counts what is left."""

    def __init__(self, folder):
        self._folder = folder
        self._output = folder / "victim"
        self.outcomes = Counter()

    def run(self, activity, arguments, kill_after_s=None, wait_for_line=False):
        """Run an activity. The clock starts when it is ready or, if asked, at its first line."""
        shutil.rmtree(os.environ["DVCAPP_DATA"], ignore_errors=True)
        pipe, victims_end = PROCESSES.Pipe()
        process = PROCESSES.Process(
            target=victim.run,
            args=(activity, arguments, dict(os.environ), self._output, victims_end),
        )
        start_process(process)
        victims_end.close()
        try:
            assert receive(pipe, START_TIMEOUT_S) == "ready", self._printed(".err")
            while wait_for_line and not self._printed(".out") and process.is_alive():
                time.sleep(0.002)
            started_s = time.monotonic()
            is_done = receive(pipe, kill_after_s) == "done"
            seconds = time.monotonic() - started_s
        finally:
            process.kill()
            process.join()
        was_interrupted = not is_done and receive(pipe, 0) != "done"
        assert "Error" not in self._printed(".err"), self._printed(".err")
        *complete_lines, _ = self._printed(".out").split("\n")
        return VictimRun(complete_lines, seconds, was_interrupted)

    def kill_repeatedly(self, kills, activity, arguments, reset_files, seconds=None, **options):
        """Each time, reset the files, kill the activity, and yield the lines that it had printed.

        The kills are spread over `seconds`, or else over the time that the activity takes.
        """
        rng = random.Random(kills)
        if seconds is None:
            reset_files()
            seconds = self.run(activity, arguments, **options).seconds
        while kills:
            reset_files()
            run = self.run(activity, arguments, rng.uniform(0, seconds), **options)
            if run.was_interrupted:
                kills -= 1
                self.outcomes["kills"] += 1
                self.outcomes["journals left"] += any(self._folder.glob("**/*.dvcproj-journal"))
                yield run.lines
                seconds *= 1.01  # so that a slow run's last moments are reached too
            else:
                seconds *= 0.95

    def _printed(self, suffix):
        return self._output.with_suffix(suffix).read_text(encoding="utf-8", errors="replace")


def receive(pipe, timeout_s):
    """Return the victim's next message, or None if it sends none in time or has died."""
    try:
        return pipe.recv() if pipe.poll(timeout_s) else None
    except (EOFError, OSError):
        return None


@pytest.fixture
def killer(tmp_path):
    yield (killer := Killer(tmp_path))
    print(dict(killer.outcomes))


def resetter(path):
    """Return a function that puts a project back in its present state."""
    content = path.read_bytes()

    def reset():
        Path(f"{path}-journal").unlink(missing_ok=True)
        path.write_bytes(content)

    return reset


def events_of_intact_project(path):
    with Project(path) as project:
        assert project.database.check_integrity() == []
    return api.events(path)


def read_files(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.fixture
def reset_project(project):
    """Give the project tracks, fields and one saved edit, and return its `resetter`."""
    editing.save_schema(project, TEMPLATES["robot-subtasks"])
    video = add_video(project)
    add_run(project, video, [draft(0, 4, "A draft.")])
    [event] = project.load_events(video.id, "me")
    record(project, "me", video.id, "Edit", [edits.reword(event, "Confirmed.")])
    return resetter(project.path)


@pytest.fixture
def labels_file(tmp_path):
    """Events with fields on two tracks. The project lacks one of the tracks, and the field."""
    rows = []
    for video in range(VIDEO_COUNT):
        for n in range(EVENTS_PER_VIDEO):
            row = {"video_id": str(video), "start": n, "end": n + 1, "caption": f"Step {n}."}
            rows.append(row | {"track": "camera" if n == 0 else "", "fields": {"number": n}})
    path = tmp_path / "labels.jsonl"
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


@pytest.fixture
def other_project(labels_file, dvcapp, tmp_path):
    path = tmp_path / "theirs.dvcproj"
    assert dvcapp("import", labels_file, "-p", path)[0] == 0
    return path


@kill_counts(long=100)
@pytest.mark.parametrize("activity", [victim.edit_in_window, victim.edit_in_script])
def test_editing(kills, activity, killer, project, reset_project):
    """Every confirmed edit is there, in order, and at most one more."""
    options = {"seconds": 0.2, "wait_for_line": True}
    for lines in killer.kill_repeatedly(kills, activity, [project.path], reset_project, **options):
        with Project(project.path) as reopened:
            assert reopened.database.check_integrity() == []
            revisions = reopened.history.revisions(reopened.require_video("v").id, "me")
        saved = [[each.text, each.track, each.fields] for each in revisions]
        confirmed = [["Confirmed.", "", {}], *map(json.loads, lines)]
        assert lines
        assert confirmed in (saved, saved[:-1])
        killer.outcomes["confirmed edits"] += len(lines)


@kill_counts(long=200)
@pytest.mark.parametrize("command", ["import", "merge"])
def test_importing_and_merging(
    kills, command, killer, project, reset_project, labels_file, other_project, dvcapp
):
    """All the events arrive with their new track, or nothing does, and a repeat doubles none."""
    source = labels_file if command == "import" else other_project
    arguments = [command, source, "-p", project.path]
    for lines in killer.kill_repeatedly(kills, victim.command, arguments, reset_project):
        captions = [event["caption"] for event in events_of_intact_project(project.path)]
        assert "Confirmed." in captions
        added_count = len(captions) - 1
        assert added_count in (0, EVENT_COUNT)
        if lines:  # it had reported success
            assert added_count == EVENT_COUNT
        has_new_track = "camera" in [track.name for track in project.settings.schema.tracks]
        assert has_new_track == (added_count > 0)
        killer.outcomes["committed"] += added_count > 0
        assert dvcapp(*arguments)[0] == 0
        assert len(events_of_intact_project(project.path)) == 1 + EVENT_COUNT


@kill_counts(long=200)
def test_migrating(kills, killer, tmp_path):
    """The project is whole in either format, and is never upgraded without a whole backup."""
    path = Path(shutil.copy(FORMAT_1 / "project.dvcproj", tmp_path))
    expected = json.loads((FORMAT_1 / "expected.json").read_bytes())["project"]
    original_rows = query(path, "SELECT * FROM revision")
    for lines in killer.kill_repeatedly(kills, victim.migrate, [path], resetter(path)):
        contents = contents_of(path)
        assert query(path, "PRAGMA integrity_check") == [("ok",)]
        assert lacks(contents, expected) == []
        if lines:
            assert [event["caption"] for event in contents["events"]["me"]] == ["The first change."]
        [(version,)] = query(path, "PRAGMA user_version")
        backups = list_backups(path)
        assert version == 1 or "before format 2" in [backup.note for backup in backups]
        for backup in backups:
            assert query(backup.path, "SELECT * FROM revision") == original_rows
        killer.outcomes[f"in format {version}"] += 1
        with api.open_project(path, annotator="me") as handle:
            handle.add_event("soup", 1, 2, "The next change.")
        assert query(path, "PRAGMA user_version") == [(2,)]


@kill_counts(long=40)
def test_drafting(kills, killer, project, reset_project, toy_models, toy_video, tmp_path):
    spans = {"boxes": {"timestamps": [[n / 5, n / 5 + 5] for n in range(80)]}}
    segments = tmp_path / "spans.json"
    segments.write_text(json.dumps(spans))
    options = ["-p", project.path, "--model", toy_models[0], "--segments", segments]
    arguments = ["analyze", toy_video, *options]
    runs = killer.kill_repeatedly(
        kills, victim.command, arguments, reset_project, wait_for_line=True
    )
    for lines in runs:
        events = events_of_intact_project(project.path)
        assert [event["caption"] for event in events] == ["Confirmed."]
        drafts = api.traces(project.path, "boxes")
        saved = {f"boxes\t{d['start']:.3f}\t{d['end']:.3f}\t{d['caption']}" for d in drafts}
        assert lines
        assert set(lines) <= saved
        assert all(each["attention"] for each in drafts)


@kill_counts(long=50)
@pytest.mark.parametrize("format_name", ["jsonl", "csv", "vtt", "huggingface"])
def test_exporting(kills, format_name, killer, other_project, dvcapp, tmp_path):
    """Each file is either the old one or the new, and a repeat removes any temporary file."""
    folder = tmp_path / "exports"
    folder.mkdir()
    target = folder / (f"out.{format_name}" if format_name in ("jsonl", "csv") else "out")
    if format_name == "vtt":
        target.mkdir()
    arguments = ["export", "-p", other_project, "-f", format_name, "-o", target]
    assert dvcapp(*arguments, "--video", "7")[0] == 0
    old_export = shutil.copytree(folder, tmp_path / "old")
    assert dvcapp(*arguments)[0] == 0
    old_files = read_files(old_export)
    new_files = read_files(folder)
    project_content = other_project.read_bytes()

    def reset_export():
        shutil.rmtree(folder)
        shutil.copytree(old_export, folder)

    for _ in killer.kill_repeatedly(kills, victim.command, arguments, reset_export):
        assert other_project.read_bytes() == project_content
        files = read_files(folder)
        assert old_files.keys() <= files.keys()
        for name, content in files.items():
            assert ".dvcapp-" in name or content in (old_files.get(name), new_files.get(name))
        killer.outcomes["temporary files left"] += any(folder.rglob(".dvcapp-*"))
        killer.run(victim.command, arguments)
        if os.name == "posix":  # on Windows, temporary files stay for a week
            assert read_files(folder) == new_files
