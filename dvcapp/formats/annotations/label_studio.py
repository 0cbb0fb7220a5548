"""Label Studio's JSON: tasks whose regions have times, with labels or a text for each."""

import re
from collections import defaultdict
from dataclasses import replace
from math import inf
from typing import Any

from dvcapp.core.annotation.records import Caption
from dvcapp.core.dataset import MEDIA_SUFFIXES
from dvcapp.core.time import Span
from dvcapp.formats.context import ParseContext, as_dict, as_list, as_text

_RATE = re.compile(r"""framerate\s*=\s*["']([^"']+)""", re.IGNORECASE)
_UPLOAD = re.compile(r"(?<=/upload/)(\d+/)?[0-9a-f]{8}-")  # put before an uploaded file's name
_MEDIA_KEYS = "video", "video_url", "audio", "url"


def is_task(value: object) -> bool:
    task = as_dict(value)
    work = [
        *as_list(task.get("annotations")),
        *as_list(task.get("predictions")),
        task.get("annotation"),
    ]
    return any("result" in as_dict(each) for each in work) or bool(
        as_dict(task.get("data")).keys() & _MEDIA_KEYS
    )


def read(source: ParseContext) -> None:
    whole = source.json
    tasks = [as_dict(task) for task in (whole if isinstance(whole, list) else [whole])]
    # Only where a task has been done twice do the numbers of people tell anything apart.
    several = any(len(as_list(task.get("annotations"))) > 1 for task in tasks)
    for task in tasks:
        data = as_dict(task.get("data") or as_dict(task.get("task")).get("data"))
        _set_rate(source, task, data)
        for work in [*as_list(task.get("annotations")), *filter(None, [task.get("annotation")])]:
            person = as_dict(work).get("completed_by")
            name = as_dict(person).get("email") or f"annotator {as_dict(person).get('id', person)}"
            _read_work(
                source, data, as_dict(work), as_text(str(name)) if several and person else None
            )
        for work in as_list(task.get("predictions")):
            _read_work(source, data, as_dict(work), None, predicted=True)


def _set_rate(source: ParseContext, task: dict[str, Any], data: dict[str, Any]) -> None:
    """The rate that counts is the one that was configured, and not the video's own."""
    found = _RATE.search(str(as_dict(task.get("project")).get("label_config")))
    written = (data.get(found[1][1:]) if found[1][0] == "$" else found[1]) if found else None
    try:
        rate = float(written or 0)
    except (ValueError, TypeError, OverflowError):
        rate = 0
    source.time_parser = replace(
        source.time_parser,
        frame_rate=source.options.frame_rate or (rate if 0 < rate < inf else None),
    )


def _read_work(
    source: ParseContext,
    data: dict[str, Any],
    work: dict[str, Any],
    person: str | None,
    *,
    predicted: bool = False,
) -> None:
    regions = defaultdict(list)
    for number, result in enumerate(map(as_dict, as_list(work.get("result")))):
        regions[str(result.get("id") or number)].append(result)
    for key, results in regions.items():
        with source.item(key, f'the {results[0].get("type")} result "{key}"'):
            if work.get("was_cancelled"):
                raise ValueError("its annotation was cancelled")
            values = [as_dict(result.get("value")) for result in results]
            spans, text = _spans(source, values), _text(values)
            entry = source.video_from_file(_address(data))
            found = entry.predictions if predicted else entry.captions
            found += [Caption(span, text, None, person) for span in spans]


def _spans(source: ParseContext, values: list[dict[str, Any]]) -> list[Span]:
    for value in values:
        if ranges := [as_dict(each) for each in as_list(value.get("ranges"))]:
            # Frames count from 1, and a range includes its last.
            spans = [
                source.span(r.get("start"), r.get("end"), ("frames", "frames")) for r in ranges
            ]
            frame_us = source.time_parser.parse_us(1, "frames")
            return [Span(max(0, span.start_us - frame_us), span.end_us) for span in spans]
        # In a text, start and end count characters, and the result quotes them as one string.
        if "start" in value and "end" in value and not isinstance(value.get("text"), str):
            return [source.span(value["start"], value["end"])]
    raise ValueError("it has no start and end in time")


def _text(values: list[dict[str, Any]]) -> str:
    """A region's own text is its caption. Without one, its labels are."""
    texts = [v["text"] for v in values if v.get("text")]
    labels = [
        item for v in values for key, item in v.items() if key.endswith(("labels", "choices"))
    ]
    parts = [as_text(part) for item in texts or labels for part in as_list(item) or [item] if part]
    return (" " if texts else ", ").join(parts)


def _address(data: dict[str, Any]) -> str | None:
    texts = [
        value for value in (*map(data.get, _MEDIA_KEYS), *data.values()) if isinstance(value, str)
    ]
    media = (
        t
        for t in texts
        if t.partition("?d=")[2].lower().endswith(MEDIA_SUFFIXES)
        or t.partition("?")[0].lower().endswith(MEDIA_SUFFIXES)
    )
    address = next(media, None)
    return address and _UPLOAD.sub("", address.partition("?d=")[2] or address)
