"""The `dvcapp relink` command, which finds a project's missing video files."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from dvcapp.cli.options import ProjectOption
from dvcapp.cli.printing import print_lines, print_warning
from dvcapp.cli.projects import open_with_backup
from dvcapp.workflows import editing
from dvcapp.workflows.videos import find_missing, find_video_files, is_missing


def relink(
    folder: Annotated[
        Path, Argument(help="The folder to search, including its subfolders.", exists=True)
    ],
    project: ProjectOption,
) -> None:
    """Find the files of videos that have moved, or that were imported without a file."""
    with open_with_backup(project) as opened:
        missing = [video for video in opened.videos.all() if is_missing(video)]
        found = list(find_missing(missing, find_video_files(folder, episodes=False), print_warning))
        editing.save_videos(opened, *found)
    print_lines([f"Videos found: {len(found):,}. Still missing: {len(missing) - len(found):,}."])
