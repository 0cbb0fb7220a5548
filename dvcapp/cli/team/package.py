"""The `dvcapp package` command, which assigns videos to annotators."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.options import ProjectOption, SeedOption
from dvcapp.cli.printing import print_lines, print_warning
from dvcapp.store.project import Project
from dvcapp.workflows.team.assignment import (
    AssignmentOptions,
    describe_assignments,
    plan_assignments,
    write_packages,
)


def package(
    project: ProjectOption,
    output: Annotated[
        Path,
        Option("--output", "-o", help="The folder in which to write each ANNOTATOR.dvcproj."),
    ],
    to: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="The name of an annotator. Repeat the option for each one."),
    ] = None,
    shared: Annotated[
        float,
        Option(
            min=0,
            max=1,
            help="The fraction of the videos that every annotator gets, so that agreement can be "
            "measured. The other videos are divided evenly.",
        ),
    ] = AssignmentOptions.shared_fraction,
    blind: Annotated[
        float,
        Option(
            min=0,
            max=1,
            help="The fraction of the shared videos that is handed out without the model's "
            "drafts, to be annotated from scratch.",
        ),
    ] = AssignmentOptions.blind_fraction,
    seed: SeedOption = 0,
    sent_back: Annotated[
        bool,
        Option(
            "--sent-back",
            help="Instead of dividing up all the videos, give each annotator only the videos in "
            "which `dvcapp send-back` flagged events for them to correct.",
        ),
    ] = False,
) -> None:
    """Divide a project's videos among annotators, and write a package for each of them.

    A package is a small project file. It does not contain the video files.
    """
    if not to and not sent_back:
        raise BadParameter("name at least one annotator", param_hint="--to")
    options = AssignmentOptions(
        annotators=tuple(to or ()),
        shared_fraction=shared,
        blind_fraction=blind,
        seed=seed,
        sent_back_only=sent_back,
    )
    with Project(project) as opened:
        assignments = plan_assignments(opened, options, output, print_warning)
        write_packages(opened, assignments, output)
    print_lines(describe_assignments(assignments, output))
