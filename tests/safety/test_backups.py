"""Making, rotating and restoring backups."""

import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from helpers import add_video

from dvcapp.core.annotation.records import new_id
from dvcapp.core.errors import UserError
from dvcapp.store import backups
from dvcapp.store.project import Project


def video_names(path):
    with Project(path) as project:
        return [video.name for video in project.videos.all()]


def path_dated(backup, time):
    return backup.path.with_name(f"{time:{backups._TIMESTAMP_FORMAT}}.dvcproj")


def test_a_command_backs_up_first_and_a_restore_leaves_the_damaged_file(project, dvcapp):
    add_video(project)
    assert dvcapp("split", "val", "v", "-p", project.path)[0] == 0
    project.close()
    models = project.path.with_suffix(".models")
    models.mkdir()
    (models / "learnt-1.safetensors").write_bytes(b"weights")
    damaged = project.path.read_bytes()[:6000]
    project.path.write_bytes(damaged)
    status, _, error = dvcapp("export", "-p", project.path, "-f", "csv", "-o", "-")
    assert status == 1
    assert "dvcapp backups" in error
    assert len(dvcapp("backups", "-p", project.path)[1].splitlines()) == 1
    assert dvcapp("backups", "-p", project.path, "--restore", "2")[0] == 1
    first, second = (
        Path(dvcapp("backups", "-p", project.path, "--restore", "1")[1].strip()) for _ in range(2)
    )
    assert first != second
    with Project(first) as restored:
        assert restored.require_video("v").splits == ()
    assert (first.with_suffix(".models") / "learnt-1.safetensors").read_bytes() == b"weights"
    assert project.path.read_bytes() == damaged


def test_a_backup_is_due_only_after_a_change_and_half_an_hour(project):
    add_video(project)
    backups.back_up_when_due(project.path)
    add_video(project, "w")
    backups.back_up_when_due(project.path)
    [only] = backups.list_backups(project.path)
    only.path.rename(path_dated(only, only.time - timedelta(hours=1)))
    os.utime(project.path, (0, 0))
    backups.back_up_when_due(project.path)
    assert len(backups.list_backups(project.path)) == 1
    project.path.touch()
    backups.back_up_when_due(project.path)
    assert [video_names(b.path) for b in backups.list_backups(None)] == [["v", "w"], ["v"]]


def test_rotation_keeps_recent_daily_and_weekly_ones(project):
    add_video(project)
    backups.back_up(project.path, "before format 2")
    [kept] = backups.list_backups(project.path)
    now = datetime.now(UTC)
    for hours in range(1, 24 * 60, 5):
        path_dated(kept, now - timedelta(hours=hours)).write_bytes(b"old")
    backups.back_up(project.path)
    found = backups.list_backups(project.path)
    assert kept in found
    assert 11 <= len(found) <= 18
    assert len({backup.time.date() for backup in found}) >= 9
    assert timedelta(days=14) <= now - found[-1].time <= timedelta(days=28)


def test_a_damaged_project_does_not_enter_the_backups(project):
    add_video(project)
    with closing(sqlite3.connect(project.path)) as connection:
        [page] = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'video'")
    with project.path.open("r+b") as file:
        file.seek(4096 * (page[0] - 1))
        file.write(b"\xff" * 4096)
    with pytest.raises(UserError, match="no backup was made: it is damaged"):
        backups.back_up(project.path)
    assert backups.list_backups(project.path) == []


def test_a_backup_ends_though_the_project_keeps_changing(project, monkeypatch, tmp_path):
    add_video(project)

    class WrittenToDuringBackup(sqlite3.Connection):
        def backup(self, target, *, progress, **options):
            def write_too(status, *counts):
                if status == sqlite3.SQLITE_OK:
                    add_video(project, new_id())
                progress(status, *counts)

            super().backup(target, progress=write_too, **options)

    monkeypatch.setattr(backups, "_PAGES_PER_STEP", 8)
    with (
        closing(sqlite3.connect(project.path, factory=WrittenToDuringBackup)) as source,
        closing(sqlite3.connect(tmp_path / "copy.dvcproj")) as target,
    ):
        backups._copy_pages(source, target)
    assert video_names(tmp_path / "copy.dvcproj") == video_names(project.path)
    assert len(video_names(project.path)) > 5
