"""WebVTT subtitles, with one cue for each event."""

import html
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import filterfalse

from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.formats.annotations.subtitles import cues
from dvcapp.formats.base import Format, WriteContext
from dvcapp.formats.context import ParseContext

# A ruby text, which gives the reading of the characters before it, goes with its tags.
_TAG = re.compile(
    r"<rt(?:\.[^<>]*)?>[^<>]*|\{\\[^{}]*\}"
    r"|<(?:/?(?:c|i|b|u|v|lang|ruby|rt|font|span|em|strong)(?:[. \t][^<>]*)?|\d[\d:.]+)>",
    re.IGNORECASE,
)


def detect(context: ParseContext) -> bool:
    return context.head.startswith("WEBVTT")


def read(context: ParseContext) -> None:
    cues.read_cues(context, _TAG, is_webvtt=True)


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> str:
    # The standard requires a cue to end after it starts.
    valid_videos = []
    for video in videos:
        for caption in filterfalse(cues.has_length, video.captions):
            context.warn(f"{video.name}: left out {caption.span}, since a cue must have a length.")
        captions = tuple(filter(cues.has_length, video.captions))
        valid_videos.append(replace(video, captions=captions))
    blocks = cues.format_cues(valid_videos, decimal_mark=".", escape=_escape)
    return "\n".join(["WEBVTT\n", *blocks])


def _escape(line: str) -> str:
    """Keep "<b>" from being read as a tag, and "-->" from starting a cue."""
    return html.escape(line, quote=False).replace("{\\", "&#123;\\")


FORMAT = Format(
    title="WebVTT",
    suffixes=(".vtt",),
    aliases=("webvtt",),
    layout="file_per_video",
    detect=detect,
    priority=90,
    read=read,
    write=write,
    omits=(*cues.OMITTED, "events without a length"),
)
