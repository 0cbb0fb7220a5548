"""What the first release wrote and offered. The files in format-1/ are never changed.

Its drafts come from a toy BMT, and adapted.safetensors has untrained weights.
"""

import json
import shutil
from pathlib import Path

import pytest
from compatibility.contents import columns_after_a_write, contents_of, lacks, query, surface
from helpers import add_video

from dvcapp.captioners.registry import checkpoint_ref
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.progress import NullReporter
from dvcapp.engine.pipeline import CaptionPipeline
from dvcapp.store import migrations, schema
from dvcapp.store.backups import list_backups
from dvcapp.store.project import Project
from dvcapp.ui.main_window import MainWindow
from dvcapp.workflows.models import ModelSelection


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "old")


@pytest.fixture
def expected(old):
    return json.loads((old / "expected.json").read_text())


def test_the_project_opens_whole_and_takes_more(old, expected, dvcapp):
    path = old / "project.dvcproj"
    tables = [name for [name] in query(path, "SELECT name FROM sqlite_master WHERE type = 'table'")]
    assert all(query(path, f"SELECT 1 FROM {table}") for table in tables)
    before = path.read_bytes()
    assert lacks(contents_of(path), expected["project"]) == []
    assert path.read_bytes() == before
    assert dvcapp("merge", path, "-p", old / "new.dvcproj")[0] == 0
    assert lacks(contents_of(old / "new.dvcproj")["events"], expected["project"]["events"]) == []
    assert dvcapp("undo", "-p", path)[0] == 0


def test_its_tables_are_those_of_a_new_project(old, project):
    """So the schema cannot change without a new format and a migration."""
    assert columns_after_a_write(old / "project.dvcproj") == columns_after_a_write(project.path)


def test_the_checkpoint_and_features_give_the_same_drafts(old, expected, dvcapp):
    options = "--model", old / "bmt.safetensors", "--features", old / "features.h5"
    segments = "--segments", old / "segments.json"
    ran = dvcapp("analyze", old / "boxes.mp4", "-p", old / "new.dvcproj", *options, *segments)
    assert ran[:2] == (0, expected["drafts"])


@pytest.mark.model
def test_a_checkpoint_of_the_default_model_loads(old, expected):
    captioner = CaptionPipeline(
        checkpoint_ref(old / "adapted.safetensors"), RuntimeConfig(), NullReporter()
    ).captioner
    assert lacks(json.loads(json.dumps(vars(captioner.settings))), expected["settings"]) == []


def test_the_recipe_draws_the_same_numbers(old, dvcapp):
    status, _, messages = dvcapp("figure", old / "figure.recipe.json")
    assert (status, "Warning" in messages) == (0, False)
    assert (old / "figure.svg").exists()
    assert "font lacks 箱," in dvcapp("figure", old / "figure.recipe.json", "-o", old / "f.png")[2]


def test_the_settings_are_taken(old, monkeypatch, qtbot):
    monkeypatch.setenv("DVCAPP_DATA", str(old))
    qtbot.addWidget(window := MainWindow(ModelSelection.from_names([], RuntimeConfig())))
    window.restore_model()
    assert window.action_collection.keys("accept") == ["F12"]
    assert not window.action_collection.is_checked("draft_ahead")
    assert window.services.draft_scheduler.model.name == "fast"


def test_every_command_flag_and_function_is_still_there(expected):
    now, then = surface(), expected["surface"]
    assert lacks(now, then) == []
    for name, flags in then["commands"].items():
        assert not any(now["commands"][name][new] for new in now["commands"][name].keys() - flags)


def test_a_reader_follows_an_upgrade_by_another_connection(old, monkeypatch):
    """The window reads through one connection and writes through another."""
    path, version = old / "project.dvcproj", schema.FORMAT_VERSION
    monkeypatch.setattr(schema, "FORMAT_VERSION", version + 1)
    monkeypatch.setitem(migrations.STEPS, version, lambda connection: None)
    with Project(path) as reader, Project(path) as writer:
        assert reader.videos.find_by_name("new") is None
        video = add_video(writer, "new")
        assert reader.videos.find_by_name("new") == video


@pytest.mark.parametrize("fails", [False, True])
def test_an_upgrade_waits_for_a_write_and_follows_a_backup(fails, old, expected, monkeypatch):
    path, version = old / "project.dvcproj", schema.FORMAT_VERSION
    before, calls = path.read_bytes(), []

    def step(connection):
        connection.execute("ALTER TABLE video ADD COLUMN more TEXT")
        if calls:
            connection.execute("no such statement")

    monkeypatch.setattr(schema, "FORMAT_VERSION", version + 1)
    monkeypatch.setitem(migrations.STEPS, version, step)
    assert lacks(contents_of(path), expected["project"]) == []
    assert (path.read_bytes(), list_backups(path)) == (before, [])
    with Project(path) as project:
        if fails:
            calls.append("fail")
            with pytest.raises(UserError):
                add_video(project, "new")
            assert path.read_bytes() == before
        else:
            add_video(project, "new")
            assert query(path, "PRAGMA user_version") == [(version + 1,)]
            assert query(path, "SELECT more FROM video WHERE name = 'new'") == [(None,)]
    [backup] = list_backups(path)
    assert backup.note == f"before format {version + 1}"
    assert query(backup.path, "PRAGMA user_version") == [(1,)]
