"""The `dvcapp backups` command, which lists, makes and restores backups."""

from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.options import ProjectOption
from dvcapp.cli.printing import print_lines, print_status, print_table
from dvcapp.core.errors import UserError
from dvcapp.core.text import format_megabytes, pluralize
from dvcapp.store.backups import back_up, list_backups
from dvcapp.store.project import Project
from dvcapp.workflows.save_as import restore_backup


def backups(
    project: ProjectOption,
    now: Annotated[bool, Option("--now", help="Make a new backup before listing them.")] = False,
    restore: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Restore backup number N of the list as a new project file beside the original, "
            "and print its path.",
        ),
    ] = None,
) -> None:
    """List a project's backups, newest first, or make or restore one."""
    if now and restore is not None:
        raise BadParameter("it cannot be combined with --restore", param_hint="--now")
    if now:
        Project(project).close()  # Opening it checks that the file is a project.
        back_up(project)
    available = list_backups(project)

    if restore is not None:
        if restore > len(available):
            remedy = "Run the command without --restore to list the backups."
            raise UserError(project, f"it has no backup {restore}", remedy)
        restored_path = restore_backup(available[restore - 1])
        print_lines([str(restored_path)])
        return

    rows = [
        [str(number), str(backup), format_megabytes(backup.size), str(backup.path)]
        for number, backup in enumerate(available, start=1)
    ]
    print_table(rows)
    print_status(f"The project has {pluralize(len(available), 'backup')}.")
