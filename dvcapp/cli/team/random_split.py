"""The `dvcapp random-split` command, which divides videos into dataset splits."""

from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.options import ProjectOption, SeedOption
from dvcapp.cli.preview import print_preview
from dvcapp.cli.projects import open_with_backup
from dvcapp.cli.terminal import ProgressDisplay
from dvcapp.core.errors import UserError
from dvcapp.workflows.team.copies import COPY_RULE
from dvcapp.workflows.team.splitting import (
    DEFAULT_SHARES,
    SplitOptions,
    apply_split,
    parse_shares,
    plan_split,
)


def random_split(
    project: ProjectOption,
    shares: Annotated[
        str,
        Option(help="The shares of train, val and test, or of named splits as in train=90/dev=10."),
    ] = DEFAULT_SHARES,
    seed: SeedOption = 0,
    reassign: Annotated[
        bool,
        Option("--reassign", help="Also divide the videos that are in a split already."),
    ] = False,
    compare_pictures: Annotated[
        bool,
        Option(help=f"Decode a few frames of each video to find copies. {COPY_RULE}"),
    ] = True,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the splits' sizes, without changing the project.")
    ] = False,
) -> None:
    """Divide the videos that have no split into train, val and test at random.

    Copies of one video always go into the same split.
    """
    try:
        options = SplitOptions(parse_shares(shares), seed, reassign, compare_pictures)
    except UserError as error:
        raise BadParameter(str(error), param_hint="--shares") from error
    with open_with_backup(project) as opened:
        with ProgressDisplay() as display:
            plan = plan_split(opened, options, display)
        if not dry_run:
            apply_split(opened, plan)
    print_preview(plan, applied=not dry_run)
