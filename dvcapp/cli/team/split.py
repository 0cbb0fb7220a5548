"""The `dvcapp split` command, which assigns videos to a dataset split."""

from dataclasses import replace
from typing import Annotated

from typer import Argument

from dvcapp.cli.options import ProjectOption
from dvcapp.cli.printing import print_status
from dvcapp.cli.projects import open_with_backup
from dvcapp.core.splits import distinct_splits
from dvcapp.core.text import pluralize


def split(
    name: Annotated[
        str,
        Argument(
            help='The name of the split, such as train, val or test. Give "" to remove the videos '
            "from every split."
        ),
    ],
    videos: Annotated[
        list[str],
        Argument(help="The ids of the videos. If an id starts with a dash, put -- before the ids."),
    ],
    project: ProjectOption,
) -> None:
    """Assign videos to one dataset split, and remove them from any other."""
    splits = distinct_splits([name])
    with open_with_backup(project) as opened:
        moved = [replace(opened.require_video(video_id), splits=splits) for video_id in videos]
        opened.videos.save(*moved)
    print_status(f"Moved {pluralize(len(videos), 'video')}.")
