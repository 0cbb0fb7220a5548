"""Read Label Studio's JSON. `label_studio_tasks` writes it.

A file holds tasks, one for each video. A task has annotations by people and predictions by models.
Each of those is a list of results, and the results that share an id describe one region in time.
"""

import math
import re
from collections import defaultdict
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from dvcapp.core.annotation.records import DEFAULT_TRACK, Caption, FieldValue
from dvcapp.core.dataset import MEDIA_SUFFIXES
from dvcapp.core.time import Span
from dvcapp.formats.annotations import label_studio_tasks
from dvcapp.formats.annotations.label_studio_tasks import (
    CAPTION_CONTROL,
    DEFAULT_TRACK_KEY,
    TRACK_CONTROL,
)
from dvcapp.formats.base import Format
from dvcapp.formats.context import ParseContext
from dvcapp.formats.values import as_dict, as_list, as_text, one_or_many

_FRAME_RATE_ATTRIBUTE = re.compile(r"""framerate\s*=\s*["']([^"']+)""", re.IGNORECASE)
_UPLOAD_PREFIX = re.compile(r"(/upload/(?:\d+/)?[0-9a-f]{8})-")  # added to an uploaded file's name
_MEDIA_KEYS = ("video", "video_url", "audio", "url")


def detect(context: ParseContext) -> bool:
    return context.looks_like_json and any(map(_is_task, one_or_many(context.json)))


def _is_task(value: object) -> bool:
    task = as_dict(value)
    candidates = [*_annotations_of(task), *as_list(task.get("predictions"))]
    if any("result" in as_dict(candidate) for candidate in candidates):
        return True
    data = as_dict(task.get("data"))
    return any(key in data for key in _MEDIA_KEYS)


def _annotations_of(task: dict[str, Any]) -> list[object]:
    """Return the "annotations" of an export, and the one "annotation" of a webhook's payload."""
    annotations = list(as_list(task.get("annotations")))
    if task.get("annotation"):
        annotations.append(task["annotation"])
    return annotations


def read(context: ParseContext) -> None:
    tasks = [as_dict(task) for task in one_or_many(context.json)]
    # Annotators are often bare numbers, which are worth keeping only if a task was done twice.
    keep_annotators = any(len(as_list(task.get("annotations"))) > 1 for task in tasks)
    for number, task in enumerate(tasks, start=1):
        data = as_dict(task.get("data") or as_dict(task.get("task")).get("data"))
        if DEFAULT_TRACK_KEY in data:
            _read_own_task(context, task, data, number)
            continue
        frame_rate = context.options.frame_rate or _configured_frame_rate(task, data)
        context.time_parser = replace(context.time_parser, frame_rate=frame_rate)
        media_url = _media_url(data)
        if media_url is None and len(tasks) > 1:  # each task is a video, even if it names none
            media_url = f"{context.path.stem}-{task.get('id', number)}.mp4"
        for annotation in map(as_dict, _annotations_of(task)):
            annotator = _annotator_name(annotation) if keep_annotators else None
            _read_regions(context, annotation, media_url, annotator=annotator)
        for prediction in map(as_dict, as_list(task.get("predictions"))):
            _read_regions(context, prediction, media_url, is_prediction=True)


def _read_own_task(
    context: ParseContext, task: dict[str, Any], data: dict[str, Any], number: int
) -> None:
    """Read a task that dvcapp wrote, which has the video's id, tracks and fields."""
    with context.skip_on_error(DEFAULT_TRACK_KEY, f"task {number}"):
        annotations = [as_dict(each) for each in _annotations_of(task)]
        predictions = [as_dict(each) for each in as_list(task.get("predictions"))]
        if not annotations and not predictions:
            return
        video = context.video(data.get("video_id"))
        duration, split, category = map(data.get, ("duration", "split", "category"))
        context.set_metadata(video, video.name, duration=duration, split=split, category=category)
        default_label = data[DEFAULT_TRACK_KEY]
        for annotation in annotations:
            annotator = as_text(annotation.get("annotator") or "") or None
            if annotator is None and len(annotations) > 1:  # Label Studio drops that key
                annotator = _annotator_name(annotation)
            for caption in _own_regions(context, annotation, default_label):
                video.captions.append(replace(caption, annotator=annotator))
        for prediction in predictions:
            video.predictions += _own_regions(context, prediction, default_label)


def _own_regions(
    context: ParseContext, annotation: dict[str, Any], default_label: object
) -> list[Caption]:
    captions = []
    for region_id, results in _results_by_region(annotation).items():
        with context.skip_on_error(region_id, f'the region "{region_id}"'):
            if annotation.get("was_cancelled"):
                raise ValueError("its annotation was cancelled")
            values = {str(each.get("from_name")): as_dict(each.get("value")) for each in results}
            labels = as_list(values.get(TRACK_CONTROL, {}).get("labels")) or [default_label]
            track = DEFAULT_TRACK if labels[0] == default_label else as_text(labels[0], "its label")
            text = " ".join(_flatten_texts([values.get(CAPTION_CONTROL, {}).get("text")]))
            fields: dict[str, FieldValue] = {}
            for control, value in values.items():
                fields |= label_studio_tasks.read_field(control, value)
            for span in _region_spans(context, list(values.values())):
                captions.append(Caption(span, text, track=track, fields=fields))
    return captions


