"""SubStation Alpha subtitles (SSA), and their advanced version (ASS).

pysubs2 does not fit here: it ignores the Format line, and gives up on a whole file, without a line
number, for one bad time.
"""

import re

from dvcapp.core.annotation.records import Caption
from dvcapp.formats.base import Format
from dvcapp.formats.context import ParseContext

_DEFAULT_FIELDS = "Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text"
_SECTION = re.compile(r"^[ \t]*\[(?:Script Info|V4\+? Styles|Events)\][ \t]*$", re.IGNORECASE)
_OVERRIDE = re.compile(r"(?<!\\)(\{[^{}]*\})")  # style codes, or a comment
_DRAWING_MODE = re.compile(r"\\p(\d)")
_ESCAPES = {r"\N": "\n", r"\n": " ", r"\h": " ", r"\{": "{", r"\}": "}"}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))


def detect(context: ParseContext) -> bool:
    lines = (line for line in context.head.splitlines() if line and line[0] not in ";#!")
    return _SECTION.match(next(lines, "")) is not None


def read(context: ParseContext) -> None:
    fields = _field_names(_DEFAULT_FIELDS)
    is_in_events = False
    for number, line in enumerate(context.lines, start=1):
        text = line.strip().lstrip("\ufeff")
        kind, colon, rest = text.partition(":")
        kind = kind.strip().lower()
        if text.startswith("[") and text.endswith("]"):
            is_in_events = text.lower() == "[events]"
        elif kind == "format" and is_in_events:
            fields = _field_names(rest)
        elif kind == "dialogue":
            with context.skip_on_error(number):
                _read_dialogue(context, fields, rest)
        elif is_in_events and text and not text.startswith(";") and not (colon and kind.isalpha()):
            context.skip(number, f'"{text[:40]}" is not a line of dialogue')


def _field_names(text: str) -> list[str]:
    return [name.strip().lower() for name in text.split(",")]


def _read_dialogue(context: ParseContext, fields: list[str], text: str) -> None:
    values = dict(zip(fields, text.split(",", len(fields) - 1), strict=False))
    if not {"start", "end", "text"} <= values.keys():
        raise ValueError("it lacks the start, the end or the text")
    if ":" not in values["start"] or ":" not in values["end"]:
        raise ValueError("its start and end are not clock times")
    span = context.span(values["start"], values["end"])
    caption = _plain_text(values["text"])
    if not caption and _DRAWING_MODE.search(values["text"]):
        raise ValueError("it is a drawing")
    context.video_from_file().captions.append(Caption(span, caption))


def _plain_text(text: str) -> str:
    """Remove style codes and the commands of drawings, and break the lines."""
    parts = []
    is_drawing = False
    for index, part in enumerate(_OVERRIDE.split(text)):
        is_override = index % 2 == 1
        if is_override and (modes := _DRAWING_MODE.findall(part)):
            is_drawing = modes[-1] != "0"
        elif not is_override and not is_drawing:
            parts.append(_ESCAPE.sub(lambda match: _ESCAPES[match[0]], part))
    lines = (line.strip() for line in "".join(parts).split("\n"))
    return "\n".join(line for line in lines if line)


FORMAT = Format(
    title="ASS or SSA subtitles",
    suffixes=(".ass", ".ssa"),
    aliases=("ssa",),
    detect=detect,
    priority=88,
    read=read,
)
