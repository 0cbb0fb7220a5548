"""`dvcapp merge`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dvcapp.cli.maintenance.backups import backed_up
from dvcapp.cli.options import DryRun, ProjectPath
from dvcapp.cli.preview import show_plan
from dvcapp.system.memory import without_collecting
from dvcapp.system.paths import login_name
from dvcapp.workflows.team.merging import apply_merge, plan_merge, renamings


def merge(
    sources: Annotated[
        list[Path], Argument(help="Projects that others have returned.", readable=False)
    ],
    project: ProjectPath,
    rename: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help="Give an annotator of the sources another name."),
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Add other people's work, each in their own lane. It can be repeated, and undone."""
    with without_collecting(), backed_up(project, create=True) as opened:
        plan = plan_merge(opened, sources, renamings(rename or ()))
        if not dry_run:
            apply_merge(opened, plan, login_name())
    show_plan(plan, done=not dry_run)
