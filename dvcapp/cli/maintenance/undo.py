"""The `dvcapp undo` command, which reverts the dataset lead's last change."""

from dvcapp.cli.options import ProjectOption
from dvcapp.cli.printing import print_lines
from dvcapp.cli.projects import open_with_backup
from dvcapp.core.errors import UserError
from dvcapp.workflows import editing


def undo(project: ProjectOption) -> None:
    """Undo the project's most recent import, merge, send-back or settle."""
    with open_with_backup(project) as opened:
        undone = editing.undo_lead_action(opened)
    if undone is None:
        cause = "it has no import, merge, send-back or settle to undo"
        raise UserError(project, cause, "To undo an annotator's own edits, use the window.")
    print_lines([f"Undone: {undone.label}"])
