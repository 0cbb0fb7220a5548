"""A project survives a full disk, and several programs writing to it at once."""

import json
import subprocess
import sys

import pytest
from helpers import add_run, add_video, draft, needs_posix, record, span

from dvcapp import api
from dvcapp.core.annotation import edits
from dvcapp.store.project import Project


def write_labels(path, videos, events=50):
    entry = {"timestamps": [[n, n + 1] for n in range(events)], "sentences": ["Words."] * events}
    path.write_text(json.dumps(dict.fromkeys(videos, entry)))
    return path


def run_with_file_size_limit(size, *arguments):
    """Run a command for which no file can grow past `size`."""
    import resource  # Windows lacks it

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    command = [sys.executable, "-B", "-m", "dvcapp", *arguments]
    return subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)


@needs_posix
def test_a_full_disk_changes_neither_project_nor_export(project, dvcapp, tmp_path):
    add_video(project)
    before = project.path.read_bytes()
    file = write_labels(tmp_path / "in.json", range(200))
    result = run_with_file_size_limit(len(before) + 50_000, "import", file, "-p", project.path)
    assert result.returncode == 1
    assert f"{project.path}: the disk" in result.stderr
    assert api.events(project.path) == []
    assert project.path.read_bytes() == before
    assert dvcapp("import", file, "-p", project.path)[0] == 0
    old = tmp_path / "out" / "old.csv"
    old.parent.mkdir()
    old.write_text("Old")
    result = run_with_file_size_limit(10_000, "export", "-p", project.path, "-f", "csv", "-o", old)
    assert result.returncode == 1
    assert f"{old}: it cannot be written" in result.stderr
    assert [path.read_text() for path in old.parent.iterdir()] == ["Old"]


@pytest.mark.parametrize("exists", [True, False])
def test_commands_and_edits_at_the_same_time_all_arrive(tmp_path, exists):
    path = tmp_path / "shared.dvcproj"
    edit_count = 0
    with Project(path, create=True) as project:
        video = add_video(project) if exists else None
        files = [
            write_labels(tmp_path / f"{n}.json", [f"{n}-{k}" for k in range(40)]) for n in range(2)
        ]
        command = [sys.executable, "-m", "dvcapp", "import", "-p", path]
        importers = [
            subprocess.Popen([*command, file], stdout=subprocess.DEVNULL) for file in files
        ]
        if not exists:  # then this process and the importers race to create the file
            video = add_video(project)
        while any(importer.poll() is None for importer in importers):
            record(project, "me", video.id, "Add", [edits.add(span(edit_count, edit_count + 1))])
            add_run(project, video, [draft(0, 1, "A draft.")], suggests=True)
            edit_count += 1
        assert [importer.returncode for importer in importers] == [0, 0]
        assert len(project.load_events(video.id, "me")) == edit_count > 0
        assert project.database.check_integrity() == []
    assert len(api.events(path, annotator="imported")) == 2 * 40 * 50
