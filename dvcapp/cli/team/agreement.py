"""The `dvcapp agreement` command, which measures inter-annotator agreement."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated

from typer import Option

from dvcapp.cli.options import JsonOption, ProjectOption
from dvcapp.cli.printing import print_json, print_lines, print_status, print_table, print_warning
from dvcapp.core.quality.agreement import Agreement, explain_agreement, pairwise_agreement
from dvcapp.core.quality.team_agreement import (
    MEMBERS_EXPLANATION,
    explain_team_agreement,
    member_table,
    team_agreement,
)
from dvcapp.store.project import Project
from dvcapp.system.memory import gc_disabled


def agreement(
    project: ProjectOption,
    team: Annotated[
        bool, Option("--team", help="Report only on the whole team, and not on each pair.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Measure how well annotators agree on event boundaries, on wording and on fields.

    Each pair is measured. With three or more annotators, the whole team is measured too.
    """
    with gc_disabled(), Project(project) as opened:
        annotations = opened.load_annotations()
        pairs = pairwise_agreement(annotations)
        has_several_pairs = len({pair.names for pair in pairs}) > 1
        shows_team = team or (has_several_pairs and not as_json)
        teams = team_agreement(annotations, pairs) if shows_team else []
    if not pairs:
        print_warning("No two annotators have worked on the same video.")
    if as_json:
        print_json([asdict(each) for each in (teams if team else pairs)])
        return
    if not team:
        _print_pairs(pairs)
    for each in teams:
        print_lines(["The whole team"])
        _print_indented(explain_team_agreement(each))
        print_lines([""])
        _print_indented(member_table(each))
    if teams:
        print_status(MEMBERS_EXPLANATION)


def _print_pairs(pairs: Sequence[Agreement]) -> None:
    """Print each pair's measures. A measure is explained only where it first appears."""
    explained: set[str] = set()
    for pair in pairs:
        rows = explain_agreement(pair)
        print_lines([" and ".join(pair.names)])
        _print_indented(
            [(name, value, "" if name in explained else meaning) for name, value, meaning in rows]
        )
        explained.update(name for name, _, _ in rows)


def _print_indented(rows: Sequence[Sequence[str]]) -> None:
    print_table([(f"  {first}", *cells) for first, *cells in rows])
