"""The `dvcapp merge` command, which collects annotators' work in one project."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dvcapp.cli.options import DryRunOption, ProjectOption
from dvcapp.cli.preview import print_preview
from dvcapp.cli.projects import open_with_backup
from dvcapp.system.memory import gc_disabled
from dvcapp.system.paths import login_name
from dvcapp.workflows.team.merging import apply_merge, parse_annotator_renames, plan_merge


def merge(
    sources: Annotated[
        list[Path],
        Argument(help="The project files that annotators have returned.", readable=False),
    ],
    project: ProjectOption,
    rename: Annotated[
        list[str] | None,
        Option(
            metavar="OLD=NEW",
            help="Merge the work of the annotator OLD under the name NEW. "
            "The option can be repeated.",
        ),
    ] = None,
    dry_run: DryRunOption = False,
) -> None:
    """Merge annotators' projects into one project.

    Each annotator's events are kept separate. Merging a file again adds only what is new, and
    `dvcapp undo` reverts a merge.
    """
    with gc_disabled(), open_with_backup(project, create=True) as opened:
        plan = plan_merge(opened, sources, parse_annotator_renames(rename or ()))
        if not dry_run:
            apply_merge(opened, plan, login_name())
    print_preview(plan, applied=not dry_run)
