"""Tab-separated values. They need no detector, because the CSV reader finds any separator."""

from collections.abc import Iterator, Sequence

from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.formats import delimited
from dvcapp.formats.base import Format, WriteContext


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> Iterator[str]:
    return delimited.write_table(videos, separator="\t", include=context.options.include)


FORMAT = Format(
    title="TSV",
    suffixes=(".tsv",),
    read=delimited.read_table,
    write=write,
    omits=(),
    supports_tracks=True,
    supports_fields=True,
)
