"""Printing what an import or a merge brings."""

from dvcapp.cli.printing import emit_lines, warn
from dvcapp.core.progress import Preview


def show_plan(plan: Preview, *, done: bool) -> None:
    for text in plan.warnings():
        warn(text)
    emit_lines([*plan.contents(), plan.summary, *["Nothing was written."] * (not done)])
