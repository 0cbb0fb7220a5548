"""Print what an import or a merge adds to a project."""

from dvcapp.cli.printing import print_lines, print_warning
from dvcapp.core.progress import ChangePreview


def print_preview(plan: ChangePreview, *, applied: bool) -> None:
    """Print a plan's warnings, contents and summary, and say so if it was not applied."""
    for warning in plan.warnings():
        print_warning(warning)
    lines = [*plan.contents(), plan.summary]
    if not applied:
        lines.append("Nothing was written.")
    print_lines(lines)
