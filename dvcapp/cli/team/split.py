"""The `dvcapp split` command, which assigns videos to a dataset split."""

from typing import Annotated

from typer import Argument

from dvcapp.cli.options import ProjectOption
from dvcapp.cli.printing import print_status
from dvcapp.cli.projects import open_with_backup
from dvcapp.core.text import pluralize
from dvcapp.workflows import editing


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
    with open_with_backup(project) as opened:
        editing.assign_split(opened, map(opened.require_video, videos), name)
    print_status(f"Moved {pluralize(len(videos), 'video')}.")
