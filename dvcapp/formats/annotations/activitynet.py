"""The labels of ActivityNet Captions: {id: {"duration", "timestamps", "sentences"}}."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.core.time import to_ms
from dvcapp.formats import video_map
from dvcapp.formats.base import REVIEW_PROPERTIES, Format, WriteContext
from dvcapp.formats.context import FileLocation, ParseContext, ParsedVideo
from dvcapp.formats.values import as_dict, as_list


def detect(context: ParseContext) -> bool:
    """Also claim JSON that has no entries, so that `{}` reads as a dataset without videos."""
    if not context.looks_like_json:
        return False
    if context.json in ({}, []):
        return True
    entries = [as_dict(value) for value in as_dict(context.json).values()]
    lists = [entry[key] for entry in entries for key in ("timestamps", "sentences") if key in entry]
    # Objects in these lists are events that have their own times.
    return any(not any(isinstance(item, dict) for item in as_list(each)) for each in lists)


def read(context: ParseContext) -> None:
    for key, video, value in video_map.iter_videos(context, context.json):
        read_video(context, video, as_dict(value), key)


def read_video(
    context: ParseContext, video: ParsedVideo, entry: dict[str, Any], location: FileLocation
) -> None:
    """Read one video's metadata and its parallel lists of timestamps and sentences."""
    video_map.read_metadata(context, video, entry, location)
    timestamps = entry.get("timestamps")
    if not isinstance(timestamps, list):
        context.skip(location, f'"{video.name}" has no list of "timestamps"')
        return
    sentences = entry.get("sentences")
    if context.options.spans_only:
        sentences = ["" for _ in timestamps]
    if not isinstance(sentences, list) or len(sentences) != len(timestamps):
        counts = f"{len(timestamps)} timestamps but {len(as_list(sentences))} sentences"
        context.skip(location, f'"{video.name}" has {counts}, so none can be paired')
        return
    video_map.read_events(context, video, zip(timestamps, sentences, strict=True), location)


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> Iterator[str]:
    video_map.warn_of_unknown_durations(videos, context)
    return chain(video_map.dump_videos(videos, _video_entry), ["\n"])


def _video_entry(video: CaptionedVideo) -> dict[str, object]:
    entry: dict[str, object] = {
        "duration": to_ms(video.extent_us) / 1000,
        "timestamps": [caption.span.seconds for caption in video.captions],
        "sentences": [caption.text for caption in video.captions],
    }
    if video.splits:
        entry["split"] = "+".join(video.splits)
    if video.category:
        entry["category"] = video.category
    return entry


FORMAT = Format(
    title="ActivityNet labels",
    suffixes=(".json",),
    detect=detect,
    priority=30,
    read=read,
    write=write,
    omits=REVIEW_PROPERTIES,
)
