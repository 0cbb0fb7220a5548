"""The Tracks menu: the current track, fields, guidelines and the project's schema."""

from functools import partial

from PySide6.QtWidgets import QWidget

from dvcapp.core.annotation.schema import Schema
from dvcapp.core.text import pluralize
from dvcapp.store.project import Project
from dvcapp.ui.actions.context import ActionContext, has_media, has_project
from dvcapp.ui.actions.spec import SUGGESTION_ACTION_IDS, MenuId, MenuSpec

MENU = MenuSpec(MenuId.TRACKS, "&Tracks")

# Schemas usually take the digits, and these commands have other keys or a slider.
_YIELDING_ACTION_IDS = *SUGGESTION_ACTION_IDS, "quieter", "louder"


def _has_tracks(context: ActionContext) -> bool:
    return context.document.video is not None and len(context.document.tracks) > 1


def _can_move_event(context: ActionContext) -> bool:
    return _has_tracks(context) and context.document.selected is not None


def _has_fields(context: ActionContext) -> bool:
    return bool(context.document.track.fields) and context.services.tracks.can_set_fields


def _can_draft_fields(context: ActionContext) -> bool:
    return has_media(context) and not context.document.schema.is_plain


@MENU.action("track_down", "Next track", keys=["Alt+Down", "\\"], enabled_when=_has_tracks)
def next_track(context: ActionContext) -> None:
    context.services.tracks.step_track(1)


@MENU.action("track_up", "Previous track", keys=["Alt+Up"], enabled_when=_has_tracks)
def previous_track(context: ActionContext) -> None:
    context.services.tracks.step_track(-1)


@MENU.action(
    "to_next_track",
    "Move the event to the next track",
    keys=["Alt+Shift+Down"],
    enabled_when=_can_move_event,
)
def move_to_next_track(context: ActionContext) -> None:
    context.services.tracks.move_selected(1)


@MENU.action(
    "to_previous_track",
    "Move the event to the previous track",
    keys=["Alt+Shift+Up"],
    enabled_when=_can_move_event,
)
def move_to_previous_track(context: ActionContext) -> None:
    context.services.tracks.move_selected(-1)


MENU.separator()


@MENU.action(
    "edit_fields", "Edit the fields", keys=["Shift+Return", "Shift+Enter"], enabled_when=_has_fields
)
def edit_fields(context: ActionContext) -> None:
    if context.document.selected is None:
        context.services.review.add()
    fields = context.workbench.editor.fields
    context.workbench.edit_field([*fields.text_inputs, *fields.inputs.values()][0])


@MENU.action(
    "draft_fields", "Draft the empty fields", keys=["Shift+R"], enabled_when=_can_draft_fields
)
def draft_fields(context: ActionContext) -> None:
    context.services.draft_scheduler.draft_fields()


@MENU.action(
    "decline_fields", "Decline the drafted values", keys=["Shift+X"], enabled_when=_has_fields
)
def decline_fields(context: ActionContext) -> None:
    context.services.tracks.decline_drafted_values()


MENU.separator()
MENU.toggle("guidelines", "Show the guidelines", keys=["Shift+F1"], checked=True)


@MENU.action(
    "schema", "Set up tracks, fields and guidelines…", keys=["Ctrl+,"], enabled_when=has_project
)
def edit_schema(context: ActionContext) -> None:
    from dvcapp.ui.tracks.schema_dialog import SchemaDialog

    document, actions = context.document, context.actions
    if document.project is None or not document.save_all():  # what waits has today's names
        return
    old = document.project.settings.schema
    commands_by_key = {
        key: spec.label
        for spec in actions.specs.values()
        for key in actions.keys(spec.id)
        if spec.id not in _YIELDING_ACTION_IDS
    }
    confirm = partial(_confirm_removals, document.project, old)
    dialog = SchemaDialog(context.window, old, commands_by_key, confirm)
    if dialog.exec() and dialog.edits.result() != old:
        document.update_settings({"schema": dialog.edits.result()}, document.refresh_after_typing)
    dialog.deleteLater()


def _confirm_removals(project: Project, old: Schema, parent: QWidget, new: Schema) -> bool:
    """If events use a part that the new schema lacks, say what becomes of them, and ask."""
    from dvcapp.core.annotation.schema_changes import PART_NOUNS, succeeding
    from dvcapp.ui.dialogs import questions
    from dvcapp.workflows.team.schema_use import count_uses, removed_but_used

    new = succeeding(old, new)
    if set(new.removed) <= set(old.removed):
        return True
    counts = removed_but_used(old, new, count_uses(project.load_annotations()))
    if not counts:
        return True
    listed = "".join(
        f'\n• the {PART_NOUNS[len(path)]} "{path[-1]}", in {pluralize(count, "event")}'
        for path, count in counts.items()
    )
    text = f"You have removed:{listed}\n\nThose events keep it, and Checks lists them. Save?"
    return questions.confirm(parent, "Removed, but in use", text)
