"""The `dvcapp overview` command, which reports a team's progress and pace."""

from pathlib import Path
from typing import Annotated

from typer import Option

from dvcapp.cli.options import JsonOption, ProjectOption, check_choice
from dvcapp.cli.printing import print_json, print_lines, print_status, print_table, print_warning
from dvcapp.core.quality.overview import OVERVIEW_EXPLANATION, PERIODS, WorkSeries, WorkTotals
from dvcapp.store.project import Project
from dvcapp.system.memory import gc_disabled
from dvcapp.workflows.team.overview import read_overview, save_overview

_DRAFT_KEYS = "Decided", "Accepted", "Edited", "Rejected"


def overview(
    project: ProjectOption,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Also draw the plots into this .png, .pdf or .svg file."),
    ] = None,
    period: Annotated[
        str | None,
        Option(help=f"Add up the work by {', '.join(PERIODS)}. The default suits the time span."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show the team's progress, its events an hour, and how drafts fare by person and model."""
    check_choice(PERIODS, period, "--period")
    with gc_disabled(), Project(project) as opened:
        result = read_overview(opened, period)
    if output is not None:
        save_overview(result, output, print_warning)
    if as_json:
        report = {
            "videos": result.video_count,
            "videos_done": result.done_count,
            "period": result.period,
            "annotators": {
                name: _series_to_json(series, is_person=True)
                for name, series in result.annotators.items()
            },
            "models": {
                name: _series_to_json(series, is_person=False)
                for name, series in result.models.items()
            },
        }
        print_json(report)
        return
    print_lines([result.summary])
    for table in result.tables():
        print_lines([""])
        print_table(table)
    print_status(OVERVIEW_EXPLANATION)


def _series_to_json(series: WorkSeries, *, is_person: bool) -> dict[str, object]:
    periods = [
        {"start": start.isoformat()} | _totals_to_json(totals, is_person=is_person)
        for start, totals in series.by_period.items()
    ]
    return _totals_to_json(series.total, is_person=is_person) | {"periods": periods}


def _totals_to_json(totals: WorkTotals, *, is_person: bool) -> dict[str, object]:
    record: dict[str, object] = {}
    if is_person:
        record = {
            "videos": totals.videos,
            "events": totals.events,
            "hours": totals.hours,
            "events_per_hour": totals.events_per_hour,
        }
    return record | {key.lower(): totals.drafts.values[key] for key in _DRAFT_KEYS}
