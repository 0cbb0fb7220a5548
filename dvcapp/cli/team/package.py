"""`dvcapp package`."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.options import ProjectOption, SeedOption
from dvcapp.cli.printing import print_lines
from dvcapp.store.project import Project
from dvcapp.workflows.team.assignment import (
    AssignmentOptions,
    describe_assignments,
    plan_assignments,
    write_packages,
)


def package(
    project: ProjectOption,
    output: Annotated[Path, Option("--output", "-o", help="The folder for NAME.dvcproj of each.")],
    to: Annotated[list[str] | None, Option(metavar="NAME", help="An annotator. Repeat it.")] = None,
    shared: Annotated[
        float, Option(min=0, max=1, help="The share of videos that all get.")
    ] = AssignmentOptions.shared_fraction,
    blind: Annotated[
        float, Option(min=0, max=1, help="The share of those that go without drafts.")
    ] = AssignmentOptions.blind_fraction,
    seed: SeedOption = 0,
    sent_back: Annotated[
        bool, Option("--sent-back", help="In place of a deal, the videos with notes for each.")
    ] = False,
) -> None:
    """Hand out work: one small project for each annotator, without the videos."""
    if not to and not sent_back:
        raise BadParameter("name at least one annotator", param_hint="--to")
    with Project(project) as opened:
        shares = plan_assignments(
            opened, AssignmentOptions(tuple(to or ()), shared, blind, seed, sent_back), output
        )
        write_packages(opened, shares, output)
    print_lines(describe_assignments(shares, output))
