"""ActivityNet's paragraphs as MART reads them: {id: "All of the video's captions."}.

The reader also takes a list of captions for each video, as in a folder of clips. Either way there
are no times, and each caption describes its whole video.
"""

import json
from collections.abc import Sequence

from dvcapp.core.annotation.records import Caption, CaptionedVideo, normalize_whitespace
from dvcapp.core.time import Span
from dvcapp.formats import video_map
from dvcapp.formats.base import REVIEW_PROPERTIES, VIDEO_PROPERTIES, Format, WriteContext
from dvcapp.formats.context import ParseContext
from dvcapp.formats.values import as_dict, as_text, one_or_many


def detect(context: ParseContext) -> bool:
    if not context.looks_like_json:
        return False
    # A null is a video whose paragraph is missing, which the reader reports.
    values = [value for value in as_dict(context.json).values() if value is not None]
    if not values:
        return False
    return all(captions and isinstance(captions[0], str) for captions in map(_captions_in, values))


def read(context: ParseContext) -> None:
    context.has_times = False
    for key, video, value in video_map.iter_videos(context, context.json):
        video_map.read_metadata(context, video, as_dict(value), key)
        for text in _captions_in(value):
            with context.skip_on_error(key, f'"{video.name}"'):
                video.captions.append(Caption(Span(0, video.duration_us), as_text(text)))


def _captions_in(value: object) -> list[object]:
    if isinstance(value, dict):
        return one_or_many(value.get("captions"))
    return one_or_many(value)


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> str:
    return json.dumps({video.name: _paragraph(video) for video in videos}) + "\n"


def _paragraph(video: CaptionedVideo) -> str:
    texts = [caption.text for caption in video.sorted_captions]
    if len(texts) == 1:
        return texts[0]  # an imported paragraph keeps its spacing
    return " ".join(map(normalize_whitespace, texts))


FORMAT = Format(
    title="ActivityNet paragraphs",
    suffixes=(".json",),
    aliases=("paragraph", "activitynet-paragraphs"),
    detect=detect,
    priority=20,
    read=read,
    write=write,
    omits=("times", *REVIEW_PROPERTIES, *VIDEO_PROPERTIES),
)
