"""Printing what an import or a merge brings."""

from dvcapp.cli.printing import print_lines, print_warning
from dvcapp.core.progress import ChangePreview


def print_preview(plan: ChangePreview, *, applied: bool) -> None:
    for text in plan.warnings():
        print_warning(text)
    print_lines([*plan.contents(), plan.summary, *["Nothing was written."] * (not applied)])
