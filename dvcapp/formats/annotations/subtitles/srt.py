"""SubRip (SRT) subtitles, with one numbered cue for each event."""

import html
import re
from collections.abc import Sequence
from itertools import filterfalse, islice

from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.formats.annotations.subtitles import cues
from dvcapp.formats.base import Format, WriteContext
from dvcapp.formats.context import ParseContext
from dvcapp.formats.tables.names import role_of

# HTML's tags, those that converters leave over from WebVTT, and the codes of ASS and MicroDVD.
TAG = re.compile(
    r"</?(?:i|b|u|s|font|em|strong|span|ruby)(?:\s[^<>]*)?>|</[cv]>|<c(?:\.[\w.-]+)?>|<v [^<>]+>"
    r"|<rt>[^<>]*(?:</rt>)?|<\d+:\d\d[\d:]*\.\d+>|\{(?:\\|[ycfs]:)[^{}]*\}",
    re.IGNORECASE,
)
_TABLE_HEADER = re.compile(r"(?>.*?\bstart\b)(?>.*?\bend\b).*[,\t]", re.I)
_LINES_TO_SEARCH = 200


def detect(context: ParseContext) -> bool:
    """Look for a cue's timing near the start, except in a table, whose caption may quote one."""
    lines = list(islice(context.iter_lines(), _LINES_TO_SEARCH))
    if context.looks_like_json or _TABLE_HEADER.match(lines[0]):
        return False
    if {"span", "caption"} <= set(map(role_of, re.split(r"[\t;,|]", lines[0]))):
        return False
    return any(map(_is_timing, lines))


def _is_timing(line: str) -> bool:
    first_words = " ".join(line.split()[:3])  # screen coordinates may follow the times
    timing = cues.TIMING.fullmatch(first_words)
    return timing is not None and ":" in timing["start"]


def read(context: ParseContext) -> None:
    cues.read_cues(context, TAG, is_webvtt=False)


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> str:
    for video in videos:
        for caption in filterfalse(cues.has_length, video.captions):
            context.warn(f"{video.name}: no player shows {caption.span}, as it has no length.")
    blocks = cues.format_cues(videos, decimal_mark=",", escape=_escape)
    return "\n".join(f"{number}\n{cue}" for number, cue in enumerate(blocks, start=1))


def _escape(line: str) -> str:
    """Escape only a line that would be misread, because not every player decodes escapes in SRT."""
    has_markup = cues.strip_markup(line, TAG) != line
    if has_markup or cues.TIMING.match(line) or "-->" in line:
        return html.escape(line, quote=False).replace("{", "&#123;")
    return line


FORMAT = Format(
    title="SRT",
    suffixes=(".srt",),
    layout="file_per_video",
    detect=detect,
    priority=10,
    read=read,
    write=write,
    omits=cues.OMITTED,
)
