"""Open a project for a command that changes it."""

from pathlib import Path

from dvcapp.cli.printing import print_warning
from dvcapp.core.errors import UserError
from dvcapp.store.backups import back_up_when_due
from dvcapp.store.project import Project


def open_with_backup(path: Path, *, create: bool = False) -> Project:
    """Open a project that is about to be changed, and back it up if a backup is due.

    A backup that fails gives a warning and does not stop the command.
    """
    project = Project(path, create=create)
    try:
        back_up_when_due(project.path)
    except UserError as error:
        print_warning(str(error))
    return project
