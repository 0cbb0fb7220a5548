"""ActivityNet Captions: its labels, the results that its evaluator reads, and MART's paragraphs."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from dvcapp.core.annotation.records import Caption, CaptionedVideo, normalize_whitespace
from dvcapp.core.time import Span, to_ms
from dvcapp.formats.context import (
    FileLocation,
    ParseContext,
    ParsedVideo,
    as_dict,
    as_list,
    as_text,
)

_REMEDY = (
    'Write it as {"VIDEO": {"duration": 30, "timestamps": [[0, 12.5]], "sentences": ["A cat."]}}.'
)


def write_labels(videos: Sequence[CaptionedVideo]) -> str:
    labels = {
        video.name: {
            "duration": to_ms(video.extent_us) / 1000,
            "timestamps": [caption.span.seconds for caption in video.captions],
            "sentences": [caption.text for caption in video.captions],
            **({"split": "+".join(video.splits)} if video.splits else {}),
            **({"category": video.category} if video.category else {}),
        }
        for video in videos
    }
    return json.dumps(labels) + "\n"  # ASCII, like the published files


def write_results(videos: Sequence[CaptionedVideo]) -> str:
    results = {
        video.name: [{"timestamp": c.span.seconds, "sentence": c.text} for c in video.captions]
        for video in videos
    }
    return json.dumps({"version": "VERSION 1.0", "results": results, "external_data": {}}) + "\n"


def write_paragraphs(videos: Sequence[CaptionedVideo]) -> str:
    return json.dumps({video.name: _paragraph(video) for video in videos}) + "\n"


def _paragraph(video: CaptionedVideo) -> str:
    texts = [caption.text for caption in video.sorted_captions]
    return texts[0] if len(texts) == 1 else " ".join(map(normalize_whitespace, texts))


def read_labels(source: ParseContext) -> None:
    for key, entry, value in videos_of(source, source.json):
        read_video(source, entry, as_dict(value), key)


def read_video(
    source: ParseContext, entry: ParsedVideo, value: dict[str, Any], place: FileLocation
) -> None:
    pairs, texts = value.get("timestamps"), value.get("sentences")
    describe(source, entry, value, place)
    if not isinstance(pairs, list):
        source.skip(place, f'"{entry.name}" has no list of "timestamps"')
        return
    if source.options.spans_only:
        texts = [""] * len(pairs)
    if not isinstance(texts, list) or len(texts) != len(pairs):
        count = f"{len(pairs)} timestamps but {len(as_list(texts))} sentences"
        source.skip(place, f'"{entry.name}" has {count}, so none can be paired')
        return
    read_events(source, entry, list(zip(pairs, texts, strict=True)), place)


def read_results(source: ParseContext) -> None:
    results = as_dict(source.json).get("results", source.json)
    for key, entry, value in videos_of(source, results):
        if not isinstance(value, list):
            source.skip(key, f'"{entry.name}" has no list of events')
        events = [as_dict(event) for event in as_list(value)]
        pairs = [
            (e.get("timestamp", e.get("segment")), e.get("sentence", e.get("caption")))
            for e in events
        ]
        read_events(source, entry, pairs, key)


def read_paragraphs(source: ParseContext) -> None:
    """Each paragraph, or each caption of a clip, is about its whole video."""
    source.has_times = False
    for key, entry, value in videos_of(source, source.json):
        describe(source, entry, as_dict(value), key)
        texts = value.get("captions") if isinstance(value, dict) else value
        for text in texts if isinstance(texts, list) else [texts]:
            with source.item(key, f'"{entry.name}"'):
                entry.captions.append(Caption(Span(0, entry.duration_us), as_text(text)))


def videos_of(source: ParseContext, videos: object) -> Iterator[tuple[str, ParsedVideo, Any]]:
    """Yield each key of a map of videos, with its video and its value."""
    if not isinstance(videos, dict):
        raise source.error("it has no map of videos", _REMEDY)
    source.infer_decimal_mark(_texts_of_times(videos))
    seen: set[str] = set()
    for key, value in videos.items():
        entry = None
        with source.item(key):
            entry = source.video(key)
        if entry is not None:
            if entry.name in seen:
                raise source.error(
                    f'the video "{entry.name}" appears twice', "Join the two entries.", key
                )
            seen.add(entry.name)
            yield key, entry, value


def describe(
    source: ParseContext, entry: ParsedVideo, value: dict[str, Any], place: FileLocation
) -> None:
    split = value.get("split", value.get("subset"))
    category = value.get("category", value.get("recipe_type"))
    source.set_metadata(entry, place, value.get("duration"), split, category)


def read_events(
    source: ParseContext, entry: ParsedVideo, events: list[tuple[Any, Any]], place: FileLocation
) -> None:
    for number, (pair, text) in enumerate(events, 1):
        with source.item(place, f'event {number} of "{entry.name}"'):
            if not isinstance(pair, list) or len(pair) != 2:
                raise ValueError(f"{json.dumps(pair)[:40]} is not a start and an end")
            caption = "" if source.options.spans_only else as_text(text)
            span = source.span(*pair)
            written = None if str in map(type, pair) else (pair[0], pair[1])
            entry.captions.append(Caption(span, caption, raw_seconds=written))


def _texts_of_times(videos: dict[str, Any]) -> Iterator[object]:
    for value in videos.values():
        details = as_dict(value)
        yield details.get("duration")
        for item in as_list(details.get("timestamps", details.get("annotations", value))):
            yield from as_list(
                item.get("timestamp", item.get("segment")) if isinstance(item, dict) else item
            )
