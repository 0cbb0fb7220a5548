"""`dvcapp package`."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.options import ProjectPath, Seed
from dvcapp.cli.printing import emit_lines
from dvcapp.store.project import Project
from dvcapp.workflows.team.assignment import Deal, described, shares_of, write_packages


def package(
    project: ProjectPath,
    output: Annotated[Path, Option("--output", "-o", help="The folder for NAME.dvcproj of each.")],
    to: Annotated[list[str] | None, Option(metavar="NAME", help="An annotator. Repeat it.")] = None,
    shared: Annotated[
        float, Option(min=0, max=1, help="The share of videos that all get.")
    ] = Deal.shared,
    blind: Annotated[
        float, Option(min=0, max=1, help="The share of those that go without drafts.")
    ] = Deal.blind,
    seed: Seed = 0,
    sent_back: Annotated[
        bool, Option("--sent-back", help="In place of a deal, the videos with notes for each.")
    ] = False,
) -> None:
    """Hand out work: one small project for each annotator, without the videos."""
    if not to and not sent_back:
        raise BadParameter("name at least one annotator", param_hint="--to")
    with Project(project) as opened:
        shares = shares_of(opened, Deal(tuple(to or ()), shared, blind, seed, sent_back), output)
        write_packages(opened, shares, output)
    emit_lines(described(shares, output))
