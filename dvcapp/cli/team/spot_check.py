"""`dvcapp sample` and `dvcapp send-back`."""

from typing import Annotated

from typer import Argument, Option

from dvcapp.cli.maintenance.backups import open_with_backup
from dvcapp.cli.options import ProjectOption, SeedOption
from dvcapp.cli.printing import print_lines, print_status
from dvcapp.core.errors import UserError
from dvcapp.core.text import pluralize
from dvcapp.store.project import Project
from dvcapp.system.paths import login_name
from dvcapp.workflows.team import spot_check


def sample(
    project: ProjectOption,
    size: Annotated[
        int, Option(min=1, help="Events of each annotator.")
    ] = spot_check.DEFAULT_SAMPLE_SIZE,
    seed: SeedOption = 0,
) -> None:
    """List reviewed events to spot-check, each with a code for send-back."""
    with Project(project) as opened:
        picks = spot_check.sample_spot_check_items(opened.load_annotations(), size, seed)
    print_lines("\t".join((pick.code, *pick.table_cells)) for pick in picks)


def send_back(
    codes: Annotated[list[str], Argument(help="As `dvcapp sample` lists them.")],
    project: ProjectOption,
    note: Annotated[str, Option(help="What the annotator should look at.")],
) -> None:
    """Flag events for their annotators, with a note that travels in their next package."""
    with open_with_backup(project) as opened:
        chosen = [
            pick
            for pick in spot_check.list_spot_check_items(opened.load_annotations())
            if pick.code in codes
        ]
        for code in set(codes) - {pick.code for pick in chosen}:
            raise UserError(
                project, f'it has no event "{code}"', "`dvcapp sample` lists the codes."
            )
        spot_check.send_back(opened, chosen, note, login_name())
    print_status(
        f"Flagged {pluralize(len(chosen), 'event')}. `dvcapp package --sent-back` packs them."
    )
