"""What a training export says about an event, beside its clip."""

import json
from collections.abc import Sequence

from dvcapp.core.annotation.records import Caption, CaptionedVideo


class EventMetadata:
    """Makes records that all have the same keys and types.

    `datasets` takes the types from the first rows, and then refuses a row that differs. So the
    fields, which not every event has, are one JSON text.
    """

    def __init__(self, videos: Sequence[CaptionedVideo]) -> None:
        self._has_tracks = any(each.track for video in videos for each in video.captions)
        self._has_fields = any(each.fields for video in videos for each in video.captions)

    def record(self, video: CaptionedVideo, caption: Caption) -> dict[str, object]:
        start, end = caption.span.seconds
        record: dict[str, object] = {
            "caption": caption.text,
            "video_id": video.name,
            "start": start,
            "end": end,
            "status": caption.status or "",
        }
        if self._has_tracks:
            record["track"] = caption.track
        if self._has_fields:
            record["fields"] = json.dumps(dict(caption.fields), ensure_ascii=False, sort_keys=True)
        return record
