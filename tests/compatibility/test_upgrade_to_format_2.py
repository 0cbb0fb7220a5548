"""Upgrading the first release's project, also when the program is killed in the middle of it."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from compatibility.contents import contents_of, lacks

from dvcapp.core.annotation.templates import TEMPLATES
from dvcapp.store.backups import list_backups
from dvcapp.store.project import Project
from dvcapp.workflows import editing

# With a cache of one page, the unfinished upgrade has reached the file when the program dies.
KILLED_UPGRADE = """
import os, sys
from pathlib import Path
from dvcapp.store import migrations
from dvcapp.store.project import Project

step = migrations.STEPS[1]

def step_and_die(connection):
    step(connection)
    connection.execute("PRAGMA cache_size = 1")
    connection.execute("CREATE TABLE filler AS SELECT zeroblob(500000)")
    os._exit(9)

def upgrade(connection, upgrade=migrations.upgrade):
    connection.execute("PRAGMA cache_spill = 1")
    upgrade(connection)

migrations.STEPS[1], migrations.upgrade = step_and_die, upgrade
with Project(Path(sys.argv[1])).database.begin_write():
    pass
"""


@pytest.fixture
def old(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "old")
    return folder / "project.dvcproj"


def format_of(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def is_whole(path):
    expected = json.loads(path.with_name("expected.json").read_text())["project"]
    return lacks(contents_of(path), expected) == []


def upgrade(path):
    with Project(path) as project:
        editing.save_schema(project, TEMPLATES["robot-subtasks"])


def test_the_upgrade_keeps_everything_and_leaves_a_backup(old):
    upgrade(old)
    [backup] = list_backups(old)
    assert (format_of(old), format_of(backup.path), backup.note) == (2, 1, "before format 2")
    assert is_whole(old)


def test_a_kill_during_the_upgrade_loses_nothing(old):
    before = old.read_bytes()
    assert subprocess.run([sys.executable, "-c", KILLED_UPGRADE, old]).returncode == 9
    assert old.read_bytes() != before
    assert is_whole(old)
    assert (format_of(old), len(list_backups(old))) == (1, 1)
    upgrade(old)
    assert format_of(old) == 2
    assert is_whole(old)


def test_check_keeps_the_first_releases_keys_and_exit_codes(tmp_path, dvcapp):
    """It differs in two corrections, which docs/upgrading.md lists."""
    path = shutil.copy(Path(__file__).with_name("format-1") / "project.dvcproj", tmp_path)
    status, out, _ = dvcapp("check", "-p", path, "--json")
    report = json.loads(out)
    assert (status, dvcapp("check", "-p", path, "--strict")[0]) == (0, 1)
    keys = {"kind", "video_id", "annotator", "start", "end", "caption", "detail"}
    assert all(problem.keys() >= keys for problem in report["problems"])
    kinds = [problem["kind"] for problem in report["problems"]]
    # The first release listed no case until one of its video had been settled.
    assert kinds == ["unsettled"] * 3 + ["flagged", "style", "style"]
    rates = {"decided": 5, "accepted": 0.2, "edited": 0.6, "rejected": 0.2}
    # It divided the 9 changed words by the drafts' 16 words, so that the share could pass 100%.
    rates |= {"words_changed": 9 / 24, "written": 0, "imported": 0}
    assert lacks(report, {"models": {"bmt": rates}, "annotators": {"a": {}, "b": {}}}) == []
