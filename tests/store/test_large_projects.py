"""What keeps a large project usable: work that does not grow with it, and rows that stream."""

import json
import shutil
import sqlite3
import tracemalloc
from contextlib import closing

import pytest
from helpers import add_run, add_video, draft, record, span

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.records import Draft, Revision, Run, Trace, Video, VideoDecision, new_id
from dvcapp.core.errors import UserError
from dvcapp.formats.registry import read_file
from dvcapp.store import database, merge
from dvcapp.store.bulk_import import ImportBatch, insert_batch
from dvcapp.store.edit_log import Change
from dvcapp.store.project import Project
from dvcapp.store.sightings import read_sightings
from dvcapp.workflows.exchange.exporting import ExportOptions, export_captions
from dvcapp.workflows.exchange.importing import ImportOptions, apply_import, plan_import
from dvcapp.workflows.exchange.selection import CaptionFilter, select_captions
from dvcapp.workflows.team.merging import apply_merge, plan_merge

VIDEO_COUNT = 200
LONG_TEXT = "word " * 3999 + "end."  # so that the captions outweigh everything else
TEXT_BYTES = VIDEO_COUNT * len(LONG_TEXT)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for name in (
        "store.project._VIDEOS_PER_BATCH",
        "store.edit_log.ROWS_PER_BATCH",
        "store.merge.ROWS_PER_BATCH",
        "store.videos.ROWS_PER_BATCH",
        "store.bulk_import._RUNS_PER_BATCH",
        "store.sightings._SIGHTINGS_PER_ROW",
        "system.packed_list._ITEMS_PER_PACK",
    ):
        monkeypatch.setattr(f"dvcapp.{name}", 7)


def write_reviewed(path, video_count=VIDEO_COUNT, text="A draft."):
    """Write a project in which "ann" has accepted each video's draft and then finished it."""
    batch, changes = ImportBatch(), []
    for number in range(video_count):
        video = Video(new_id(), f"v{number}", 10**7, None, None)
        drafted = draft(0, 1, "A draft.")
        batch.new_videos.append(video)
        batch.runs.append((video.id, Run(new_id(), "model", "CPU", {}, True, (drafted,))))
        revision = Revision(drafted.id, drafted.span, text, drafted.id)
        changes.append(Change("ann", "Accept", [(video.id, revision)], []))
        changes.append(Change("ann", "Finish", [], [(video.id, VideoDecision("finished"))]))
    with Project(path, create=True) as project:
        insert_batch(project.database, "lead", "Import", batch)
        project.history.record_many(changes)
    return path


def write_labels(path, video_count=VIDEO_COUNT, text="A label."):
    labels = {
        f"v{number}": {"duration": 10.0, "timestamps": [[2.0, 3.5]], "sentences": [text]}
        for number in reversed(range(video_count))
    }
    path.write_text(json.dumps(labels) + "\n")
    return [read_file(path)]


def peak_bytes(work, first, second):
    """Return the lower peak of two calls. One may pay for an import, or for a table of Python's."""
    peaks = []
    for argument in (first, second):
        tracemalloc.start()
        try:
            work(argument)
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    return min(peaks)


def count_sqlite_steps(path):
    """Return how many instructions SQLite runs to show one video, edit it, and undo that."""
    steps = []
    with Project(path) as project:
        project.database._sqlite_connection.set_progress_handler(lambda: steps.append(1), 1)
        video = project.require_video("v3")
        [annotations] = project.load_annotations(video)
        [event] = annotations.events_of("ann")
        record(project, "ann", video.id, "Reword", [edits.reword(event, "Other words.")])
        assert len(project.history.event_history(video.id, "ann", event)) == 2
        assert project.history.undo("ann") == project.history.next_redo("ann")
        assert project.load_review_progress([video], "ann")[video.id].is_concluded
    return len(steps)


def test_the_work_on_one_video_does_not_grow_with_the_project(tmp_path):
    small = count_sqlite_steps(write_reviewed(tmp_path / "small", 10))
    large = count_sqlite_steps(write_reviewed(tmp_path / "large", 300))
    assert large < 1.1 * small


def test_a_summary_knows_of_a_cut_off_draft_without_parsing_traces(project, monkeypatch):
    monkeypatch.setattr("dvcapp.store.runs._trace_from_json", None)
    traces = {"cut": Trace(cut_off=True), "whole": Trace(tokens=('"cut_off": true',))}
    videos = [add_video(project, name) for name in traces]
    for video in videos:
        add_run(project, video, [Draft(span(0, 12), "A dog.", 0.9, traces[video.name])])
    progress = project.load_review_progress(videos, "ann")
    assert [progress[video.id].uncertainty.reasons for video in videos] == [("cut off",), ()]


def test_a_merge_holds_few_captions_of_either_project_at_a_time(tmp_path):
    source = write_reviewed(tmp_path / "source", text=LONG_TEXT)
    target = write_reviewed(tmp_path / "target", text=LONG_TEXT)
    with Project(target) as project, Project(shutil.copy(target, tmp_path / "twin")) as twin:
        peak = peak_bytes(lambda p: apply_merge(p, plan_merge(p, [source]), "lead"), project, twin)
        texts = [event.text for each in project.load_annotations() for event in each.labels("ann")]
    assert texts == [LONG_TEXT] * 2 * VIDEO_COUNT
    assert peak < TEXT_BYTES / 2


def test_an_import_holds_neither_the_projects_captions_nor_its_own_rows(tmp_path):
    files = write_labels(tmp_path / "labels.json", text=LONG_TEXT)
    target = write_reviewed(tmp_path / "target", text=LONG_TEXT)
    options = ImportOptions(annotator="bo")
    with Project(target) as project, Project(shutil.copy(target, tmp_path / "twin")) as twin:
        peak = peak_bytes(
            lambda p: apply_import(p, plan_import(p, files, options), "me"), project, twin
        )
        assert all(len(each.labels("bo")) == 1 for each in project.load_annotations())
    assert peak < TEXT_BYTES / 2


