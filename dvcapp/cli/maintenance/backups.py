"""`dvcapp backups`, and the backup before other commands change a project."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.options import ProjectOption
from dvcapp.cli.printing import print_lines, print_status, print_table, print_warning
from dvcapp.core.errors import UserError
from dvcapp.core.text import format_megabytes
from dvcapp.store.backups import back_up, back_up_when_due, list_backups
from dvcapp.store.project import Project
from dvcapp.workflows import save_as


def backups(
    project: ProjectOption,
    now: Annotated[bool, Option("--now", help="Make one first.")] = False,
    restore: Annotated[
        int | None, Option(min=1, metavar="N", help="Make this one a new project beside the old.")
    ] = None,
) -> None:
    """List a project's dated backups, newest first, or restore one."""
    if now and restore is not None:
        raise BadParameter("it cannot go with --restore", param_hint="--now")
    if now:
        Project(project).close()
        back_up(project)
    found = list_backups(project)
    if restore is None:
        print_table(
            [
                [str(n), str(b), format_megabytes(b.size), str(b.path)]
                for n, b in enumerate(found, 1)
            ]
        )
        print_status(f"Backups: {len(found)}.")
    elif restore > len(found):
        raise UserError(project, f"it has no backup {restore}", "Leave out --restore to list them.")
    else:
        print_lines([str(save_as.restore_backup(found[restore - 1]))])


def open_with_backup(path: Path, *, create: bool = False) -> Project:
    """Open a project that is about to be changed."""
    project = Project(path, create=create)
    try:
        back_up_when_due(project.path)
    except UserError as error:
        print_warning(str(error))
    return project
