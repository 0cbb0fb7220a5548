"""Ego4D's narrations: {id: {"narration_pass_1": {"narrations": [...], "summaries": [...]}}}.

A narration marks an instant, so the reader has to give it an end. The two passes are the work of
two people, and become two annotators.
"""

import re
from bisect import bisect_right
from typing import Any

from dvcapp.core.annotation.records import Caption
from dvcapp.core.time import SECOND_US, Span
from dvcapp.formats import video_map
from dvcapp.formats.base import Format
from dvcapp.formats.context import ParseContext, ParsedVideo
from dvcapp.formats.values import as_dict, as_list, as_text

_PASSES = ("narration_pass_1", "narration_pass_2")
_TIERS = ("narrations", "summaries")
_MAX_NARRATION_SECONDS = 4
# "#C" marks the camera's wearer, and "#O" someone else. The sentence names them again.
_TAG = re.compile(r"#(?:c|o|unsure|summary)\b ?", re.IGNORECASE)


def detect(context: ParseContext) -> bool:
    if not context.looks_like_json:
        return False
    entries = map(as_dict, as_dict(context.json).values())
    return any(name in entry for entry in entries for name in _PASSES)


def read(context: ParseContext) -> None:
    tiers = context.select_tiers(_TIERS) if context.options.tiers else {"narrations"}
    document = as_dict(context.json)
    entries = {key: value for key, value in document.items() if _passes(as_dict(value))}
    for key in document.keys() - entries.keys():
        context.skip(key, f'"{as_text(key)}" has no narrations')
    has_summaries = False
    for key, video, value in video_map.iter_videos(context, entries):
        for name, content in _passes(value).items():
            has_summaries = has_summaries or bool(content.get("summaries"))
            if "narrations" in tiers:
                _read_narrations(context, video, as_list(content.get("narrations")), name, key)
            if "summaries" in tiers:
                _read_summaries(context, video, as_list(content.get("summaries")), name, key)
    if "narrations" in tiers:
        context.warn(
            "Its narrations are instants. Each was made to last until the next one, and at most "
            f"{_MAX_NARRATION_SECONDS} s."
        )
    if has_summaries and "summaries" not in tiers:
        context.warn("Its summaries were left out. Read them with --tier summaries.")


def _passes(entry: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {name: entry[name] for name in _PASSES if as_dict(entry.get(name))}


def _read_narrations(
    context: ParseContext, video: ParsedVideo, items: list[Any], annotator: str, key: str
) -> None:
    instants = []
    for number, item in enumerate(map(as_dict, items), start=1):
        with context.skip_on_error(key, f'narration {number} of "{video.name}"'):
            time = item.get("timestamp_sec")
            instants.append(
                (context.span(time, time).start_us, as_text(item.get("narration_text")))
            )
    starts_us = sorted(start_us for start_us, _ in instants)
    for start_us, text in instants:
        end_us = start_us + _MAX_NARRATION_SECONDS * SECOND_US
        next_index = bisect_right(starts_us, start_us)
        if next_index < len(starts_us):
            end_us = min(end_us, starts_us[next_index])
        video.captions.append(_caption(Span(start_us, end_us), text, annotator))


def _read_summaries(
    context: ParseContext, video: ParsedVideo, items: list[Any], annotator: str, key: str
) -> None:
    for number, item in enumerate(map(as_dict, items), start=1):
        with context.skip_on_error(key, f'summary {number} of "{video.name}"'):
            span = context.span(item.get("start_sec"), item.get("end_sec"))
            video.captions.append(_caption(span, as_text(item.get("summary_text")), annotator))


def _caption(span: Span, text: str, annotator: str) -> Caption:
    flag = "the narrator was unsure" if "#unsure" in text.lower() else None
    return Caption(span, _TAG.sub("", text).strip(), annotator=annotator, flag=flag)


FORMAT = Format(
    title="Ego4D narrations", suffixes=(".json",), detect=detect, priority=52, read=read
)
