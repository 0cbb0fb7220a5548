"""Undo and redo against a plain stack of snapshots, over every kind of edit."""

import tempfile
from functools import partial
from pathlib import Path

from helpers import add_run, add_video, draft, span
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.intervals import following_event
from dvcapp.core.annotation.records import VideoDecision
from dvcapp.store.project import Project
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.undo import UndoController

EDITS = "accept reject reword retime flag add split merge take replace finish skip".split()  # noqa: SIM905
STEPS = st.tuples(
    st.sampled_from([*EDITS, *["undo"] * 6, *["redo"] * 3, "restart"]), st.integers(0, 99)
)


def snapshot(document):
    project = document.project
    return project.load_events_by_video("me"), project.history.decisions_by_video("me")


def edit(document, kind, number):
    """Make one edit, and return whether there was one to make."""
    document.show_video(list(document.videos.values())[number % 2])
    document.select(document.events[number % len(document.events)].id)
    event = document.selected
    if kind == "add":
        return document.add_event(edits.add(span(number / 10, 11)))
    if kind in ("finish", "skip"):
        return document.decide_video(
            kind, VideoDecision("finished" if kind == "finish" else "skipped")
        )
    if kind == "replace":
        found = document.project.load_events_by_video("me").items()
        changes = [(key, edits.reword_without_accepting(es[0], str(number))) for key, es in found]
        return document.edit_videos(kind, changes)
    other = following_event(event, document.events)
    make = {
        "reword": partial(edits.reword, text=str(number)),
        "retime": partial(edits.retime, span=span(number / 10, 10)),
        "flag": partial(edits.flag, note=str(number) if number % 3 else None),
        "split": partial(edits.split, at_us=event.span.centres(1)[0]),
        "merge": other and partial(edits.merge, second=other),
        "take": partial(edits.apply_suggestion, suggestion=document.runs[-1].drafts[0]),
    }.get(kind, getattr(edits, kind, None))
    return bool(make) and document.edit_selected(kind, make)


@settings(max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(steps=st.lists(STEPS, min_size=8, max_size=30))
def test_undo_and_redo_match_a_plain_stack(qapp, steps):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder, "p.dvcproj"), create=True)
        for name in "ab":
            video = add_video(project, name)
            add_run(project, video, [draft(n, n + 3, f"Draft {n}.") for n in (0, 3, 5)])
            add_run(project, video, [draft(0, 3, "Another.")], suggests=True)
        document = Document(None, "me")
        history = UndoController(document)
        document.open(project)
        done, undone = [snapshot(document)], []
        for kind, number in steps:
            if kind == "restart":
                document.open(Project(project.path))
            elif kind == "undo":
                history.undo()
                undone += [done.pop()] if len(done) > 1 else []
            elif kind == "redo":
                history.redo()
                done += [undone.pop()] if undone else []
            elif edit(document, kind, number):
                done, undone = [*done, snapshot(document)], []
            assert snapshot(document) == done[-1]
            videos = list(document.videos.values())
            assert document.summaries == document.project.load_review_progress(videos, "me")
            if document.video is not None:
                assert document.events == done[-1][0][document.video.id]
                assert (bool(document.next_undo), bool(document.next_redo)) == (
                    done[1:] != [],
                    undone != [],
                )
        document.open(None)
