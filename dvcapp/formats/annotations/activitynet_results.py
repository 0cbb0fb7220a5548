"""A model's results for ActivityNet's evaluator: {"results": {id: [{"timestamp", "sentence"}]}}."""

from collections.abc import Iterator, Sequence
from itertools import chain

from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.formats import video_map
from dvcapp.formats.annotations import activitynet, jsonl
from dvcapp.formats.base import REVIEW_PROPERTIES, VIDEO_PROPERTIES, Format, WriteContext
from dvcapp.formats.context import ParseContext
from dvcapp.formats.tables.json_records import is_wrapper_key
from dvcapp.formats.values import as_dict, as_list


def detect(context: ParseContext) -> bool:
    if not context.looks_like_json:
        return False
    if video_map.has_map_under(context, "results"):
        return not video_map.has_other_events(context, context.json["results"].values())
    # The map may also come without its wrapper. That is weaker evidence than these formats have.
    if jsonl.detect(context) or activitynet.detect(context):
        return False
    videos = as_dict(context.json)
    if any(map(is_wrapper_key, videos)) or video_map.has_other_events(context, videos.values()):
        return False
    events = (as_dict(event) for value in videos.values() for event in as_list(value))
    return any("timestamp" in event or "segment" in event for event in events)


def read(context: ParseContext) -> None:
    results = as_dict(context.json).get("results", context.json)
    for key, video, value in video_map.iter_videos(context, results):
        if not isinstance(value, list):
            context.skip(key, f'"{video.name}" has no list of events')
            continue
        events = []
        for event in map(as_dict, value):
            times = event.get("timestamp", event.get("segment"))
            text = event.get("sentence", event.get("caption", event.get("label")))
            events.append((times, text))
        video_map.read_events(context, video, events, key)


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> Iterator[str]:
    opening, ending = '{"version": "VERSION 1.0", "results": ', ', "external_data": {}}\n'
    return chain([opening], video_map.dump_videos(videos, _video_entry), [ending])


def _video_entry(video: CaptionedVideo) -> list[dict[str, object]]:
    return [{"timestamp": each.span.seconds, "sentence": each.text} for each in video.captions]


FORMAT = Format(
    title="ActivityNet results",
    suffixes=(".json",),
    detect=detect,
    priority=45,
    read=read,
    write=write,
    omits=(*REVIEW_PROPERTIES, *VIDEO_PROPERTIES),
)
