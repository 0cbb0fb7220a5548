"""Comma-separated values, with one event on each row."""

from collections.abc import Iterator, Sequence

from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.formats import delimited
from dvcapp.formats.base import Format, WriteContext
from dvcapp.formats.context import ParseContext


def detect(context: ParseContext) -> bool:
    """Claim any text that no other format has. The reader explains if it finds no header."""
    return not context.looks_like_json


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> Iterator[str]:
    return delimited.write_table(videos, separator=",", include=context.options.include)


FORMAT = Format(
    title="CSV",
    suffixes=(".csv",),
    detect=detect,
    priority=0,
    read=delimited.read_table,
    write=write,
    omits=(),
    supports_tracks=True,
    supports_fields=True,
)
