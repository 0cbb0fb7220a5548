"""The `dvcapp sample` and `dvcapp send-back` commands, for spot-checking annotators' work."""

from typing import Annotated

from typer import Argument, Option

from dvcapp.cli.options import ProjectOption, SeedOption
from dvcapp.cli.printing import print_lines, print_status
from dvcapp.cli.projects import open_with_backup
from dvcapp.core.errors import UserError
from dvcapp.core.text import pluralize
from dvcapp.store.project import Project
from dvcapp.system.paths import login_name
from dvcapp.workflows.team import spot_check


def sample(
    project: ProjectOption,
    size: Annotated[
        int, Option(min=1, help="The number of events to sample from each annotator.")
    ] = spot_check.DEFAULT_SAMPLE_SIZE,
    seed: SeedOption = 0,
) -> None:
    """List a random sample of reviewed events to spot-check.

    Each line starts with a code that identifies the event to `dvcapp send-back`.
    """
    with Project(project) as opened:
        items = spot_check.sample_spot_check_items(opened.load_annotations(), size, seed)
    print_lines("\t".join((item.code, *item.table_cells)) for item in items)


def send_back(
    codes: Annotated[
        list[str], Argument(help="The codes of the events, as printed by `dvcapp sample`.")
    ],
    project: ProjectOption,
    note: Annotated[str, Option(help="A note that tells the annotator what to correct.")],
) -> None:
    """Flag events for their annotators to correct, and attach a note.

    The annotators see the note in their next package, which `dvcapp package --sent-back` writes.
    """
    with open_with_backup(project) as opened:
        all_items = spot_check.list_spot_check_items(opened.load_annotations())
        items = [item for item in all_items if item.code in codes]
        found_codes = {item.code for item in items}
        unknown_codes = [code for code in codes if code not in found_codes]
        if unknown_codes:
            remedy = "Run `dvcapp sample` to list events with their codes."
            raise UserError(project, f'it has no event "{unknown_codes[0]}"', remedy)
        spot_check.send_back(opened, items, note, login_name())
    print_status(
        f"Flagged {pluralize(len(items), 'event')}. "
        "Run `dvcapp package --sent-back` to write the packages for the annotators."
    )
