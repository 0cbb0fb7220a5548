"""The `dvcapp agreement` command, which measures inter-annotator agreement."""

from dataclasses import asdict

from dvcapp.cli.options import JsonOption, ProjectOption
from dvcapp.cli.printing import print_json, print_lines, print_table, print_warning
from dvcapp.core.quality.agreement import explain_agreement, pairwise_agreement
from dvcapp.store.project import Project
from dvcapp.system.memory import gc_disabled


def agreement(project: ProjectOption, as_json: JsonOption = False) -> None:
    """Measure how well each pair of annotators agrees on event boundaries and on wording."""
    with gc_disabled(), Project(project) as opened:
        pairs = pairwise_agreement(opened.load_annotations())
    if not pairs:
        print_warning("No two annotators have worked on the same video.")
    if as_json:
        print_json([asdict(pair) for pair in pairs])
        return
    for pair in pairs:
        print_lines([" and ".join(pair.names)])
        print_table([(f"  {measure}", *cells) for measure, *cells in explain_agreement(pair)])
