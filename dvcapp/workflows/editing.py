"""The editing layer: the rules for changing a project, shared by the window and the commands.

Annotations, settings and video records change only through this module. Whole files and model
runs are added by the workflows that read them: importing, merging and drafting.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dvcapp.core import limits
from dvcapp.core.annotation.edits import MIN_LENGTH_US
from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import Draft, Revision, Video, VideoDecision
from dvcapp.core.annotation.schema import Schema
from dvcapp.core.annotation.schema_changes import succeeding, with_parts_used_by
from dvcapp.core.annotation.schema_data import SchemaError, check_schema
from dvcapp.core.annotation.video_annotations import CONSENSUS, VideoAnnotations
from dvcapp.core.errors import UserError
from dvcapp.core.splits import distinct_splits
from dvcapp.core.time import Span
from dvcapp.store.edit_log import Change
from dvcapp.store.history import UndoableEdit
from dvcapp.store.project import Project
from dvcapp.system.paths import login_name


@dataclass(frozen=True)
class Edit:
    """One action of one annotator, which is saved and undone as a whole.

    It may concern any number of videos, so each revision and decision comes with its video's id.
    """

    annotator: str
    label: str
    revisions: Sequence[tuple[str, Revision]] = ()
    decisions: Sequence[tuple[str, VideoDecision]] = ()

    @property
    def video_ids(self) -> tuple[str, ...]:
        records = (*self.revisions, *self.decisions)
        return tuple(dict.fromkeys(video_id for video_id, _ in records))

    @property
    def event_ids(self) -> tuple[str, ...]:
        return tuple(revision.event_id for _, revision in self.revisions)


def check_edit(project_path: Path, edit: Edit) -> None:
    """Raise `UserError` if no project would accept the edit."""
    for _, revision in edit.revisions:
        cause = limits.caption_length_error(*revision.texts)
        if cause:
            raise UserError(project_path, cause, "Shorten it.")


def apply_edit(project: Project, edit: Edit) -> None:
    """Save an edit in one transaction. An edit that changes nothing is not recorded."""
    if edit.revisions or edit.decisions:
        project.history.record(edit.annotator, edit.label, edit.revisions, edit.decisions)


def apply_edits(project: Project, edits: Sequence[Edit]) -> None:
    """Save many edits in one transaction, which is far faster than saving each in turn."""
    for edit in edits:
        check_edit(project.path, edit)
    changes = [Change(edit.annotator, edit.label, edit.revisions, edit.decisions) for edit in edits]
    if changes:
        project.history.record_many(changes)


def preview_edits(annotations: VideoAnnotations, edits: Iterable[Edit]) -> VideoAnnotations:
    """Return a video's annotations as they will be once the edits are saved."""
    own_id = annotations.video.id
    for edit in edits:
        revisions = [revision for video_id, revision in edit.revisions if video_id == own_id]
        if revisions:
            annotations = annotations.with_revisions(edit.annotator, revisions)
        for video_id, decision in edit.decisions:
            if video_id == own_id:
                annotations = annotations.with_decision(edit.annotator, decision)
    return annotations


def undo(project: Project, annotator: str) -> UndoableEdit | None:
    """Undo the annotator's last edit, in whichever video, and return it."""
    return project.history.undo(annotator)


def redo(project: Project, annotator: str) -> UndoableEdit | None:
    """Redo the edit that the annotator undid last, and return it."""
    return project.history.redo(annotator)


def undo_lead_action(project: Project) -> UndoableEdit | None:
    """Undo the last import, merge, sending back or adjudication, whoever did it."""
    return project.history.undo_lead_action()


def update_settings(project: Project, **changes: Any) -> ProjectSettings:
    """Change the named fields of the project's settings, and return the new settings."""
    with project.database.begin_write():  # another program may be changing other fields
        if "schema" in changes:
            with reporting_schema_errors(project.path):
                changes["schema"] = checked_successor(project.settings.schema, changes["schema"])
        settings = replace(project.settings, **changes)
        save_settings(project, settings)
    return settings


def save_settings(project: Project, settings: ProjectSettings) -> None:
    """Replace all of the project's settings."""
    project.settings = settings


def save_schema(project: Project, schema: Schema) -> Schema:
    """Replace the project's schema, and return it as it is stored. No event loses a value.

    Raises `UserError` if the schema breaks a rule.
    """
    return update_settings(project, schema=schema).schema


def add_to_schema(project: Project, drafts: Sequence[Draft]) -> None:
    """Add the tracks and fields of these drafts to the schema, if it lacks any."""
    with project.database.begin_write():
        schema = project.settings.schema
        extended = with_parts_used_by(schema, drafts)
        if extended != schema:
            save_schema(project, extended)


def checked_successor(old: Schema, new: Schema) -> Schema:
    """Return what `save_schema` would store. Raises `SchemaError` if `new` breaks a rule."""
    check_schema(new)
    return succeeding(old, new)


@contextmanager
def reporting_schema_errors(subject: Path) -> Iterator[None]:
    """Within the block, turn a `SchemaError` into a `UserError` about this file."""
    try:
        yield
    except SchemaError as error:
        raise UserError(subject, str(error), "Correct that, and try again.") from error


def save_videos(project: Project, *videos: Video) -> None:
    """Add video records, or replace those with the same ids, in one transaction."""
    project.videos.save(*videos)


def assign_split(project: Project, videos: Iterable[Video], split: str) -> list[Video]:
    """Put videos in one split, or with an empty name in none, and return their new records."""
    assigned = [replace(video, splits=distinct_splits([split])) for video in videos]
    save_videos(project, *assigned)
    return assigned


def clamp_span(span: Span, video: Video) -> Span | None:
    """Return the part of a span that lies within the video, or None if that is too short."""
    end_us = span.end_us
    if video.duration_us:  # an imported video's duration may be unknown
        end_us = min(end_us, video.duration_us)
    clamped = Span(max(0, span.start_us), end_us)
    if clamped.length_us < MIN_LENGTH_US:
        return None
    return clamped


def default_annotator(project: Project, annotators: Sequence[str]) -> str:
    """Return the name to edit under when none is given. `annotators` has the most recent first.

    A project that moves to a machine with another login name must still show its edits. But a
    lead who has merged others' work must not end up editing under one of their names.
    """
    login = login_name()
    if not annotators or login in annotators:
        return login
    if CONSENSUS in annotators:
        return CONSENSUS
    if project.history.leads():
        return login
    return annotators[0]
