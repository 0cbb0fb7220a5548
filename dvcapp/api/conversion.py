"""Convert between a script's values and dvcapp's own records, checking what comes in."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, SupportsFloat, cast

from dvcapp.api.records import EventInfo, ReviewStatus, VideoInfo
from dvcapp.api.reporting import warn
from dvcapp.core.annotation.fields import Field
from dvcapp.core.annotation.records import Event, FieldValue, Revision, Video, normalize_whitespace
from dvcapp.core.annotation.schema import Schema, Track
from dvcapp.core.errors import UserError
from dvcapp.core.time import Span, to_ms, to_seconds, to_us
from dvcapp.workflows.editing import clamp_span

StrPath = str | os.PathLike[str]

_UNREPORTED_OVERRUN_US = 50_000  # an end that is this far past the video comes from rounding
_MAX_SECONDS = 10**9  # far beyond any video, and well within a 64-bit count of microseconds
_SCHEMA_REMEDY = "Add it to the project's schema with `set_schema`."


class EventChanges(NamedTuple):
    """The new values that a script gives to an event. None leaves a value as it is."""

    caption: str | None
    start: float | None
    end: float | None
    track: str | None
    fields: Mapping[str, Any] | None

    def applied_to(self, revision: Revision, video: Video, schema: Schema) -> Revision:
        """Return a revision with these values. Raises `UserError` if one is not valid."""
        values: dict[str, Any] = {}
        if self.caption is not None:
            values["text"] = normalize_whitespace(parse_text("The caption", self.caption))
        if self.start is not None or self.end is not None:
            values["span"] = parse_span(video, self.start, self.end, revision.span)
        if self.track is not None and self.track != revision.track:
            values["track"] = parse_track(schema, self.track).name
        if self.fields:
            track = schema.track(values.get("track", revision.track))
            values["fields"] = parse_fields(track, self.fields, revision.fields)
        return replace(revision, **values) if values else revision


def to_video_info(video: Video) -> VideoInfo:
    duration = to_seconds(video.duration_us) if video.duration_us else None
    return VideoInfo(video_id=video.name, path=video.path, duration=duration, splits=video.splits)


def to_event_info(event: Event, video_name: str, model: str | None) -> EventInfo:
    """Return the public record of an event. `model` is the name of its draft's model."""
    start, end = event.span.seconds
    draft = event.draft
    return EventInfo(
        video_id=video_name,
        start=start,
        end=end,
        caption=event.text,
        status=cast(ReviewStatus, str(event.status)),
        track=event.track,
        fields=dict(event.fields),
        flag=event.flag,
        draft_caption=draft.text if draft else None,
        model=model,
        score=draft.score if draft else None,
        id=event.id,
    )


def as_list(items: object) -> list[Any]:
    """Return the items of a collection, or a list of the one item that was given instead."""
    if isinstance(items, Iterable) and not isinstance(items, str):
        return list(items)
    return [items]


def parse_path(path: StrPath) -> Path:
    return Path(path).expanduser()


def parse_text(subject: str, text: object) -> str:
    """Return a caption, a note or a name. Raises `UserError` if it could not be stored."""
    if not isinstance(text, str):
        raise UserError(subject, f"{text!r:.80} is not text", "Pass a string.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise UserError(subject, f"{text!r:.80} is not valid Unicode", "Decode it anew.") from error
    return text


def parse_span(video: Video, start: float | None, end: float | None, current: Span) -> Span:
    """Return `current` with a new start or end, cut off at the video's end as in the window."""
    start_us = _parse_time(video, start, current.start_us)
    end_us = _parse_time(video, end, current.end_us)
    span = clamp_span(Span(start_us, end_us), video)
    if span is not None:
        if end_us - span.end_us > _UNREPORTED_OVERRUN_US:
            asked, duration = to_seconds(end_us), to_seconds(span.end_us)
            warn(f"{video.name}: it lasts {duration:g} s, so an end at {asked:g} s is moved there.")
        return span
    times = f"an event from {to_seconds(start_us):g} s to {to_seconds(end_us):g} s"
    if 0 < video.duration_us < end_us and start_us < end_us:
        cause = f"{times} lies after the video's end at {to_seconds(video.duration_us):g} s"
        raise UserError(video.name, cause, "Give the times in seconds.")
    raise UserError(video.name, f"{times} is too short", "End it at least 0.01 s after its start.")


def _parse_time(video: Video, seconds: object, current_us: int) -> int:
    if seconds is None:
        return current_us
    value = math.nan
    if isinstance(seconds, SupportsFloat) and not isinstance(seconds, bool):
        value = float(seconds)
    if not 0 <= value < _MAX_SECONDS:
        cause = f"{seconds!r:.80} is not a time in the video"
        raise UserError(video.name, cause, "Give a number of seconds, from 0 up.")
    # `EventInfo` has rounded times, and passing one back must not count as a change.
    return current_us if value == to_ms(current_us) / 1000 else to_us(value)


def parse_track(schema: Schema, label: str) -> Track:
    """Return the track with this name or label. Raises `UserError` if the schema lacks it."""
    for track in schema.tracks:
        if label in (track.name, track.label):
            return track
    known = ", ".join(f'"{track.label}"' for track in schema.tracks)
    raise UserError(f'The track "{label}"', f"the project has only {known}", _SCHEMA_REMEDY)


def parse_fields(
    track: Track, values: Mapping[str, Any], current: Mapping[str, FieldValue]
) -> dict[str, FieldValue]:
    """Return an event's `current` fields with new values, of which None clears its field."""
    fields = dict(current)
    for name, value in values.items():
        field = track.field(name)
        if value is None or (isinstance(value, float) and math.isnan(value)):  # as pandas has it
            parsed = None
        elif name in current and value == current[name]:
            continue  # the schema may have dropped this field or this choice since
        elif field is None:
            cause = f'the track "{track.label}" has no such field'
            raise UserError(f'The field "{name}"', cause, _SCHEMA_REMEDY)
        else:
            parsed = _parse_value(field, value)
        if parsed is None:
            fields.pop(name, None)
        else:
            fields[name] = parsed
    return fields


def _parse_value(field: Field, value: object) -> FieldValue | None:
    subject = f'The field "{field.name}"'
    try:
        parsed = field.parse(sorted(value) if isinstance(value, set) else value)
    except ValueError as error:
        raise UserError(subject, str(error), "Pass a value of that type.") from error
    problem = None if parsed is None else field.problem(parsed)
    if problem is not None:
        raise UserError(subject, problem, f"Choose among: {', '.join(field.choice_names)}.")
    if isinstance(parsed, str):
        parse_text(subject, parsed)
    return parsed
