"""Read and write JSON objects that map each video's id to its annotations.

ActivityNet's labels, results and paragraphs and YouCook2's file all have this shape.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.formats.base import WriteContext
from dvcapp.formats.context import FileLocation, ParseContext, ParsedVideo
from dvcapp.formats.tables.names import is_video_name, role_of
from dvcapp.formats.values import as_dict, as_list, as_text

_REMEDY = (
    'Write it as {"VIDEO": {"duration": 30, "timestamps": [[0, 12.5]], "sentences": ["A cat."]}}.'
)


def has_map_under(context: ParseContext, key: str) -> bool:
    """Return whether the file keeps its map of videos under a top-level key."""
    value = as_dict(context.json).get(key)
    # With "timestamps", it would be ActivityNet labels of a video that happens to have this id.
    return isinstance(value, dict) and "timestamps" not in value


def has_other_events(context: ParseContext, lists: Iterable[object]) -> bool:
    """Return whether the first event in these lists is not in the shape of these formats.

    It then has other keys for its times or its caption, or names its own video.
    """
    event = next((as_dict(event) for each in lists for event in as_list(each)), {})
    if context.options.columns or context.options.time_unit or any(map(is_video_name, event)):
        return True
    roles = set(map(role_of, event))
    if not any(isinstance(event.get(key), list) for key in ("timestamp", "segment")):
        return "start" in roles or "span" in roles
    return "caption" in roles and not event.keys() & {"sentence", "caption", "label"}


def iter_videos(context: ParseContext, videos: object) -> Iterator[tuple[str, ParsedVideo, Any]]:
    """Yield each key of a map of videos, with the video that it names and its JSON value.

    Each value is dropped from the map, so that a large file is not in memory twice over.
    """
    if not isinstance(videos, dict):
        raise context.error("it has no map of videos", _REMEDY)
    context.infer_decimal_mark(_all_times(videos))
    seen: set[int] = set()
    for key, value in videos.items():
        videos[key] = None
        try:
            video = context.video(key)
        except ValueError as error:
            context.skip(key, str(error))
            continue
        if id(video) in seen:
            cause = f'the video "{video.name}" appears twice'
            raise context.error(cause, "Join the two entries.", key)
        seen.add(id(video))
        yield key, video, value


def read_metadata(
    context: ParseContext, video: ParsedVideo, entry: dict[str, Any], location: FileLocation
) -> None:
    """Read a video's duration, split and category, under ActivityNet's or YouCook2's keys."""
    context.set_metadata(
        video,
        location,
        duration=entry.get("duration"),
        split=entry.get("split", entry.get("subset")),
        category=entry.get("category", entry.get("recipe_type")),
    )


def read_events(
    context: ParseContext,
    video: ParsedVideo,
    events: Iterable[tuple[Any, Any]],
    location: FileLocation,
) -> None:
    """Add events to a video. Each is a [start, end] list and a caption, as the file gave them."""
    for number, (times, text) in enumerate(events, start=1):
        with context.skip_on_error(location, f'event {number} of "{video.name}"'):
            if not isinstance(times, list) or len(times) != 2:
                raise ValueError(f"{json.dumps(times)[:40]} is not a start and an end")
            caption = "" if context.options.spans_only else as_text(text)
            start, end = times
            span = context.span(start, end)
            has_text_times = isinstance(start, str) or isinstance(end, str)
            is_exact = has_text_times or (start, end) == span.exact_seconds
            raw_seconds = None if is_exact else (start, end)
            video.captions.append(Caption(span, caption, raw_seconds=raw_seconds))


def dump_videos(
    videos: Sequence[CaptionedVideo], entry_of: Callable[[CaptionedVideo], object]
) -> Iterator[str]:
    """Yield a map of videos as `json.dumps` writes it, an entry at a time.

    It is in ASCII, like the published files.
    """
    yield "{"
    by_name = {video.name: video for video in videos}
    for index, (name, video) in enumerate(by_name.items()):
        separator = ", " if index else ""
        yield f"{separator}{json.dumps(name)}: {json.dumps(entry_of(video))}"
    yield "}"


def warn_of_unknown_durations(videos: Sequence[CaptionedVideo], context: WriteContext) -> None:
    """Warn if a format that requires durations has to use `extent_us` for some videos."""
    count = sum(not video.duration_us for video in videos)
    if count:
        context.warn(
            f"Videos of unknown length: {count:,}. The end of the last event is written as "
            "their duration."
        )


def _all_times(videos: dict[str, Any]) -> Iterator[object]:
    """Yield every duration, start and end in a map of videos, whichever format it is in."""
    for value in videos.values():
        entry = as_dict(value)
        yield entry.get("duration")
        for event in as_list(entry.get("timestamps", entry.get("annotations", value))):
            if isinstance(event, dict):
                yield from as_list(event.get("timestamp", event.get("segment")))
            else:
                yield from as_list(event)
