"""Audacity's label tracks, with a start, an end and a text on each line, separated by tabs."""

import re
from collections.abc import Sequence

from dvcapp.api import Caption, CaptionedVideo, Format, ParseContext, WriteContext


def detect(context: ParseContext) -> bool:
    return re.match(r"[\d.]+\t[\d.]+\t", context.text) is not None


def read(context: ParseContext) -> None:
    video = context.video_from_file()  # the video that has the same name as this file
    for number, line in enumerate(context.lines, start=1):
        if line.strip():
            with context.skip_on_error(number):  # a ValueError skips the line and reports it
                start, end, text = line.split("\t", maxsplit=2)
                video.captions.append(Caption(context.span(start, end), text))


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> str:
    lines = []
    for video in videos:
        for caption in video.captions:
            start, end = caption.span.seconds
            lines.append(f"{start}\t{end}\t{' '.join(caption.text.split())}\n")
    return "".join(lines)


FORMAT = Format(
    title="Audacity labels",
    suffixes=(".txt",),
    layout="file_per_video",
    detect=detect,
    read=read,
    write=write,
    omits=("everything but times and text",),
)