def _results_by_region(annotation: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    results_by_region = defaultdict(list)
    for index, result in enumerate(map(as_dict, as_list(annotation.get("result")))):
        results_by_region[str(result.get("id") or index)].append(result)
    return results_by_region


def _annotator_name(annotation: dict[str, Any]) -> str | None:
    user = annotation.get("completed_by")  # a number, or an object with an id and an email
    if not user:
        return None
    details = as_dict(user)
    return as_text(str(details.get("email") or f"annotator {details.get('id', user)}"))


def _configured_frame_rate(task: dict[str, Any], data: dict[str, Any]) -> float | None:
    """Return the rate in the labelling config. Frames are counted at it, not at the video's own."""
    match = _FRAME_RATE_ATTRIBUTE.search(str(as_dict(task.get("project")).get("label_config")))
    if match is None:
        return None
    setting = match[1]
    if setting.startswith("$"):  # a variable, which each task sets in its data
        setting = data.get(setting[1:])
    try:
        frame_rate = float(setting)
    except (ValueError, TypeError, OverflowError):
        return None
    return frame_rate if 0 < frame_rate < math.inf else None


def _read_regions(
    context: ParseContext,
    annotation: dict[str, Any],
    media_url: str | None,
    *,
    annotator: str | None = None,
    is_prediction: bool = False,
) -> None:
    for region_id, results in _results_by_region(annotation).items():
        with context.skip_on_error(region_id, f'the {results[0].get("type")} result "{region_id}"'):
            if annotation.get("was_cancelled"):
                raise ValueError("its annotation was cancelled")
            values = [as_dict(result.get("value")) for result in results]
            spans = _region_spans(context, values)
            text = _region_text(values)
            captions = [Caption(span, text, annotator=annotator) for span in spans]
            video = context.video_from_file(media_url)
            if is_prediction:
                video.predictions.extend(captions)
            else:
                video.captions.extend(captions)


def _region_spans(context: ParseContext, values: list[dict[str, Any]]) -> list[Span]:
    for value in values:
        ranges = as_list(value.get("ranges"))
        if ranges:
            return [_frame_range_span(context, as_dict(frames)) for frames in ranges]
        # In a region of a text, "start" and "end" count characters, and "text" is one string.
        if "start" in value and "end" in value and not isinstance(value.get("text"), str):
            return [context.span(value["start"], value["end"])]
    raise ValueError("it has no start and end in time")


def _frame_range_span(context: ParseContext, frames: dict[str, Any]) -> Span:
    """Convert a range of frames, which counts from 1 and includes its last frame."""
    span = context.span(frames.get("start"), frames.get("end"), unit="frames")
    frame_us = context.time_parser.parse_us(1, "frames")
    return Span(max(0, span.start_us - frame_us), span.end_us)


def _region_text(values: list[dict[str, Any]]) -> str:
    """Return a region's own text or, if it has none, its labels."""
    texts = [value["text"] for value in values if value.get("text")]
    if texts:
        return " ".join(_flatten_texts(texts))
    labels = [
        item
        for value in values
        for key, item in value.items()
        if key.endswith(("labels", "choices"))
    ]
    return ", ".join(_flatten_texts(labels))


def _flatten_texts(items: list[object]) -> list[str]:
    return [as_text(part) for item in items for part in one_or_many(item) if part]


def _media_url(data: dict[str, Any]) -> str | None:
    """Return the first value of a task's data that names a media file, trying the usual keys."""
    for value in (*map(data.get, _MEDIA_KEYS), *data.values()):
        if not isinstance(value, str):
            continue
        url_path = value.partition("?")[0]
        local_path = value.partition("?d=")[2]  # as in /data/local-files/?d=videos/a.mp4
        if local_path.lower().endswith(MEDIA_SUFFIXES) or url_path.lower().endswith(MEDIA_SUFFIXES):
            # The prefix becomes a folder, which keeps two uploads of one name apart.
            location = _UPLOAD_PREFIX.sub(r"\1/", local_path or url_path)
            return location if "://" in location else unquote(location)
    return None


FORMAT = Format(
    title="Label Studio",
    suffixes=(".json",),
    aliases=("labelstudio",),
    detect=detect,
    priority=70,
    read=read,
    write=label_studio_tasks.write,
    omits=("statuses", "flags"),
    supports_tracks=True,
    supports_fields=True,
)
