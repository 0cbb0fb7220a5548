"""Who counts as a project's lead. The window uses it to decide in whose name to edit."""

import sqlite3
from contextlib import closing

import pytest
from helpers import add_video

from dvcapp.store.bulk_import import ImportBatch, insert_batch
from dvcapp.store.merge import IncomingRows
from dvcapp.store.project import Project
from dvcapp.workflows.team.assignment import Assignment, write_packages


def merge_as(project, actor, label="Combine the returned packages"):
    IncomingRows(project.database).merge_into(project.database, [], actor=actor, label=label)


def execute(project, sql, *parameters):
    with closing(sqlite3.connect(project.path)) as connection, connection:
        connection.execute(sql, parameters)


def test_whoever_merges_is_a_lead_however_the_merge_is_labelled(project):
    for actor in ("zoe", "ann", "zoe"):
        merge_as(project, actor)
    assert project.history.leads() == ["ann", "zoe"]


def test_a_lead_stays_one_after_an_undo_or_a_change_of_settings(project):
    merge_as(project, "ann")
    project.history.undo_lead_action()
    project.settings = project.settings
    assert project.history.leads() == ["ann"]


def test_importing_does_not_make_a_lead(project):
    batch = ImportBatch(new_videos=[add_video(project)])
    insert_batch(project.database, "ann", "Import labels", batch)
    assert project.history.leads() == []


def test_a_package_does_not_inherit_the_leads(project, tmp_path):
    video = add_video(project)
    merge_as(project, "ann")
    write_packages(project, [Assignment("bo", (video,))], tmp_path)
    with Project(tmp_path / "bo.dvcproj") as package:
        assert package.history.leads() == []


def test_a_merge_by_the_first_release_is_recognised_by_its_label(project):
    merge_as(project, "ann", label="Merge bo")
    execute(project, "DELETE FROM setting")
    assert project.history.leads() == ["ann"]
    merge_as(project, "cy")
    assert project.history.leads() == ["ann", "cy"]


@pytest.mark.parametrize("stored", ['"bo"', "7", "[[], 7]"])
def test_an_invalid_list_of_leads_is_ignored(project, stored):
    add_video(project)
    execute(project, "INSERT INTO setting VALUES ('leads', ?)", stored)
    assert project.history.leads() == []
    merge_as(project, "ann")
    assert project.history.leads() == ["ann"]
