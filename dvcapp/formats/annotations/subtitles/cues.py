"""Read and write subtitle cues. The WebVTT, SRT and SBV formats share this code.

Subtitle libraries drop malformed cues silently. This parser reports every line that it skips.
"""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from dvcapp.core import limits
from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.core.time import Span, format_timestamp
from dvcapp.formats.base import REVIEW_PROPERTIES, VIDEO_PROPERTIES
from dvcapp.formats.context import LINE_END, ParseContext

OMITTED = (*REVIEW_PROPERTIES, *VIDEO_PROPERTIES, "blank lines and outer spaces")
# A line that starts like a cue's "START --> END", even if it is malformed further on.
TIMING = re.compile(r"\s*+(?P<start>-?\d[\d:.,; ]{0,60}?)\s*+(?:--?|[–—])\s?>\s*(?P<end>\S*)")
_VTT_METADATA = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b")
_CHARACTER_REFERENCE = re.compile(r"&(?:#\d{1,7}|#x[0-9a-f]{1,6}|[a-z][a-z0-9]{1,30});", re.I)
_COLON_BEFORE_MILLISECONDS = re.compile(r"(?<=\d:\d\d:\d\d):(?=\d{3}$)")
_LINE_BREAK_TAG = re.compile(r"<br ?/?>", re.IGNORECASE)
_MAX_ROLLING_LINES = 20
_MAX_ROLLING_GAP_US = 50_000


@dataclass
class _Block:
    """Consecutive lines of a file: a cue if they have a timing, and otherwise stray text."""

    line: int
    timing: re.Match[str] | None
    texts: list[str] = field(default_factory=list)


def has_length(caption: Caption) -> bool:
    """Return whether a caption's cue would end after it starts, in whole milliseconds."""
    return caption.span.rounded.length_us > 0


def format_cues(
    videos: Sequence[CaptionedVideo], decimal_mark: str, escape: Callable[[str], str]
) -> Iterator[str]:
    """Yield the timing line and the text of each cue, with a final newline."""
    for video in videos:
        for caption in video.sorted_captions:
            start = format_timestamp(caption.span.start_us, hours=True)
            end = format_timestamp(caption.span.end_us, hours=True)
            timing = f"{start} --> {end}".replace(".", decimal_mark)
            stripped = (line.strip() for line in LINE_END.split(caption.text))
            lines = [escape(line) for line in stripped if line]  # a blank line would end the cue
            yield "\n".join([timing, *lines]) + "\n"


def strip_markup(line: str, tag: re.Pattern[str]) -> str:
    """Remove the tags that match a pattern, and decode character references such as "&amp;"."""
    plain = tag.sub("", _LINE_BREAK_TAG.sub("\n", line))
    return _CHARACTER_REFERENCE.sub(lambda match: html.unescape(match[0]), plain)


def read_cues(
    context: ParseContext, tag: re.Pattern[str], *, is_webvtt: bool, lines: Sequence[str] = ()
) -> None:
    """Add each cue to the video that is named after the file. `lines` replace the file's own."""
    video = context.video_from_file()
    for block in _split_blocks(lines or context.lines, is_webvtt=is_webvtt):
        if len(video.captions) > limits.MAX_EVENTS_PER_VIDEO:
            break  # `check_limits` refuses the file
        if block.timing is not None:
            with context.skip_on_error(block.line):
                span = _parse_timing(context, block.timing)
                texts = (strip_markup(text, tag).strip() for text in block.texts)
                video.captions.append(Caption(span, "\n".join(text for text in texts if text)))
        elif not (is_webvtt and _VTT_METADATA.match(block.texts[0])):
            context.skip(block.line, f'"{" ".join(block.texts)[:40]}" has no times')
    context.check_limits()
    collapsed = _collapse_rolling(video.captions)
    if context.options.collapse_rolling:
        video.captions = collapsed
    elif any(new.text != old.text for new, old in zip(collapsed, video.captions, strict=False)):
        context.warn(
            "Its cues repeat lines from the cue before, as rolling captions do. Use --collapse "
            "to keep each line once."
        )


def _parse_timing(context: ParseContext, timing: re.Match[str]) -> Span:
    start, end = (
        _COLON_BEFORE_MILLISECONDS.sub(".", time.replace(" ", "")) for time in timing.groups()
    )
    if ":" not in start or ":" not in end:
        raise ValueError(f'"{timing[0].strip()[:40]}" is not two clock times')
    return context.span(start, end)


def _split_blocks(lines: Sequence[str], *, is_webvtt: bool) -> list[_Block]:
    """Split the lines at blank lines, and at timings that have no blank line before them."""
    blocks: list[_Block] = []
    is_open = False  # whether the next line of text continues the last block
    for number, raw_line in enumerate(lines, start=1):
        line = raw_line.lstrip("\ufeff")
        last = blocks[-1] if blocks else _Block(line=0, timing=None)
        timing = TIMING.match(line)
        # Within a cue, a line such as "1 -> 2" is text. Only a clock time starts another cue.
        is_in_cue = is_open and last.timing is not None
        if timing and (":" in timing["start"] or not is_in_cue):
            if is_open:
                _drop_identifier(blocks, is_webvtt=is_webvtt)
            blocks.append(_Block(number, timing))
            is_open = True
        elif not line.strip():
            # YouTube starts a cue's text with a line of one space, which does not end the cue.
            if not line or last.texts:
                is_open = False
        elif is_open or _is_delayed_text(last, lines, number):
            last.texts.append(line)
            is_open = True
        else:
            blocks.append(_Block(number, timing=None, texts=[line]))
            is_open = True
    return blocks


def _drop_identifier(blocks: list[_Block], *, is_webvtt: bool) -> None:
    """Remove the line above a timing if it is the cue's SRT number or WebVTT identifier."""
    last = blocks[-1]
    ends_in_number = bool(last.texts) and last.texts[-1].strip().isdigit()
    if last.timing is None and len(last.texts) == 1 and (is_webvtt or ends_in_number):
        blocks.pop()
    elif ends_in_number and not is_webvtt:
        last.texts.pop()


def _is_delayed_text(last: _Block, lines: Sequence[str], number: int) -> bool:
    """Return whether a line is the text of a cue whose timing was followed by a blank line."""
    if last.timing is None or last.texts:
        return False
    line = lines[number - 1]
    next_line = lines[number] if number < len(lines) else ""
    return not (line.strip().isdigit() or _VTT_METADATA.match(line) or TIMING.match(next_line))


def _collapse_rolling(captions: Sequence[Caption]) -> list[Caption]:
    """Remove from each cue the lines that the previous cue ended with.

    A cue with nothing left is dropped, and the previous one is extended over it.
    """
    kept = list(captions[:1])
    for previous, caption in pairwise(captions):
        lines = caption.text.split("\n")
        repeated = 0
        if abs(caption.span.start_us - previous.span.end_us) <= _MAX_ROLLING_GAP_US:
            repeated = _count_repeated_lines(previous.text.split("\n"), lines)
        if repeated < len(lines):
            kept.append(replace(caption, text="\n".join(lines[repeated:])))
        else:
            kept[-1] = replace(kept[-1], span=Span(kept[-1].span.start_us, caption.span.end_us))
    return kept


def _count_repeated_lines(previous: list[str], current: list[str]) -> int:
    for count in range(min(len(previous), len(current), _MAX_ROLLING_LINES), 0, -1):
        if previous[-count:] == current[:count]:
            return count
    return 0
