"""A full disk, and two programs at one project."""

import json
import resource
import subprocess
import sys

import pytest
from helpers import add_run, add_video, draft, record, span

from dvcapp import api
from dvcapp.core.annotation import edits
from dvcapp.store.project import Project


def labels(path, videos, events=50):
    entry = {"timestamps": [[n, n + 1] for n in range(events)], "sentences": ["Words."] * events}
    path.write_text(json.dumps(dict.fromkeys(videos, entry)))
    return path


def with_room(size, *arguments):
    """Run a command for which no file can grow past `size`."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    command = [sys.executable, "-B", "-m", "dvcapp", *arguments]
    return subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)


def test_a_full_disk_changes_neither_project_nor_export(project, dvcapp, tmp_path):
    add_video(project)
    before, file = project.path.read_bytes(), labels(tmp_path / "in.json", range(200))
    ran = with_room(len(before) + 50_000, "import", file, "-p", project.path)
    assert ran.returncode == 1
    assert f"{project.path}: the disk" in ran.stderr
    assert api.events(project.path) == []
    assert project.path.read_bytes() == before
    assert dvcapp("import", file, "-p", project.path)[0] == 0
    (old := tmp_path / "out" / "old.csv").parent.mkdir()
    old.write_text("Old")
    ran = with_room(10_000, "export", "-p", project.path, "-f", "csv", "-o", old)
    assert (ran.returncode, f"{old}: it cannot be written" in ran.stderr) == (1, True)
    assert [path.read_text() for path in old.parent.iterdir()] == ["Old"]


@pytest.mark.parametrize("exists", [True, False])
def test_commands_and_edits_at_the_same_time_all_arrive(tmp_path, exists):
    path, edited = tmp_path / "shared.dvcproj", 0
    with Project(path, create=True) as project:
        video = add_video(project) if exists else None
        files = [labels(tmp_path / f"{n}.json", [f"{n}-{k}" for k in range(40)]) for n in range(2)]
        command = [sys.executable, "-m", "dvcapp", "import", "-p", path]
        others = [subprocess.Popen([*command, file], stdout=subprocess.DEVNULL) for file in files]
        video = video or add_video(project)
        while any(other.poll() is None for other in others):
            record(project, "me", video.id, "Add", [edits.add(span(edited, edited + 1))])
            add_run(project, video, [draft(0, 1, "A draft.")], suggests=True)
            edited += 1
        assert [other.returncode for other in others] == [0, 0]
        assert len(project.load_events(video.id, "me")) == edited > 0
        assert project.database.check_integrity() == []
    assert len(api.events(path, annotator="imported")) == 2 * 40 * 50
