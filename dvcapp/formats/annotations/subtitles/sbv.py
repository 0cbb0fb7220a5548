"""YouTube's SBV subtitles and SubViewer's, whose cues start like 0:00:01.0,0:00:03.5."""

import re

from dvcapp.formats.annotations.subtitles import cues, srt
from dvcapp.formats.base import Format
from dvcapp.formats.context import ParseContext

_TIME = r"\d{1,6}:\d\d?:\d\d?(?:\.\d{1,9})?"
_TIMING = re.compile(rf"\s*+({_TIME}) ?, ?({_TIME})\s*+")
_SUBVIEWER_HEADER = re.compile(r"\[[A-Z ]+\]")


def detect(context: ParseContext) -> bool:
    lines = (line for line in context.head.splitlines() if line.strip())
    first = next((line for line in lines if not _SUBVIEWER_HEADER.match(line)), "")
    return _TIMING.fullmatch(first) is not None


def read(context: ParseContext) -> None:
    lines = []
    has_started = False
    for line in context.lines:
        if timing := _TIMING.fullmatch(line):
            lines.append(f"{timing[1]} --> {timing[2]}")
            has_started = True
        elif not has_started and _SUBVIEWER_HEADER.match(line):
            lines.append("")
        else:
            lines.append(line.replace("[br]", "<br>"))
    cues.read_cues(context, srt.TAG, is_webvtt=False, lines=lines)


FORMAT = Format(title="SBV subtitles", suffixes=(".sbv",), detect=detect, priority=12, read=read)
