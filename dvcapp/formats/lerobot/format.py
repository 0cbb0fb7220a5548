"""The LeRobot format's entry in the table of formats. It puts off the slow import of pyarrow."""

from collections.abc import Sequence

from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.formats.base import Format, NamedFiles, WriteContext
from dvcapp.formats.context import ParseContext
from dvcapp.formats.lerobot.layout import is_info


def detect(context: ParseContext) -> bool:
    return context.looks_like_json and is_info(context.json)


def read(context: ParseContext) -> None:
    from dvcapp.formats.lerobot.reading import read_dataset

    read_dataset(context)


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> NamedFiles:
    from dvcapp.formats.lerobot.writing import write_copy

    return write_copy(videos, context)


FORMAT = Format(
    title="LeRobot dataset",
    layout="folder",
    detect=detect,
    priority=99,
    read=read,
    write=write,
    supports_tracks=True,
    supports_fields=True,
)
