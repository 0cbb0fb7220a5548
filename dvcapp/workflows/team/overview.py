"""Read a project's overview of its team, and save it as a figure."""

from collections.abc import Callable
from pathlib import Path

from dvcapp.core.errors import UserError
from dvcapp.core.quality.overview import TeamOverview, team_overview
from dvcapp.core.traces.charts import FIGURE_SUFFIXES
from dvcapp.store.activity import read_activity
from dvcapp.store.project import Project
from dvcapp.system.files import write_files_atomically


def read_overview(project: Project, period: str | None) -> TeamOverview:
    """Return the overview of a whole project. Without a `period`, a suitable one is chosen."""
    return team_overview(project.load_annotations(), read_activity(project.database), period)


def render_overview(overview: TeamOverview, suffix: str, warn: Callable[[str], None]) -> bytes:
    """Return the overview's plots as a file with one of `FIGURE_SUFFIXES`."""
    # Matplotlib is slow to import, and the tables do not need it.
    from dvcapp.figures.overview import draw_overview
    from dvcapp.figures.page import render_figure

    return render_figure(lambda: draw_overview(overview), suffix, warn)


def save_overview(overview: TeamOverview, output: Path, warn: Callable[[str], None]) -> None:
    """Write the overview's plots, in the format that the file's suffix names."""
    if output.suffix.lower() not in FIGURE_SUFFIXES:
        remedy = f"Choose a name that ends in one of {', '.join(FIGURE_SUFFIXES)}."
        raise UserError(output, "the plots cannot be saved in this format", remedy)
    write_files_atomically({output: render_overview(overview, output.suffix, warn)})
