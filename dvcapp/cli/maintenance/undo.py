"""`dvcapp undo`."""

from dvcapp.cli.maintenance.backups import open_with_backup
from dvcapp.cli.options import ProjectOption
from dvcapp.cli.printing import print_lines
from dvcapp.core.errors import UserError


def undo(project: ProjectOption) -> None:
    """Take back the last import, merge, sending back or settling."""
    with open_with_backup(project) as opened:
        change = opened.history.undo_lead_action()
    if change is None:
        remedy = "An annotator's own edits are undone in the window."
        raise UserError(project, "it has no import, merge or settling to undo", remedy)
    print_lines([f"Undone: {change.label}"])
