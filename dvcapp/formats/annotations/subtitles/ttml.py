"""Timed Text Markup Language (TTML), also called DFXP. Each paragraph is an event.

pysubs2 does not fit here: it reads neither the "dur" attribute nor times in frames or ticks, which
broadcasters and streaming services use.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from dvcapp.core.annotation.records import Caption
from dvcapp.core.time import Span
from dvcapp.formats.base import Format
from dvcapp.formats.context import ParseContext
from dvcapp.formats.times import TimeParser, parse_frame_rate
from dvcapp.formats.xml_io import XmlNode, parse_xml

_ROOT = re.compile(r"<(?:\w+:)?tt[\s>]")
_OFFSET = re.compile(r"(\d{1,20}(?:\.\d{1,20})?)([ft])")  # frames or ticks
_CLOCK_WITH_FRAMES = re.compile(r"(\d+:\d\d:\d\d)[:;](\d{1,3})(?:\.\d+)?")
_DEFAULT_FRAME_RATE = 30
_RUBY_ANNOTATIONS = ("text", "textContainer", "delimiter")  # readings that stand above the words
_XML_SPACE = re.compile(r"[ \t\r\n]+")

_Interval = tuple[int, int | None]  # in microseconds; the end may be open


@dataclass(frozen=True)
class _Clock:
    """How a document counts time."""

    parser: TimeParser  # which has the frame rate
    tick_rate: float
    has_timecodes: bool  # whether H:MM:SS:FF labels frames, or adds frames to a clock time
    drops_frames: bool

    def parse_us(self, text: str) -> int:
        text = text.strip()
        if offset := _OFFSET.fullmatch(text):
            if offset[2] == "f":
                return self.parser.parse_us(float(offset[1]), "frames")
            return self.parser.parse_us(float(offset[1]) / self.tick_rate)
        if clock := _CLOCK_WITH_FRAMES.fullmatch(text):
            if self.has_timecodes:
                separator = ";" if self.drops_frames else ":"
                return self.parser.parse_us(f"{clock[1]}{separator}{clock[2]:0>2}")
            return self.parser.parse_us(clock[1]) + self.parser.parse_us(int(clock[2]), "frames")
        time_us = self.parser.parse_us(text)
        if time_us < 0:
            raise ValueError(f"{text} is a negative time")
        return time_us


def detect(context: ParseContext) -> bool:
    return context.head.startswith("<") and _ROOT.search(context.head) is not None


def read(context: ParseContext) -> None:
    root = parse_xml(context)
    if root.local_name != "tt":
        raise context.error("it is XML, but not TTML", "Choose a .ttml or .dfxp file.")
    clock = _read_clock(context, root)
    for body in root.children:
        if body.local_name == "body":
            with context.skip_on_error(body.line):
                _read_container(context, clock, body, _interval(clock, body, (0, None)))


def _read_clock(context: ParseContext, root: XmlNode) -> _Clock:
    settings = {name.rpartition(":")[2]: value for name, value in root.attributes.items()}
    if settings.get("timeBase") == "clock":
        raise context.error("its times are times of day", "Export it with times in the video.")
    stated_rate = parse_frame_rate(settings.get("frameRate"))
    multiplier = parse_frame_rate("/".join(settings.get("frameRateMultiplier", "1").split()))
    frame_rate = context.options.frame_rate
    frame_rate = frame_rate or (stated_rate or _DEFAULT_FRAME_RATE) * (multiplier or 1)
    tick_rate = frame_rate if stated_rate else 1.0
    if re.fullmatch(r"[1-9][0-9]{0,15}", settings.get("tickRate", "")):
        tick_rate = float(settings["tickRate"])
    return _Clock(
        parser=TimeParser(frozenset("."), frame_rate),
        tick_rate=tick_rate,
        has_timecodes=settings.get("timeBase") == "smpte",
        drops_frames=settings.get("dropMode") == "dropNTSC",
    )


def _read_container(
    context: ParseContext, clock: _Clock, container: XmlNode, interval: _Interval
) -> None:
    """Read the paragraphs in a body or a division, whose begin is the origin of their times."""
    is_sequence = container.attributes.get("timeContainer") == "seq"
    origin_us, limit_us = interval
    for node in container.children:
        if node.local_name not in ("div", "p"):
            continue
        with context.skip_on_error(node.line):
            start_us, end_us = _interval(clock, node, (origin_us, limit_us))
            if is_sequence and end_us is not None:
                origin_us = end_us
            if node.local_name == "div":
                _read_container(context, clock, node, (start_us, end_us))
            else:
                span = _paragraph_span(clock, node, (start_us, end_us))
                context.video_from_file().captions.append(Caption(span, _paragraph_text(node)))


def _interval(clock: _Clock, node: XmlNode, parent: _Interval) -> _Interval:
    origin_us, limit_us = parent
    start_us = origin_us + clock.parse_us(node.attributes.get("begin", "0"))
    ends_us = []
    if "end" in node.attributes:
        ends_us.append(origin_us + clock.parse_us(node.attributes["end"]))
    if "dur" in node.attributes:
        ends_us.append(start_us + clock.parse_us(node.attributes["dur"]))
    if limit_us is not None:
        if start_us > limit_us:
            raise ValueError("it begins after the end of the element around it")
        ends_us.append(limit_us)
    return start_us, min(ends_us, default=None)


def _paragraph_span(clock: _Clock, node: XmlNode, interval: _Interval) -> Span:
    """Return a paragraph's own times or, if it has none, those of the spans in it."""
    start_us, end_us = interval
    if not node.attributes.keys() & {"end", "dur"}:
        timed = [child for child in node.children if child.attributes.keys() & {"end", "dur"}]
        if inner := [_interval(clock, child, interval) for child in timed]:
            return Span(min(start for start, _ in inner), max(end or 0 for _, end in inner))
    if end_us is None:
        raise ValueError("it has no end")
    return Span(start_us, end_us)


def _paragraph_text(node: XmlNode) -> str:
    lines = (re.sub(" +", " ", line).strip() for line in "".join(_text_parts(node)).split("\n"))
    return "\n".join(line for line in lines if line)


def _text_parts(node: XmlNode, *, keeps_lines: bool = False) -> Iterator[str]:
    keeps_lines = keeps_lines or node.attributes.get("xml:space") == "preserve"
    for part in node.content:
        if isinstance(part, str):
            yield part if keeps_lines else _XML_SPACE.sub(" ", part)
        elif part.local_name == "br":
            yield "\n"
        elif part.local_name == "span" and part.attributes.get("tts:ruby") not in _RUBY_ANNOTATIONS:
            yield from _text_parts(part, keeps_lines=keeps_lines)


FORMAT = Format(
    title="TTML subtitles",
    suffixes=(".ttml", ".dfxp", ".xml"),
    aliases=("dfxp",),
    detect=detect,
    priority=85,
    read=read,
)
