"""Merging, for any work that people may have done on copies of one project."""

import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from helpers import add_run, add_video, conclude, draft, record, span
from hypothesis import given, settings
from hypothesis import strategies as st

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.records import VideoDecision
from dvcapp.core.errors import UserError
from dvcapp.store.project import Project
from dvcapp.workflows.team.merging import apply_merge, plan_merge

ACTIONS = {
    "accept": lambda event: [edits.accept(event)],
    "reject": lambda event: [edits.reject(event)],
    "reword": lambda event: [edits.reword(event, f"{event.text} More.")],
    "retime": lambda event: [edits.retime(event, span(1, 3))],
    "flag": lambda event: [edits.flag(event, "unsure")],
    "split": lambda event: edits.split(event, event.span.start_us + event.span.length_us // 2),
}
steps = st.tuples(
    st.sampled_from("ab"),  # one person may work in several copies
    st.sampled_from([*ACTIONS, "undo", "redo", "finish", "run", "video"]),
    st.integers(0, 5),
)


def create_drafted_project(path):
    with Project(path, create=True) as project:
        add_run(project, add_video(project), [draft(0, 4, "One."), draft(4, 8, "Two.")])
    return path


def perform(project, name, action, number):
    video = project.require_video("v")
    if action in ACTIONS:
        events = project.load_events(video.id, name)
        record(project, name, video.id, action, ACTIONS[action](events[number % len(events)]))
    elif action == "finish":
        conclude(project, name, video.id, action, VideoDecision("finished"))
    elif action == "run":
        add_run(project, video, [draft(number, 9, "Again.")])
    elif action == "video":
        if "w" not in {each.name for each in project.videos.all()}:
            record(project, name, add_video(project, "w").id, "add", [edits.add(span(0, number))])
    elif action == "undo":
        project.history.undo(name)
    else:
        project.history.redo(name)


def merge(project, *sources, renames=None):
    plan = plan_merge(project, sources, renames)
    apply_merge(project, plan, "lead")
    return plan


def snapshot(project):
    return {
        w.video.name: (w.events_by_annotator, w.decisions, list(w.runs))
        for w in project.load_annotations()
    }


@settings(max_examples=20)
@given(st.lists(st.lists(steps, max_size=6), min_size=3, max_size=3), st.permutations(range(3)))
def test_merging_is_order_independent_repeatable_and_undone_whole(sessions, order):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        base = create_drafted_project(Path(folder, "base"))
        paths = [shutil.copy(base, Path(folder, f"copy{n}")) for n in range(5)]
        *copies, merged_at_once, merged_in_turn = (
            stack.enter_context(Project(path)) for path in paths
        )
        for copy, session in zip(copies, sessions, strict=True):
            for step in session:
                perform(copy, *step)
        before = snapshot(merged_at_once)
        changed = bool(merge(merged_at_once, *paths[:3]))
        for number in order:
            merge(merged_in_turn, paths[number])
        merged = snapshot(merged_at_once)
        assert snapshot(merged_in_turn) == merged
        assert not merge(merged_at_once, *paths[:3], paths[4])
        merge(copies[order[0]], *paths[:3])
        assert snapshot(copies[order[0]]) == snapshot(merged_at_once) == merged
        if changed:
            merged_at_once.history.undo_lead_action()
            assert snapshot(merged_at_once) == before
            merge(merged_at_once, *paths[:3])
            assert snapshot(merged_at_once) == merged


def test_two_people_under_one_name_are_noticed_and_can_be_kept_apart(tmp_path):
    other = shutil.copy(create_drafted_project(tmp_path / "own"), tmp_path / "other")
    with Project(tmp_path / "own") as project, Project(other) as copy:
        perform(project, "a", "reword", 0)
        perform(copy, "a", "reject", 0)
        assert "--rename a=OTHER" in plan_merge(project, [other]).notes[0]
        assert not merge(project, other, renames={"a": "b"}).notes
        [both] = project.load_annotations()
        assert [both.events_by_annotator[name][0].status for name in "ab"] == ["edited", "rejected"]


def test_a_damaged_return_brings_nothing(tmp_path, project):
    good, bad = create_drafted_project(tmp_path / "good"), create_drafted_project(tmp_path / "bad")
    bad.write_bytes(bad.read_bytes()[:9000])
    with pytest.raises(UserError, match="bad: "):
        merge(project, good, bad)
    assert project.load_annotations() == []


def test_the_summary_counts_events_since_one_edit_can_hold_many(tmp_path):
    other = shutil.copy(create_drafted_project(tmp_path / "own"), tmp_path / "other")
    with Project(tmp_path / "own") as project, Project(other) as copy:
        video_id = copy.require_video("v").id
        record(copy, "ann", video_id, "Import", [edits.add(span(n, n + 1)) for n in range(1548)])
        perform(copy, "bo", "reword", 0)
        perform(copy, "bo", "accept", 0)
        perform(copy, "cy", "finish", 0)
        assert merge(project, other).summary == (
            "New: 1,548 events from ann (1 edit), 1 event from bo (2 edits), "
            "0 events from cy (1 edit), 0 model runs, 0 videos."
        )
        perform(copy, "bo", "reject", 1)
        assert plan_merge(project, [other]).summary.startswith("New: 1 event from bo (1 edit), 0 m")
