"""JSON Lines, one event a line."""

import json
from collections.abc import Sequence

from dvcapp.core.records import CaptionedVideo


def write(videos: Sequence[CaptionedVideo]) -> str:
    records = (
        {
            "video_id": video.name,
            "start": caption.span.seconds[0],
            "end": caption.span.seconds[1],
            "caption": caption.text,
            "status": caption.status,
            "annotator": caption.annotator,
            **({} if caption.flag is None else {"flag": caption.flag}),
        }
        for video in videos
        for caption in video.captions
    )
    return "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records)
