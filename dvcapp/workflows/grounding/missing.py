"""What to tell the user about videos whose frames cannot be looked at."""

from collections.abc import Sequence

from dvcapp.core.annotation.records import Video

RELINK_REMEDY = "Name the folder that holds the videos with `dvcapp relink`."


def describe_missing(videos: Sequence[Video]) -> str:
    """Return a clause about one or more videos that have no file."""
    if len(videos) == 1:
        return f'the file of "{videos[0].name}" is missing'
    return f'the files of {len(videos):,} videos are missing, such as "{videos[0].name}"'
