"""What an export leaves out because its format holds no tracks or no fields."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.formats.base import Format
from dvcapp.formats.tables.table import quote_names


def fit_to_format(
    videos: Sequence[CaptionedVideo], file_format: Format, warn: Callable[[str], None]
) -> list[CaptionedVideo]:
    """Return the videos without the events that the format cannot hold, and say what is lost."""
    captions = [caption for video in videos for caption in video.captions]
    tracks = sorted({caption.track for caption in captions})
    if any(tracks) and not file_format.supports_tracks:
        names = quote_names([track for track in tracks if track])
        message = f"{file_format.title} has no tracks, so it leaves out the track names {names}."
        if len(tracks) > 1:
            message += " The tracks' events are written together. Choose one with --track."
        warn(message)
    field_names = list(dict.fromkeys(name for caption in captions for name in caption.fields))
    if file_format.supports_fields or not field_names:
        return list(videos)
    warn(f"{file_format.title} has no fields, so it leaves out {quote_names(field_names)}.")
    if count := sum(not _has_caption(caption) for caption in captions):
        warn(f"Events left out because they have only fields: {count:,}.")
    return [
        replace(video, captions=tuple(filter(_has_caption, video.captions))) for video in videos
    ]


def _has_caption(caption: Caption) -> bool:
    return bool(caption.text.strip()) or not caption.fields
