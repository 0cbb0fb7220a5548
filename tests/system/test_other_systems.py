"""What differs on Windows and macOS, simulated on whatever system runs the tests."""

import os
import subprocess
import sys
from pathlib import Path, PureWindowsPath

import pytest
from helpers import add_video

from dvcapp.store.backups import copy_project
from dvcapp.store.project import Project
from dvcapp.system.files import write_files_atomically

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the simulations need POSIX")


@pytest.mark.parametrize("folder", ["share", "année 1 #2 100%"])
def test_a_project_on_a_windows_share_opens_and_is_backed_up(tmp_path, monkeypatch, folder):
    """Windows takes //tmp/x for the server "tmp", and POSIX takes it for the file /tmp/x."""
    monkeypatch.setattr(Path, "as_uri", lambda path: PureWindowsPath(f"/{path}").as_uri())
    path = tmp_path / folder / "work.dvcproj"
    assert not path.as_uri().startswith("file:///")
    with Project(path, create=True) as project:
        video = add_video(project)
    copy_project(path, tmp_path / "copy.dvcproj")
    with Project(tmp_path / "copy.dvcproj") as copy:
        assert copy.videos.all() == [video]


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (r"\\nas\team\a b.dvcproj", "file:////nas/team/a%20b.dvcproj?mode=rw"),
        (r"C:\work\a.dvcproj", "file:///C:/work/a.dvcproj?mode=rw"),
    ],
)
def test_the_uri_of_a_windows_path_has_no_host(path, uri):
    from dvcapp.store.uris import sqlite_uri

    assert sqlite_uri(PureWindowsPath(path), "rw") == uri


@pytest.fixture
def unsynced_commits():
    """Override the fixture in conftest.py, so that projects commit as they do for users."""


def test_a_project_asks_every_system_for_a_full_sync(project):
    with project.database.begin_write() as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 3  # EXTRA
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1


def test_an_export_asks_macos_for_a_full_sync(tmp_path, monkeypatch):
    commands = []
    with monkeypatch.context() as macos:
        macos.setattr(sys, "platform", "darwin")
        macos.setattr("fcntl.F_FULLFSYNC", "full sync", raising=False)
        macos.setattr("fcntl.fcntl", lambda _, command: commands.append(command))
        write_files_atomically({tmp_path / "out.json": b"{}"})
    assert commands == ["full sync"]


def test_output_to_a_pipe_is_utf_8_whatever_the_code_page():
    command = [sys.executable, "-m", "dvcapp", "inspect", "--help"]
    windows = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "α" in subprocess.run(command, env=windows, capture_output=True).stdout.decode()
