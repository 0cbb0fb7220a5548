"""Write Label Studio's tasks, and the labelling config that shows them.

An event is a region on the audio track, whose times are in seconds where the video's would count
frames. Its label is its track. The name of a field's control is its type and its own name, as in
"choice:camera", so that the tasks can be read back.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote
from xml.etree import ElementTree

from dvcapp.core.annotation.fields import (
    FieldType,
    chosen_names,
    format_value,
    parse_number,
    type_of,
)
from dvcapp.core.annotation.records import (
    DEFAULT_TRACK,
    Caption,
    CaptionedVideo,
    EventStatus,
    FieldValue,
)
from dvcapp.core.annotation.schema import Schema
from dvcapp.core.excerpts import excerpt_of, file_of
from dvcapp.core.text import INVALID_XML_CHARACTERS
from dvcapp.core.time import to_ms
from dvcapp.formats.annotations import jsonl
from dvcapp.formats.base import WriteContext
from dvcapp.formats.values import as_list, as_text

# This key of a task's data holds the default track's label, and marks the task as dvcapp's.
DEFAULT_TRACK_KEY = "dvcapp_default_track"
TRACK_CONTROL = "track"
CAPTION_CONTROL = "caption"

_CONFIG_ENDING = "config.xml"
_TYPE_NAMES = {each: each.name.lower() for each in FieldType}


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> Iterator[str]:
    schema = context.settings.schema
    context.write_beside(_CONFIG_ENDING, _labelling_config(videos, schema))
    if count := sum(bool(video.path and excerpt_of(video.path)) for video in videos):
        context.warn(f"Episodes, which Label Studio cannot show apart from their files: {count:,}.")
    root = _document_root(videos)
    yield "["
    for index, video in enumerate(videos):
        yield ",\n" if index else "\n"
        yield jsonl.dump_line(_task(video, root, schema)).rstrip("\n")
    yield "\n]\n"


def read_field(control: str, value: Mapping[str, Any]) -> dict[str, FieldValue]:
    """Return the field that a control's result holds, or nothing if it is empty or not a field."""
    type_name, _, quoted_name = as_text(control).partition(":")
    name = unquote(quoted_name)
    if not name:
        return {}
    choices = tuple(map(as_text, as_list(value.get("choices"))))
    texts = list(map(as_text, as_list(value.get("text"))))
    if type_name == _TYPE_NAMES[FieldType.CHOICES] and choices:
        return {name: choices}
    if type_name == _TYPE_NAMES[FieldType.CHOICE] and choices:
        return {name: choices[0]}
    if type_name == _TYPE_NAMES[FieldType.YES_NO] and choices:
        return {name: choices[0] == format_value(True)}
    if (
        type_name == _TYPE_NAMES[FieldType.NUMBER]
        and (number := parse_number(value.get("number"))) is not None
    ):
        return {name: number}
    if type_name == _TYPE_NAMES[FieldType.TEXT] and texts:
        return {name: " ".join(texts)}
    return {}


def _document_root(videos: Sequence[CaptionedVideo]) -> Path | None:
    """Return the folder above the one that holds all the videos, as local storage requires."""
    with suppress(ValueError):  # there are no files, or they are on several drives
        return Path(
            os.path.commonpath([video.path.parent for video in videos if video.path])
        ).parent
    return None


def _task(video: CaptionedVideo, root: Path | None, schema: Schema) -> dict[str, object]:
    location = f"{video.name}.mp4"
    if video.path is not None:
        file = file_of(video.path)
        location = file.relative_to(root).as_posix() if root else file.name
    data = {
        "video": f"/data/local-files/?d={quote(location, errors='replace')}",
        "video_id": video.name,
        "duration": to_ms(video.duration_us) / 1000,
        "split": "+".join(video.splits),
        "category": video.category,
        DEFAULT_TRACK_KEY: schema.track(DEFAULT_TRACK).label,
    }
    by_annotator: dict[str | None, list[object]] = defaultdict(list)
    by_model: dict[str, list[object]] = defaultdict(list)
    for number, caption in enumerate(video.captions, start=1):
        results = _results(f"event{number}", caption, schema)
        if caption.status is EventStatus.DRAFT and caption.source is not None:
            by_model[caption.source.model] += results
        else:
            by_annotator[caption.annotator] += results
    if not video.captions:
        by_annotator[None] = []  # someone has found that nothing happens in it
    # Label Studio refuses a "completed_by" that is not one of its own users.
    annotations = [{"annotator": name, "result": each} for name, each in by_annotator.items()]
    predictions = [{"model_version": model, "result": each} for model, each in by_model.items()]
    return {"data": data, "annotations": annotations, "predictions": predictions}


