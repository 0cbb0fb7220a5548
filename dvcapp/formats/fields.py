"""The flat record of an event, which tables and JSON Lines are written from."""

from collections.abc import Collection

from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.core.time import to_ms
from dvcapp.formats.field_values import fields_to_json

_EXTRA_COLUMNS = {
    "draft": ("draft_caption", "draft_start", "draft_end", "draft_model"),
    "path": ("video_path",),
}


def caption_record(video: CaptionedVideo, caption: Caption) -> dict[str, object]:
    """Return an event as a flat record. Values that are unknown or empty are None.

    "track" and "fields" are left out for the default track and for an event without fields.
    """
    start, end = caption.span.seconds
    record: dict[str, object] = {
        "video_id": video.name,
        "start": start,
        "end": end,
        "caption": caption.text,
        "status": caption.status,
        "annotator": caption.annotator,
        "flag": caption.flag,
        "split": "+".join(video.splits) or None,
        "category": video.category or None,
        "video_duration": to_ms(video.duration_us) / 1000 or None,
    }
    if caption.track:
        record["track"] = caption.track
    if caption.fields:
        record["fields"] = fields_to_json(caption.fields)
    return record


def extra_columns(
    video: CaptionedVideo, caption: Caption, include: Collection[str]
) -> dict[str, object]:
    """Return the columns that `WriteOptions.include` adds. Values that are unknown are None."""
    if not include:
        return {}
    values: dict[str, object] = {"video_path": video.path and video.path.as_posix()}
    if source := caption.source:
        draft_values = source.text, *source.span.seconds, source.model
        values.update(zip(_EXTRA_COLUMNS["draft"], draft_values, strict=True))
    return {name: values.get(name) for name in extra_column_names(include)}


def extra_column_names(include: Collection[str]) -> list[str]:
    return [name for extra, names in _EXTRA_COLUMNS.items() if extra in include for name in names]
