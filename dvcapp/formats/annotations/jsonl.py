"""JSON Lines, one event a line. A JSON list of the same objects reads alike."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.core.errors import UserError, error_summary
from dvcapp.formats import fields
from dvcapp.formats.annotations import activitynet
from dvcapp.formats.context import FileLocation, ParseContext
from dvcapp.formats.text_io import parse_json

_ALWAYS = {"annotator"}
_NEVER = {"video_duration"}
_BREAKS = str.maketrans({mark: f"\\u{ord(mark):04x}" for mark in "\x85\u2028\u2029"})


def write(videos: Sequence[CaptionedVideo]) -> str:
    records = (
        fields.caption_record(video, caption) for video in videos for caption in video.captions
    )
    return dump_lines(
        [
            {k: v for k, v in record.items() if k in _ALWAYS or (v is not None and k not in _NEVER)}
            for record in records
        ]
    )


def dump_lines(records: Sequence[object]) -> str:
    """Unicode's own line breaks are escaped, since some readers split at them."""
    text = "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records)
    return text if text.isascii() else text.translate(_BREAKS)


def is_event(value: object) -> bool:
    try:
        return isinstance(value, dict) and not fields.missing_roles(
            _fields(tuple(value)), spans_only=True
        )
    except ValueError:
        return True


def read(source: ParseContext) -> None:
    rows: list[fields.ParsedRow] = []
    for place, value in _values(source):
        with source.item(place):
            if not isinstance(value, dict):
                raise ValueError("it is not an object")
            found = _fields(tuple(value))
            if "sentences" in value:  # a whole video on the line
                key = found.get("video") or found.get("id")
                activitynet.read_video(
                    source, source.video(key and value[str(key.key)]), value, place
                )
            elif missing := fields.missing_roles(found, spans_only=source.options.spans_only):
                raise ValueError(f"it has no {' and no '.join(missing)}")
            else:
                rows.append((place, found, value))
    fields.read_rows(source, rows)


def _values(source: ParseContext) -> list[tuple[FileLocation, Any]]:
    try:
        whole = source.json
    except UserError:
        pass
    else:
        if not isinstance(whole, list):
            return [(1, whole)]
        return list(zip(_starts(source.text), whole, strict=False))
    values: list[tuple[FileLocation, Any]] = []
    for number, line in enumerate(source.lines, 1):
        if text := line.strip().lstrip("\ufeff\x1e").removesuffix(","):
            try:
                values.append((number, parse_json(text, source.path)))
            except ValueError as error:
                source.skip(
                    number, f"it is not valid JSON ({getattr(error, 'msg', error_summary(error))})"
                )
    return values


def _starts(text: str) -> list[int]:
    """Return the line on which each item of a valid JSON list begins."""
    decoder, lines, line, counted = json.JSONDecoder(strict=False), list[int](), 1, 0
    at = text.index("[") + 1
    while True:
        while text[at] in " \t\r\n,":
            at += 1
        if text[at] == "]":
            return lines
        line, counted = line + text.count("\n", counted, at), at
        lines.append(line)
        at = decoder.raw_decode(text, at)[1]


@lru_cache(maxsize=64)
def _fields(keys: tuple[str, ...]) -> fields.ColumnsByRole:
    return fields.match_columns((key, key) for key in keys)