def _results(region_id: str, caption: Caption, schema: Schema) -> Iterator[dict[str, object]]:
    """Yield the results that describe one event. They share the id of its region."""
    start, end = caption.span.seconds

    def result(control: str, kind: str, key: str, content: object) -> dict[str, object]:
        value = {"start": start, "end": end, key: content}
        return {
            "id": region_id,
            "from_name": control,
            "to_name": "audio",
            "type": kind,
            "value": value,
        }

    yield result(TRACK_CONTROL, "labels", "labels", [schema.track(caption.track).label])
    if caption.text:
        yield result(CAPTION_CONTROL, "textarea", "text", [caption.text])
    for name, value in sorted(caption.fields.items()):
        field_type = _field_type(schema, caption.track, name, value)
        control = _control_name(field_type, name)
        if field_type is FieldType.TEXT:
            yield result(control, "textarea", "text", [value])
        elif field_type is FieldType.NUMBER:
            yield result(control, "number", "number", value)
        else:
            yield result(control, "choices", "choices", chosen_names(value))


def _field_type(schema: Schema, track: str, name: str, value: FieldValue) -> FieldType:
    """Return the type that a value has. Only the schema tells a choice from a text."""
    field = schema.track(track).field(name)
    if isinstance(value, str) and field is not None and field.type is FieldType.CHOICE:
        return FieldType.CHOICE
    return type_of(value)


def _control_name(field_type: FieldType, name: str) -> str:
    return f"{_TYPE_NAMES[field_type]}:{quote(name, safe='', errors='replace')}"


def _labelling_config(videos: Sequence[CaptionedVideo], schema: Schema) -> str:
    """Return the interface for the schema, and for any other values that the events have."""
    tracks = dict.fromkeys(track.name for track in schema.tracks)
    choices: dict[tuple[FieldType, str], dict[str, None]] = defaultdict(dict)  # as ordered sets
    for track in schema.tracks:
        for field in track.fields:
            choices[field.type, field.name].update(dict.fromkeys(field.choice_names))
    for caption in (caption for video in videos for caption in video.captions):
        tracks.setdefault(caption.track)
        for name, value in sorted(caption.fields.items()):
            field_type = _field_type(schema, caption.track, name, value)
            is_choice = field_type in (FieldType.CHOICE, FieldType.CHOICES)
            choices[field_type, name].update(
                dict.fromkeys(chosen_names(value) if is_choice else ())
            )

    add = ElementTree.SubElement
    view = ElementTree.Element("View")
    add(view, "Video", name="video", value="$video", sync="audio")
    labels = add(view, "Labels", name=TRACK_CONTROL, toName="audio")
    for name in tracks:
        add(labels, "Label", value=schema.track(name).label, background=schema.colour_of(name))
    add(view, "Audio", name="audio", value="$video", sync="video")
    region = add(view, "View", visibleWhen="region-selected")
    _add_control(region, CAPTION_CONTROL, FieldType.TEXT, ())
    for (field_type, name), names in choices.items():
        add(region, "Header", value=name)
        _add_control(region, _control_name(field_type, name), field_type, list(names))
    ElementTree.indent(view)
    return INVALID_XML_CHARACTERS.sub("\ufffd", ElementTree.tostring(view, "unicode")) + "\n"


def _add_control(
    parent: ElementTree.Element, name: str, field_type: FieldType, choices: Sequence[str]
) -> None:
    attributes = {"name": name, "toName": "audio", "perRegion": "true"}
    if field_type is FieldType.TEXT:
        ElementTree.SubElement(parent, "TextArea", attributes, editable="true", maxSubmissions="1")
    elif field_type is FieldType.NUMBER:
        ElementTree.SubElement(parent, "Number", attributes, step="any")
    else:
        mode = "multiple" if field_type is FieldType.CHOICES else "single"
        control = ElementTree.SubElement(parent, "Choices", attributes, choice=mode)
        if field_type is FieldType.YES_NO:
            choices = format_value(True), format_value(False)
        for choice in choices:
            ElementTree.SubElement(control, "Choice", value=choice)
