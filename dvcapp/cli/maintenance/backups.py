"""`dvcapp backups`, and the backup before other commands change a project."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.options import ProjectPath
from dvcapp.cli.printing import emit_lines, emit_table, say, warn
from dvcapp.core.errors import UserError
from dvcapp.core.text import megabytes
from dvcapp.store.backups import back_up, back_up_when_due, backups_of
from dvcapp.store.project import Project
from dvcapp.workflows import save_as


def backups(
    project: ProjectPath,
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
    found = backups_of(project)
    if restore is None:
        emit_table(
            [[str(n), str(b), megabytes(b.size), str(b.path)] for n, b in enumerate(found, 1)]
        )
        say(f"Backups: {len(found)}.")
    elif restore > len(found):
        raise UserError(project, f"it has no backup {restore}", "Leave out --restore to list them.")
    else:
        emit_lines([str(save_as.restore(found[restore - 1]))])


def backed_up(path: Path, *, create: bool = False) -> Project:
    """Open a project that is about to be changed."""
    project = Project(path, create=create)
    try:
        back_up_when_due(project.path)
    except UserError as error:
        warn(str(error))
    return project
