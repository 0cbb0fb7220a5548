"""`dvcapp agreement`."""

from dataclasses import asdict

from dvcapp.cli.options import AsJson, ProjectPath
from dvcapp.cli.printing import emit_json, emit_lines, emit_table, warn
from dvcapp.core.quality.agreement import agreements, explained
from dvcapp.store.project import Project
from dvcapp.system.memory import without_collecting


def agreement(project: ProjectPath, as_json: AsJson = False) -> None:
    """Show how far each two annotators agree, on boundaries and on wording."""
    with without_collecting(), Project(project) as opened:
        found = agreements(opened.works())
    if not found:
        warn("No two annotators have worked on the same video.")
    if as_json:
        emit_json([asdict(each) for each in found])
        return
    for each in found:
        emit_lines([" and ".join(each.names)])
        emit_table([(f"  {name}", *rest) for name, *rest in explained(each)])