@pytest.mark.parametrize("name", ["activitynet", "activitynet-results", "youcook2", "jsonl"])
def test_an_export_goes_to_its_file_piece_by_piece(tmp_path, name):
    with Project(write_reviewed(tmp_path / "project", text=LONG_TEXT)) as project:
        selected = select_captions(project, CaptionFilter(), print)
    output, options = tmp_path / "export", ExportOptions(name)
    peak = peak_bytes(lambda path: export_captions(selected, options, path, print), output, output)
    assert peak < TEXT_BYTES / 4
    text = output.read_text()
    assert len(text) > TEXT_BYTES
    assert text == "".join(json.dumps(json.loads(line)) + "\n" for line in text.splitlines())


@pytest.mark.parametrize("drafts", [False, True])
def test_an_import_of_many_batches_arrives_whole_and_only_once(tmp_path, project, drafts):
    files = write_labels(tmp_path / "labels.json", 30)
    options = ImportOptions(drafts=drafts)
    apply_import(project, plan_import(project, files, options), "me")
    names = [video.name for video in files[0].videos]
    assert [sighting.name for _, sighting in read_sightings(project.database)] == names
    again = plan_import(project, files, options)
    assert (bool(again.batch), again.counts["known"]) == (False, 30)
    if not drafts:
        selected = select_captions(project, CaptionFilter(), print)
        export_captions(selected, ExportOptions("activitynet"), tmp_path / "export.json", print)
        assert (tmp_path / "export.json").read_bytes() == files[0].path.read_bytes()
    project.history.undo_lead_action()
    assert (project.videos.all(), read_sightings(project.database)) == ([], [])


def test_a_merge_that_has_outgrown_the_cache_is_still_rolled_back_whole(tmp_path, monkeypatch):
    source = write_reviewed(tmp_path / "source", text=LONG_TEXT)
    target = write_reviewed(tmp_path / "target", 3)
    before = target.read_bytes()
    sizes = []

    def fail(*_):
        sizes.append(target.stat().st_size)
        raise KeyboardInterrupt

    monkeypatch.setattr(merge, "add_lead", fail)
    monkeypatch.setattr(database, "_MAX_UNWRITTEN_PAGES", 100)
    with Project(target) as project, pytest.raises(KeyboardInterrupt):
        apply_merge(project, plan_merge(project, [source]), "lead")
    assert sizes[0] > len(before)  # it had begun to write
    assert target.read_bytes() == before


def test_a_large_merge_waits_only_once_for_a_reader_that_stays(tmp_path, monkeypatch):
    source = write_reviewed(tmp_path / "source", text=LONG_TEXT)
    target = write_reviewed(tmp_path / "target", 3)
    timeouts_ms = []

    def note_timeout(connection, _):
        timeouts_ms.append(connection.exec_driver_sql("PRAGMA busy_timeout").scalar())

    monkeypatch.setattr(merge, "add_lead", note_timeout)
    monkeypatch.setattr(database, "_MAX_UNWRITTEN_PAGES", 100)
    with Project(target, lock_wait_s=0.05) as project, closing(sqlite3.connect(target)) as reader:
        plan = plan_merge(project, [source])
        reader.executescript("BEGIN; SELECT * FROM video")
        with pytest.raises(database.ProjectLockedError):
            apply_merge(project, plan, "lead")
        assert (timeouts_ms, len(project.videos.all())) == ([0], 3)
        reader.rollback()
        apply_merge(project, plan, "lead")
        assert len(project.videos.all()) == VIDEO_COUNT


def test_a_full_temporary_folder_is_not_blamed_on_a_project(tmp_path, project, monkeypatch):
    source = write_reviewed(tmp_path / "source", text=LONG_TEXT)
    monkeypatch.setattr(merge, "_SETUP", f"PRAGMA max_page_count = 100;{merge._SETUP}")
    with pytest.raises(UserError, match="temporary file cannot be written"):
        plan_merge(project, [source])


def test_damage_in_an_undone_edit_stays_out_of_a_merge(tmp_path, project):
    source = write_reviewed(tmp_path / "source", 1)
    with Project(source) as other:
        record(other, "bo", other.require_video("v0").id, "Add", [edits.add(span(5, 6))])
        edit_id = other.history.undo("bo").id
    with closing(sqlite3.connect(source)) as connection, connection:
        connection.execute("DROP TRIGGER revision_no_update")
        connection.execute("UPDATE revision SET origins = '[' WHERE edit_id = ?", [edit_id])
    with pytest.raises(UserError, match=r"source: .*damaged"):
        plan_merge(project, [source])


def test_two_sources_that_disagree_are_noticed_and_one_that_goes_on_is_not(tmp_path):
    def reword_in_copy(original, name):
        with Project(shutil.copy(original, tmp_path / name)) as copy:
            video_id = copy.require_video("v0").id
            [event] = copy.load_events(video_id, "ann")
            record(copy, "ann", video_id, "Reword", [edits.reword(event, name)])
        return copy.path

    target = write_reviewed(tmp_path / "target", 2)
    first, rival = reword_in_copy(target, "first"), reword_in_copy(target, "rival")
    later = reword_in_copy(first, "later")
    with Project(target) as project:
        assert plan_merge(project, [first, later]).notes == []
        assert plan_merge(project, [later, first]).notes == []
        [note] = plan_merge(project, [first, rival]).notes
    assert note.startswith(f'{rival}: "ann" has changed the same events')
