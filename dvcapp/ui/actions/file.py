"""The File menu: opening, importing, exporting, saving and backups."""

import os

from dvcapp.store.backups import back_up, list_backups
from dvcapp.system.paths import sample_video
from dvcapp.ui.actions.context import ActionContext, has_project, has_video
from dvcapp.ui.actions.spec import MenuId, MenuSpec
from dvcapp.ui.dialogs import questions
from dvcapp.workflows.save_as import restore_backup, save_as

MENU = MenuSpec(MenuId.FILE, "&File")


def _has_unsaved_edit(context: ActionContext) -> bool:
    return bool(context.document.writer.error_text)


@MENU.action("open", "Open video or project…", keys=["Ctrl+O"])
def open_files(context: ActionContext) -> None:
    context.services.opener.open(questions.ask_files(context.window, projects=True))


@MENU.action("open_folder", "Open folder…", keys=["Ctrl+Shift+O"])
def open_folder(context: ActionContext) -> None:
    context.services.opener.open(questions.ask_folder(context.window))


@MENU.action("open_sample", "Open the sample video")
def open_sample(context: ActionContext) -> None:
    context.services.opener.open([sample_video()])


MENU.separator()


@MENU.action(
    "export",
    "Export reviewed captions…",
    keys=["Ctrl+E"],
    enabled_when=has_video,
    button_text="Export",
)
def export_reviewed(context: ActionContext) -> None:
    context.exchange.export(drafts=False)


@MENU.action(
    "publish", "Export or publish with options…", keys=["Ctrl+Shift+E"], enabled_when=has_video
)
def publish(context: ActionContext) -> None:
    context.exchange.publish()


@MENU.action("export_drafts", "Export drafts…", enabled_when=has_video)
def export_drafts(context: ActionContext) -> None:
    context.exchange.export(drafts=True)


@MENU.action("import", "Import captions…", keys=["Ctrl+I"])
def import_captions(context: ActionContext) -> None:
    context.exchange.import_files(questions.ask_annotations(context.window))


MENU.separator()


@MENU.action("add_videos", "Add videos…", enabled_when=has_project)
def add_videos(context: ActionContext) -> None:
    context.services.opener.add(questions.ask_files(context.window, projects=False))


@MENU.action("add_folder", "Add a folder of videos…", enabled_when=has_project)
def add_folder(context: ActionContext) -> None:
    context.services.opener.add(questions.ask_folder(context.window))


@MENU.action("relink", "Find moved videos…", enabled_when=has_project)
def relink_videos(context: ActionContext) -> None:
    if context.document.summaries.is_complete and not context.document.missing_ids:
        context.announce("No video is missing")
        return
    project = context.document.project
    start = project.path.parent if project else None  # a package usually comes with its videos
    folders = questions.ask_folder(
        context.window, "Choose a folder that contains the videos", start
    )
    if folders:
        context.services.media_loader.relink(folders[0])


MENU.separator()


@MENU.action(
    "retry", "Save now", keys=["Ctrl+S"], enabled_when=has_project, button_text="Try again"
)
def save_now(context: ActionContext) -> None:
    if context.document.save_all():
        context.announce("Every edit is saved")


@MENU.action(
    "save_elsewhere", "Save elsewhere…", enabled_when=has_project, button_text="Save elsewhere…"
)
def save_elsewhere(context: ActionContext) -> None:
    """Copy the project, save any unsaved edit into the copy, and go on working there."""
    project = context.document.project
    if project is None:
        return
    path = questions.ask_new_project(context.window, project.path)
    if path is None:
        return
    save_as(project.path, path)
    if context.document.save_into(path):
        context.services.opener.open([], path)
        context.announce(f"You are now working in {path}")


@MENU.action(
    "discard", "Discard unsaved changes", enabled_when=_has_unsaved_edit, button_text="Discard"
)
def discard_unsaved_edit(context: ActionContext) -> None:
    context.document.discard()


@MENU.action("back_up", "Back up now", enabled_when=has_project)
def back_up_now(context: ActionContext) -> None:
    project = context.document.project
    if project is not None:
        context.services.tasks.start(
            project.path,
            lambda opened: back_up(opened.path),
            lambda: context.announce("Backed up"),
        )


@MENU.action("restore", "Restore a backup…")
def restore_from_backup(context: ActionContext) -> None:
    """Open a backup as a new project.

    The backups of all projects are offered, because a damaged project cannot be opened first.
    Those of the open project come first.
    """
    from dvcapp.ui.dialogs.backups import ask_backup

    project = context.document.project
    open_path = project.path.resolve() if project else None
    backups = sorted(list_backups(None), key=lambda backup: backup.project != open_path)
    if not backups:
        context.announce("There are no backups yet")
        return
    backup = ask_backup(context.window, backups)
    if backup is None:
        return
    folder = backup.project.parent
    if not os.access(folder, os.W_OK):
        folders = questions.ask_folder(context.window, "Choose a folder for the restored project")
        if not folders:
            return
        folder = folders[0]
    context.services.opener.open([], restore_backup(backup, folder))


MENU.separator()


@MENU.action("close", "Close the project", keys=["Ctrl+W"], enabled_when=has_project)
def close_project(context: ActionContext) -> None:
    context.services.opener.close_project()


@MENU.action("quit", "Quit", keys=["Ctrl+Q"])
def quit_application(context: ActionContext) -> None:
    context.window.close()
