"""`dvcapp split`."""

from dataclasses import replace
from typing import Annotated

from typer import Argument

from dvcapp.cli.maintenance.backups import open_with_backup
from dvcapp.cli.options import ProjectOption
from dvcapp.cli.printing import print_status
from dvcapp.core.splits import distinct_splits
from dvcapp.core.text import pluralize


def split(
    name: Annotated[str, Argument(help='Such as train, val or test; "" for none.')],
    videos: Annotated[list[str], Argument(help="Their ids. Put -- before ids that start with -.")],
    project: ProjectOption,
) -> None:
    """Put videos in one split, and take them out of any other."""
    with open_with_backup(project) as opened:
        opened.videos.save(
            *(
                replace(opened.require_video(each), splits=distinct_splits([name]))
                for each in videos
            )
        )
    print_status(f"Moved {pluralize(len(videos), 'video')}.")
