"""`dvcapp relink`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from dvcapp.cli.maintenance.backups import backed_up
from dvcapp.cli.options import ProjectPath
from dvcapp.cli.printing import emit_lines, warn
from dvcapp.workflows.videos import find_lost, is_lost, video_files


def relink(
    folder: Annotated[Path, Argument(help="It is searched to any depth.", exists=True)],
    project: ProjectPath,
) -> None:
    """Find the files of videos that have moved, or that were imported without any."""
    with backed_up(project) as opened:
        lost = [video for video in opened.videos.all() if is_lost(video)]
        found = list(find_lost(lost, video_files(folder), warn))
        opened.videos.save(*found)
    emit_lines([f"Videos found: {len(found):,}. Still missing: {len(lost) - len(found):,}."])
