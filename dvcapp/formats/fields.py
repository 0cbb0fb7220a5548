"""The flat record of an event, which tables and JSON Lines are written from."""

from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.core.time import to_ms


def caption_record(video: CaptionedVideo, caption: Caption) -> dict[str, object]:
    """Return an event as a flat record. Values that are unknown or empty are None."""
    start, end = caption.span.seconds
    return {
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
