"""`dvcapp undo`."""

from dvcapp.cli.maintenance.backups import backed_up
from dvcapp.cli.options import ProjectPath
from dvcapp.cli.printing import emit_lines
from dvcapp.core.errors import UserError


def undo(project: ProjectPath) -> None:
    """Take back the last import, merge, sending back or settling."""
    with backed_up(project) as opened:
        change = opened.history.undo_for_lead()
    if change is None:
        remedy = "An annotator's own edits are undone in the window."
        raise UserError(project, "it has no import, merge or settling to undo", remedy)
    emit_lines([f"Undone: {change.label}"])
