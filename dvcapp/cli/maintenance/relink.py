"""`dvcapp relink`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from dvcapp.cli.maintenance.backups import open_with_backup
from dvcapp.cli.options import ProjectOption
from dvcapp.cli.printing import print_lines, print_warning
from dvcapp.workflows.videos import find_missing, find_video_files, is_missing


def relink(
    folder: Annotated[Path, Argument(help="It is searched to any depth.", exists=True)],
    project: ProjectOption,
) -> None:
    """Find the files of videos that have moved, or that were imported without any."""
    with open_with_backup(project) as opened:
        lost = [video for video in opened.videos.all() if is_missing(video)]
        found = list(find_missing(lost, find_video_files(folder), print_warning))
        opened.videos.save(*found)
    print_lines([f"Videos found: {len(found):,}. Still missing: {len(lost) - len(found):,}."])
