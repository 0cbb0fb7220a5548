"""`dvcapp sample` and `dvcapp send-back`."""

from typing import Annotated

from typer import Argument, Option

from dvcapp.cli.maintenance.backups import backed_up
from dvcapp.cli.options import ProjectPath, Seed
from dvcapp.cli.printing import emit_lines, say
from dvcapp.core.errors import UserError
from dvcapp.core.text import counted
from dvcapp.store.project import Project
from dvcapp.system.paths import login_name
from dvcapp.workflows.team import spot_check


def sample(
    project: ProjectPath,
    size: Annotated[int, Option(min=1, help="Events of each annotator.")] = spot_check.SIZE,
    seed: Seed = 0,
) -> None:
    """List reviewed events to spot-check, each with a code for send-back."""
    with Project(project) as opened:
        picks = spot_check.sample(opened.works(), size, seed)
    emit_lines("\t".join((pick.code, *pick.cells)) for pick in picks)


def send_back(
    codes: Annotated[list[str], Argument(help="As `dvcapp sample` lists them.")],
    project: ProjectPath,
    note: Annotated[str, Option(help="What the annotator should look at.")],
) -> None:
    """Flag events for their annotators, with a note that travels in their next package."""
    with backed_up(project) as opened:
        chosen = [pick for pick in spot_check.picks(opened.works()) if pick.code in codes]
        for code in set(codes) - {pick.code for pick in chosen}:
            raise UserError(
                project, f'it has no event "{code}"', "`dvcapp sample` lists the codes."
            )
        spot_check.send_back(opened, chosen, note, login_name())
    say(f"Flagged {counted(len(chosen), 'event')}. `dvcapp package --sent-back` packs them.")
