"""The `dvcapp package` command, which assigns videos to annotators."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.options import ProjectOption, SeedOption, SplitOption, check_choice
from dvcapp.cli.printing import print_lines, print_status, print_warning
from dvcapp.store.project import Project
from dvcapp.workflows.team.assignment import (
    AssignmentOptions,
    describe_assignments,
    plan_assignments,
    write_packages,
)
from dvcapp.workflows.team.video_filter import REVIEW_STATES, VideoCriteria


def _parse_share(value: object) -> float:
    """Read a fraction, or a percentage with its sign."""
    text = str(value).strip()
    with suppress(ValueError):
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if 0 <= share <= 1:
            return share
    raise BadParameter("give a fraction from 0 to 1, such as 0.2, or a percentage, such as 20%")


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
    list_file: Annotated[
        Path | None,
        Option(
            "--list",
            metavar="FILE",
            help="Hand out only the videos in this text file or table, one on each line. "
            "A column of annotators says who gets which, and then --to is not needed.",
        ),
    ] = None,
    video: Annotated[
        list[str] | None,
        Option(metavar="ID", help="Hand out only this video. The option can be repeated."),
    ] = None,
    split: SplitOption = None,
    state: Annotated[
        str | None,
        Option(
            "--filter",
            metavar="STATE",
            help=f"Hand out only the videos in this state: {', '.join(REVIEW_STATES)}.",
        ),
    ] = None,
    search: Annotated[
        str,
        Option(
            metavar="WORDS",
            help="Hand out only the videos with these words in their id, category or captions.",
            show_default=False,
        ),
    ] = "",
    batch_size: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Cut each annotator's videos into numbered packages of at most this many.",
        ),
    ] = None,
    shared: Annotated[
        float,
        Option(
            parser=_parse_share,
            metavar="SHARE",
            help="The share of the videos that every annotator gets, such as 0.2 or 20%, so that "
            "agreement can be measured. The other videos are divided evenly.",
        ),
    ] = AssignmentOptions.shared_fraction,
    blind: Annotated[
        float,
        Option(
            parser=_parse_share,
            metavar="SHARE",
            help="The part of the shared videos that is handed out without the model's "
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
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the packages, without writing them.")
    ] = False,
) -> None:
    """Divide a project's videos among annotators, and write a package for each of them.

    A package is a small project file. It does not contain the video files.
    """
    check_choice(REVIEW_STATES, state, "--filter")
    if not to and not sent_back and not list_file:
        raise BadParameter("name at least one annotator", param_hint="--to")
    options = AssignmentOptions(
        annotators=tuple(to or ()),
        shared_fraction=shared,
        blind_fraction=blind,
        seed=seed,
        sent_back_only=sent_back,
        criteria=VideoCriteria(tuple(video or ()), split, state, search),
        list_file=list_file,
        batch_size=batch_size or 0,
    )
    with Project(project) as opened:
        assignments = plan_assignments(opened, options, output, print_warning)
        if not dry_run:
            write_packages(opened, assignments, output)
    print_lines(describe_assignments(assignments, output))
    if dry_run:
        print_status("Nothing was written.")
