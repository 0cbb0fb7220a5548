"""Undo and merge, for any edits of tracks and fields with any renamings between them."""

import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from helpers import add_run, add_video, draft, record, span
from hypothesis import given, settings
from hypothesis import strategies as st

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.schema_changes import with_renamed
from dvcapp.core.annotation.schema_data import schema_from_data
from dvcapp.store.project import Project
from dvcapp.workflows import editing
from dvcapp.workflows.team.merging import apply_merge, plan_merge

FIELDS = [
    {"name": "one", "choices": list("ab")},
    {"name": "many", "type": "choices", "choices": list("ab")},
]
SCHEMA = schema_from_data(
    {"tracks": [{"default": True, "fields": FIELDS}, {"name": "t", "fields": FIELDS}]}
)
ACTIONS = "accept", "choose", "clear", "move", "add", "split", "merge"
steps = st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 11)), min_size=1, max_size=6)
renamings = st.lists(
    st.tuples(st.integers(0, 12), st.sampled_from(["a", "b", "c", "t", "one"])), max_size=5
)


def create(path):
    with Project(path, create=True) as project:
        editing.save_schema(project, SCHEMA)
        drafts = [replace(draft(0, 4, "One."), fields={"one": "a"}), draft(4, 8, "Two.")]
        add_run(project, add_video(project), drafts)
    return path


def perform(project, name, action, number):
    video, schema = project.require_video("v"), project.settings.schema
    events = project.load_events(video.id, name)
    event = events[number % len(events)]
    field = schema.track(event.track).fields[number % 2]
    choice = field.choice_names[number // 6]
    other_track = schema.tracks[number % 2].name
    value = field.toggled(event.fields.get(field.name), choice)
    followers = [each for each in events if each.track == event.track and each != event]
    revisions = {
        "choose": [edits.set_fields(event, {field.name: value})],
        "clear": [edits.set_fields(event, {field.name: None})],
        "move": [replace(edits.move_to_track(event, other_track), fields={})],
        "add": [edits.add(span(number, 12), other_track)],
        "split": edits.split(event, event.span.centres(1)[0]),
        "merge": edits.merge(event, followers[0], schema) if followers else [],
    }
    record(project, name, video.id, action, revisions.get(action) or [edits.accept(event)])


def rename(project, number, name):
    schema = project.settings.schema
    paths = list(schema.paths())[1:]
    path = paths[number]
    if (*path[:-1], name) not in paths:
        editing.save_schema(project, with_renamed(schema, path, name))


def snapshot(project, name):
    """Return the events with each name replaced by its place in the schema, which never changes."""
    places = {path: place for place, path in enumerate(project.settings.schema.paths())}
    return [
        (
            event.id,
            event.span,
            event.text,
            event.status,
            places[event.track,],
            sorted(
                places[event.track, field, choice]
                for field, value in event.fields.items()
                for choice in (value if isinstance(value, tuple) else [value])
            ),
        )
        for event in project.load_events(project.require_video("v").id, name)
    ]


@settings(max_examples=20, deadline=None)
@given(steps, renamings)
def test_undo_and_redo_pass_through_every_state(session, names):
    with tempfile.TemporaryDirectory() as folder, Project(create(Path(folder, "p"))) as project:
        states = [snapshot(project, "me")]
        for step in session:
            perform(project, "me", *step)
            states.append(snapshot(project, "me"))
            if names:
                rename(project, *names.pop())
        for state in reversed(states):
            assert snapshot(project, "me") == state
            editing.undo(project, "me")
        for state in states[1:]:
            editing.redo(project, "me")
            assert snapshot(project, "me") == state


@settings(max_examples=15, deadline=None)
@given(st.tuples(steps, steps), st.tuples(renamings, renamings, renamings), st.permutations([0, 1]))
def test_a_merge_keeps_every_value_whoever_renamed_what(sessions, all_names, order):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        base = create(Path(folder, "base"))
        paths = [shutil.copy(base, Path(folder, f"copy{n}")) for n in range(3)]
        *copies, lead = projects = [stack.enter_context(Project(path)) for path in paths]
        for project, names in zip(projects, all_names, strict=True):
            for renaming in names:
                rename(project, *renaming)
        for name, copy, session in zip("ab", copies, sessions, strict=True):
            for step in session:
                perform(copy, name, *step)
        before, tracks = snapshot(lead, "a"), lead.settings.schema.tracks
        apply_merge(lead, plan_merge(lead, [paths[n] for n in order]), "lead")
        for name, copy in zip("ab", copies, strict=True):
            assert snapshot(lead, name) == snapshot(copy, name)
        assert lead.settings.schema.tracks == tracks
        assert not plan_merge(lead, paths[:2])
        editing.undo_lead_action(lead)
        assert snapshot(lead, "a") == before
