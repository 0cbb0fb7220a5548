"""`dvcapp split`."""

from dataclasses import replace
from typing import Annotated

from typer import Argument

from dvcapp.cli.maintenance.backups import backed_up
from dvcapp.cli.options import ProjectPath
from dvcapp.cli.printing import say
from dvcapp.core.splits import distinct
from dvcapp.core.text import counted


def split(
    name: Annotated[str, Argument(help='Such as train, val or test; "" for none.')],
    videos: Annotated[list[str], Argument(help="Their ids. Put -- before ids that start with -.")],
    project: ProjectPath,
) -> None:
    """Put videos in one split, and take them out of any other."""
    with backed_up(project) as opened:
        opened.videos.save(
            *(replace(opened.video(each), splits=distinct([name])) for each in videos)
        )
    say(f"Moved {counted(len(videos), 'video')}.")
