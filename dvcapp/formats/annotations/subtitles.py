"""WebVTT and SRT. Readers that exist lose cues without a word, so this one counts every line."""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from dvcapp.core import limits
from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.core.time import Span, format_timestamp
from dvcapp.formats.context import LINE_END, ParseContext

# A line that begins like a cue's times, however badly it goes on.
TIMING = re.compile(r"\s*+(-?\d[\d:.,; ]{0,60}?)\s*+(?:--?|[–—])\s?>\s*(\S*)")
_NO_CUES = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b")
_VTT_TAG = re.compile(r"<(?:/?(?:c|i|b|u|v|lang|ruby|rt|font)(?:[. \t][^<>]*)?|\d[\d:.]+)>", re.I)
_SRT_TAG = re.compile(r"</?(?:i|b|u|s|font)(?:\s[^<>]*)?>|\{\\[^{}]*\}", re.I)
_REFERENCE = re.compile(r"&(?:#\d{1,7}|#x[0-9a-f]{1,6}|[a-z][a-z0-9]{1,30});", re.I)
_MOST_REPEATED = 20  # lines
_THIRD_COLON = re.compile(r"(?<=\d:\d\d:\d\d):(?=\d{3}$)")


@dataclass
class _Block:
    line: int
    timing: re.Match[str] | None
    texts: list[str] = field(default_factory=list)


def write_vtt(videos: Sequence[CaptionedVideo]) -> str:
    # Escaping keeps "<b>" from being a tag and "-->" from starting a cue.
    cues = _cues(videos, ".", lambda line: html.escape(line, quote=False))
    return "\n".join(["WEBVTT\n", *cues])


def write_srt(videos: Sequence[CaptionedVideo]) -> str:
    return "\n".join(f"{n}\n{cue}" for n, cue in enumerate(_cues(videos, ",", _for_srt), 1))


def _for_srt(line: str) -> str:
    """SRT has no escapes that every player knows, so only what would be misread gets them."""
    if _plain(line, _SRT_TAG) == line and not TIMING.match(line) and "-->" not in line:
        return line
    return html.escape(line, quote=False).replace("{", "&#123;")


def _cues(
    videos: Sequence[CaptionedVideo], mark: str, escape: Callable[[str], str]
) -> Iterator[str]:
    for caption in (caption for video in videos for caption in video.sorted_captions):
        times = (
            format_timestamp(t, hours=True) for t in (caption.span.start_us, caption.span.end_us)
        )
        lines = filter(None, map(str.strip, LINE_END.split(caption.text)))  # a blank ends a cue
        yield "\n".join([" --> ".join(times).replace(".", mark), *map(escape, lines), ""])


def read_vtt(source: ParseContext) -> None:
    _read(source, _VTT_TAG)


def read_srt(source: ParseContext) -> None:
    _read(source, _SRT_TAG)


def _read(source: ParseContext, tag: re.Pattern[str]) -> None:
    entry = source.video_from_file(None)
    for block in _blocks(source.lines, identifiers=tag is _VTT_TAG):
        if len(entry.captions) > limits.MAX_EVENTS_PER_VIDEO:
            break  # and be refused below
        if block.timing is None:
            if not (tag is _VTT_TAG and _NO_CUES.match(block.texts[0])):
                source.skip(block.line, f'"{" ".join(block.texts)[:40]}" has no times')
            continue
        with source.item(block.line):
            times = [_THIRD_COLON.sub(".", t.replace(" ", "")) for t in block.timing.groups()]
            if not all(":" in time for time in times):
                raise ValueError(f'"{block.timing[0].strip()[:40]}" is not two clock times')
            lines = (_plain(text, tag).strip() for text in block.texts)
            entry.captions.append(
                Caption(source.span(times[0], times[1]), "\n".join(filter(None, lines)))
            )
    source.check_limits()
    collapsed = _collapsed(entry.captions)
    if source.options.collapse_rolling:
        entry.captions[:] = collapsed
    elif sum(a.text != b.text for a, b in zip(collapsed, entry.captions, strict=False)):
        source.notes.append(
            "Its cues repeat lines of those before, as rolling captions do. --collapse "
            "keeps each line once."
        )


def _blocks(lines: Sequence[str], *, identifiers: bool) -> list[_Block]:
    """Split at blank lines, and at times that have no blank line before them."""
    blocks: list[_Block] = []
    is_open = False
    for number, line in enumerate((line.lstrip("\ufeff") for line in lines), 1):
        last = blocks[-1] if blocks else _Block(0, None)
        if (timing := TIMING.match(line)) and (":" in timing[1] or not (is_open and last.timing)):
            if is_open and last.timing is None and _is_label(last.texts, identifiers):
                blocks.pop()
            elif is_open and not identifiers and last.texts and last.texts[-1].strip().isdigit():
                last.texts.pop()  # the next cue's number
            blocks.append(_Block(number, timing))
            is_open = True
        elif not line.strip():
            # YouTube begins a cue's text with a line of one space, which does not end it.
            is_open = is_open and bool(line) and not last.texts
        elif is_open or _is_late_text(last, lines, number):
            last.texts.append(line)
            is_open = True
        else:
            blocks.append(_Block(number, None, [line]))
            is_open = True
    return blocks


def _is_label(texts: Sequence[str], identifiers: bool) -> bool:
    return len(texts) == 1 and (identifiers or texts[0].strip().isdigit())


def _is_late_text(last: _Block, lines: Sequence[str], number: int) -> bool:
    """Whether a line is the text of a cue that has none yet, after a blank line."""
    line, following = lines[number - 1], "".join(lines[number : number + 1])
    begins_a_block = line.strip().isdigit() or _NO_CUES.match(line) or TIMING.match(following)
    return last.timing is not None and not last.texts and not begins_a_block


def _plain(line: str, tag: re.Pattern[str]) -> str:
    return _REFERENCE.sub(lambda found: html.unescape(found[0]), tag.sub("", line))


def _collapsed(captions: Sequence[Caption]) -> list[Caption]:
    """Take from each cue the lines that the one before ended with; if all go, that one lasts on."""
    kept = list(captions[:1])
    for before, caption in pairwise(captions):
        old, new = before.text.split("\n"), caption.text.split("\n")
        follows = abs(caption.span.start_us - before.span.end_us) <= 50_000
        counts = range(min(len(old), len(new), _MOST_REPEATED), 0, -1) if follows else ()
        repeated = next((n for n in counts if old[-n:] == new[:n]), 0)
        if repeated < len(new):
            kept.append(replace(caption, text="\n".join(new[repeated:])))
        else:
            kept[-1] = replace(kept[-1], span=Span(kept[-1].span.start_us, caption.span.end_us))
    return kept
