"""Fit imported captions to a project's schema, and the schema to them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from dvcapp.core.annotation.event_filter import typed_track
from dvcapp.core.annotation.fields import Field, FieldType
from dvcapp.core.annotation.records import Caption, CaptionedVideo, EventStatus, FieldValue
from dvcapp.core.annotation.schema import Schema
from dvcapp.core.annotation.schema_changes import with_parts_used_by
from dvcapp.formats.context import ParseResult
from dvcapp.workflows import editing


class SchemaFitter:
    """Gives captions today's names for their tracks and fields, and values of the fields' types."""

    def __init__(
        self, schema: Schema, files: Sequence[ParseResult], track: str | None, counts: Counter[str]
    ) -> None:
        """`track` is for every caption, instead of its own. Raises `UserError` past a limit."""
        self._old_schema = schema
        self._track = None if track is None else typed_track(schema, track)
        self._counts = counts
        self.schema = schema  # with the tracks and fields that only the files have
        if files:
            with editing.reporting_schema_errors(files[0].path):
                extended = with_parts_used_by(schema, map(self._renamed, _kept_captions(files)))
                self.schema = editing.checked_successor(schema, extended)

    def fit(self, caption: Caption) -> Caption:
        caption = self._renamed(caption)
        if not caption.fields:
            return caption
        track = self.schema.track(caption.track)
        fields = dict(caption.fields)
        for name, value in caption.fields.items():
            field = track.field(name)
            if field is not None and field.problem(value) is not None:
                fields[name] = _converted(field, value)
                self._counts["unfitting"] += field.problem(fields[name]) is not None
        return replace(caption, fields=fields)

    def _renamed(self, caption: Caption) -> Caption:
        """Return the caption as the project would read it back, which applies any renaming."""
        schema = self._old_schema
        track = schema.track_named(caption.track) if self._track is None else self._track
        track, fields = schema.from_stored(*schema.to_stored(track, caption.fields))
        if track == caption.track and fields is caption.fields:
            return caption
        return replace(caption, track=track, fields=fields)


def _kept_captions(files: Sequence[ParseResult]) -> Iterator[Caption]:
    videos: list[CaptionedVideo] = [
        each for file in files for each in (*file.videos, *file.predictions)
    ]
    for video in videos:
        yield from (each for each in video.captions if each.status is not EventStatus.REJECTED)


def _converted(field: Field, value: FieldValue) -> FieldValue:
    """Return a value in its field's type or, if that would lose anything, as it is."""
    if field.type is not FieldType.TEXT:
        with suppress(ValueError):
            parsed = field.parse(value)
            if parsed is not None:
                return parsed
    return value
