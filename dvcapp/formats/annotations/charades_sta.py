"""Charades-STA's sentences, one on each line: ID START END##SENTENCE."""

import re
from collections.abc import Sequence

from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.formats.base import REVIEW_PROPERTIES, VIDEO_PROPERTIES, Format, WriteContext
from dvcapp.formats.context import ParseContext
from dvcapp.formats.training.examples import GROUNDING_OMISSIONS, grounding_videos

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


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> str:
    lines = []
    names_by_id: dict[str, str] = {}
    split_count = 0
    for video in grounding_videos(videos, context):
        video_id = re.sub(r"\s|#(?=#)", "_", video.name)
        if names_by_id.setdefault(video_id, video.name) != video.name:
            cause = f'"{names_by_id[video_id]}" and "{video.name}" would both be "{video_id}"'
            raise context.error(cause, "Export them one at a time, or choose another format.")
        for caption in video.captions:
            start, end = caption.span.seconds
            sentence = re.sub(r"(?:(?<=#)|\A)#", " #", caption.text)  # readers split at every "##"
            if "##" in caption.text:
                split_count += 1
            lines.append(f"{video_id} {start} {end}##{sentence}\n")
    if renamed_count := sum(video_id != name for video_id, name in names_by_id.items()):
        context.warn(f'Videos whose id has "_" for its spaces: {renamed_count:,}.')
    if split_count:
        context.warn(f'Captions in which "##" is written "# #": {split_count:,}.')
    return "".join(lines)


FORMAT = Format(
    title="Charades-STA",
    suffixes=(".txt",),
    detect=detect,
    priority=8,
    read=read,
    write=write,
    omits=(*REVIEW_PROPERTIES, *VIDEO_PROPERTIES, *GROUNDING_OMISSIONS),
)
