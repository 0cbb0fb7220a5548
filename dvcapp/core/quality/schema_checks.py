"""The checks of events against the project's schema. Each finding is a kind and a detail."""

from collections.abc import Iterator, Sequence

from dvcapp.core.annotation.records import Event, Video
from dvcapp.core.annotation.schema import Schema
from dvcapp.core.time import SECOND_US

_WHOLE_VIDEO_TOLERANCE_US = SECOND_US // 2  # a dataset's durations differ a little from the files'


def check_event(event: Event, video: Video, schema: Schema) -> Iterator[tuple[str, str]]:
    """Yield what a kept event lacks, and what it has that the schema does not allow."""
    if (event.track,) in schema.removed:
        yield "removed", f'its track "{event.track}" has been removed'
        return
    track = schema.track(event.track)
    for field in track.missing_fields(event.fields):
        yield "required", f'it has no "{field.name}"'
    for name, value in event.fields.items():
        definition = track.field(name)
        if definition is None:
            yield "removed", f'the track "{track.label}" has no field "{name}"'
        elif problem := definition.problem(value):
            yield "invalid", problem
    uncovered_us = max(event.span.start_us, video.duration_us - event.span.end_us)
    if track.whole_video and uncovered_us > _WHOLE_VIDEO_TOLERANCE_US:
        yield "whole-video", f'an event on "{track.label}" must span the whole video'


def check_whole_video_tracks(
    events: Sequence[Event], schema: Schema, *, is_finished: bool
) -> Iterator[tuple[str, str]]:
    """Yield each whole-video track that has several events or, in a finished video, none."""
    for track in schema.tracks:
        if not track.whole_video:
            continue
        count = sum(event.track == track.name for event in events)
        if count > 1:
            yield "whole-video", f'the track "{track.label}" has {count:,} events, and takes one'
        elif count == 0 and is_finished:
            yield "required", f'the track "{track.label}" has no event'
