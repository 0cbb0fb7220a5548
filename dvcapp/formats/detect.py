"""Telling a file's format from its content."""

import json
import re
from contextlib import suppress

from dvcapp.core.errors import UserError
from dvcapp.formats.annotations import jsonl, label_studio
from dvcapp.formats.annotations.subtitles import TIMING
from dvcapp.formats.context import ParseContext, as_dict, as_list

_OPENS_JSON = re.compile(r'\s*(\{\s*["\'}]|\[\s*[\[\]{"\d])')
_CUE_WITHIN = 200  # lines


def detect_format(source: ParseContext) -> str:
    head = source.text[:4096].lstrip()
    if head.startswith("WEBVTT"):
        return "vtt"
    if re.match(r"<[?!]|<ANNOTATION_DOCUMENT", head):
        return "eaf"
    if _OPENS_JSON.match(head):
        return _kind_of_json(source)
    timings = [TIMING.fullmatch(" ".join(line.split()[:3])) for line in source.lines[:_CUE_WITHIN]]
    return (
        "srt"
        if any(timing and ":" in timing[1] for timing in timings) and not _has_header(source)
        else "csv"
    )


def _has_header(source: ParseContext) -> bool:
    """A table's caption may quote a cue."""
    return bool(re.match(r"(?i)(?>.*?\bstart\b)(?>.*?\bend\b).*[,\t]", source.lines[0]))


def _kind_of_json(source: ParseContext) -> str:
    try:
        whole = source.json
    except UserError:
        for line in [line for line in source.lines[:5] if line.startswith("{")]:
            with suppress(ValueError, RecursionError):
                json.loads(line.strip().removesuffix(","), strict=False)
                return "jsonl"
        raise
    top = as_dict(whole)
    if any(map(label_studio.is_task, as_list(whole) or [top])):
        return "label-studio"
    if all(isinstance(top.get(key), dict) for key in ("metadata", "file", "view")):
        return "via"
    for key, name in (("database", "youcook2"), ("results", "activitynet-results")):
        if isinstance(top.get(key), dict) and "timestamps" not in top[key]:
            return name
    if any(
        jsonl.is_event(v) or isinstance(as_dict(v).get("sentences"), list)
        for v in as_list(whole) or [top]
    ):
        return "jsonl"
    if kind := _kind_of_map(list(top.values())):
        return kind
    if top.keys() >= {"_via_settings"}:
        raise source.error("it is a project of VIA 2, which has no times", "Choose one of VIA 3.")
    remedy = "See docs/formats.md for the shapes that can be read, or name one with --format."
    raise source.error(
        "it is JSON, but has no videos with events in a shape that dvcapp knows", remedy
    )


def _kind_of_map(values: list[object]) -> str | None:
    if not values or any(as_dict(value).keys() & {"timestamps", "sentences"} for value in values):
        return "activitynet"
    if any(isinstance(item, dict) for value in values for item in as_list(value)):
        return "activitynet-results"
    texts = (as_dict(value).get("captions", value) for value in values)
    return (
        "paragraphs"
        if all(isinstance(t, str) or isinstance(next(iter(as_list(t)), None), str) for t in texts)
        else None
    )
