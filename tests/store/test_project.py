"""Drafts and edits in a project file, and files that are not usable projects."""

import sqlite3
from contextlib import closing

import pytest
from helpers import accepted, add_run, add_video, conclude, draft, record, span

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.events import latest_run, suggestions_for
from dvcapp.core.annotation.records import VideoDecision
from dvcapp.core.errors import UserError
from dvcapp.media.probe import probe
from dvcapp.store.project import Project
from dvcapp.workflows.videos import register_video


def texts_and_statuses(project, video, annotator="me"):
    return [(event.text, event.status) for event in project.load_events(video.id, annotator)]


def test_statuses_follow_from_edits_and_reach_the_disk_at_once(project):
    video = add_video(project)
    drafts = [draft(n, n + 1, f"Draft {n}.") for n in range(5)]
    add_run(project, video, drafts)
    a, b, c, d, _ = project.load_events(video.id, "me")
    for revision in (
        edits.accept(a),
        edits.reword(b, "  Better\nwords. "),
        edits.retime(accepted(c), span(2, 2.5)),
        edits.reject(d),
        edits.add(span(8, 9)),
    ):
        record(project, "me", video.id, "Edit", [revision])
    with Project(project.path) as other:
        assert texts_and_statuses(other, video) == [
            ("Draft 0.", "accepted"),
            ("Better words.", "edited"),
            ("Draft 2.", "edited"),
            ("Draft 3.", "rejected"),
            ("Draft 4.", "draft"),
            ("", "written"),
        ]
        assert list(other.runs.for_video(video.id)[0].drafts) == drafts
        assert {status for _, status in texts_and_statuses(other, video, "someone else")} == {
            "draft"
        }


def test_a_new_run_leaves_corrections_and_does_not_offer_decided_drafts_again(project):
    video = add_video(project)
    add_run(project, video, [draft(0, 1, "Wrong."), draft(1, 2, "Old.")])
    first = project.load_events(video.id, "me")[0]
    record(project, "me", video.id, "Edit", [edits.reword(first, "Right.")])
    add_run(project, video, [draft(0, 1, "Wrong."), draft(0, 2, "New.")])
    assert texts_and_statuses(project, video) == [("Right.", "edited"), ("New.", "draft")]
    assert [len(run.drafts) for run in project.runs.for_video(video.id)] == [2, 2]


def test_a_stopped_run_hides_no_drafts_that_it_did_not_reach(project):
    video = add_video(project)
    add_run(project, video, [draft(0, 1, "Old one."), draft(1, 2, "Old two.")])
    add_run(project, video, [draft(0, 1, "New one.")], "cancelled")
    assert texts_and_statuses(project, video) == [("New one.", "draft"), ("Old two.", "draft")]
    assert [d.text for d in latest_run(project.runs.for_video(video.id)).drafts] == [
        "Old one.",
        "Old two.",
    ]


def test_suggestions_are_no_events_and_a_taken_one_does_not_bring_the_draft_back(project):
    video = add_video(project)
    add_run(project, video, [draft(0, 4, "First.")])
    add_run(project, video, [draft(0, 4, "Second."), draft(6, 9, "Elsewhere.")], suggests=True)
    [event], runs = project.load_events(video.id, "me"), project.runs.for_video(video.id)
    [suggestion] = suggestions_for(event, runs)
    assert latest_run(runs) == runs[0]
    record(project, "me", video.id, "Take", [edits.apply_suggestion(event, suggestion)])
    assert texts_and_statuses(project, video) == [("Second.", "accepted")]


@pytest.mark.parametrize("table", ["run", "outcome", "draft", "edit", "revision", "verdict"])
def test_append_only_tables_cannot_be_changed(project, table):
    video = add_video(project)
    add_run(project, video, [draft(0, 1, "A draft.")])
    record(project, "me", video.id, "Add", [edits.add(span(0, 1))])
    conclude(project, "me", video.id, "Finish", VideoDecision("finished"))
    with closing(sqlite3.connect(project.path)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (2,)
        for statement in (f"DELETE FROM {table}", f"UPDATE {table} SET rowid = 9"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                connection.execute(statement)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("text", "not a dvcapp project"),
        ("PRAGMA application_id = 0", "not a dvcapp project"),
        ("PRAGMA user_version = 3", "newer dvcapp"),
        ("truncated", "damaged"),
    ],
)
def test_unusable_files_are_explained_and_left_untouched(project, fault, cause):
    add_video(project)
    project.close()
    if fault == "text":
        project.path.write_text("Not a database.\n" * 100)
    elif fault == "truncated":
        project.path.write_bytes(project.path.read_bytes()[:6000])
    else:
        with closing(sqlite3.connect(project.path)) as connection:
            connection.execute(fault)
    before = project.path.read_bytes()
    with pytest.raises(UserError, match=cause), Project(project.path, create=True) as opened:
        add_video(opened, "another")
    assert project.path.read_bytes() == before


def test_a_project_finds_its_videos_after_a_move_with_or_without_them(tmp_path, clip):
    (tmp_path / "old").mkdir()
    with Project(tmp_path / "old" / "p.dvcproj", create=True) as project:
        register_video(project, probe(clip.rename(tmp_path / "old" / "clip.mp4")), "clip", print)
    (tmp_path / "alone.dvcproj").write_bytes(project.path.read_bytes())
    with Project(tmp_path / "alone.dvcproj") as alone:
        assert alone.require_video("clip").path == tmp_path / "old" / "clip.mp4"
    with Project((tmp_path / "old").rename(tmp_path / "new") / "p.dvcproj") as moved:
        assert moved.require_video("clip").path == tmp_path / "new" / "clip.mp4"
