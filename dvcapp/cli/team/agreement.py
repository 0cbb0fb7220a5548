"""`dvcapp agreement`."""

from dataclasses import asdict

from dvcapp.cli.options import JsonOption, ProjectOption
from dvcapp.cli.printing import print_json, print_lines, print_table, print_warning
from dvcapp.core.quality.agreement import explain_agreement, pairwise_agreement
from dvcapp.store.project import Project
from dvcapp.system.memory import gc_disabled


def agreement(project: ProjectOption, as_json: JsonOption = False) -> None:
    """Show how far each two annotators agree, on boundaries and on wording."""
    with gc_disabled(), Project(project) as opened:
        found = pairwise_agreement(opened.load_annotations())
    if not found:
        print_warning("No two annotators have worked on the same video.")
    if as_json:
        print_json([asdict(each) for each in found])
        return
    for each in found:
        print_lines([" and ".join(each.names)])
        print_table([(f"  {name}", *rest) for name, *rest in explain_agreement(each)])
