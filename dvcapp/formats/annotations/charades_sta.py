"""Charades-STA's sentences, one on each line: ID START END##SENTENCE."""

import re

from dvcapp.core.annotation.records import Caption
from dvcapp.formats.base import Format
from dvcapp.formats.context import ParseContext

_LINE = re.compile(r"\s*+(\S++)\s++(-?[\d.,:]++)\s++(-?[\d.,:]++)\s*+##(.*)")
_LINES_TO_SEARCH = 5


def detect(context: ParseContext) -> bool:
    return any(map(_LINE.match, context.head.splitlines()[:_LINES_TO_SEARCH]))


def read(context: ParseContext) -> None:
    matches = [_LINE.match(line.lstrip("\ufeff")) for line in context.lines]
    context.infer_decimal_mark(time for match in matches if match for time in match.group(2, 3))
    for number, (line, match) in enumerate(zip(context.lines, matches, strict=True), start=1):
        if not line.strip():
            continue
        with context.skip_on_error(number):
            if match is None:
                raise ValueError('it is not of the form "ID START END##SENTENCE"')
            video_id, start, end, sentence = match.groups()
            caption = Caption(context.span(start, end), sentence.strip())
            context.video(video_id).captions.append(caption)


FORMAT = Format(title="Charades-STA", suffixes=(".txt",), detect=detect, priority=8, read=read)
