"""ActivityNet Captions: its labels, and the results that its evaluator reads."""

import json
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from dvcapp.core.dataset import Footage, Labelled
from dvcapp.core.edits import tidy
from dvcapp.core.errors import UserError
from dvcapp.core.records import CaptionedVideo
from dvcapp.core.time import Span, to_ms
from dvcapp.formats.reading import parse_time_us, read_json

_REMEDY = 'Write it as {"VIDEO": {"timestamps": [[0, 12.5]]}}, in seconds.'
_LABELS_REMEDY = (
    'Write it as {"VIDEO": {"duration": 30, "timestamps": [[0, 12.5]], "sentences": ["A cat."]}}.'
)
Entry = TypeVar("Entry")


def write_labels(videos: Sequence[CaptionedVideo]) -> str:
    labels = {
        video.name: {
            "duration": to_ms(video.duration_us) / 1000,
            "timestamps": [caption.span.seconds for caption in video.captions],
            "sentences": [caption.text for caption in video.captions],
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


def read_segments(path: Path) -> dict[str, list[Span]]:
    """Return each video's spans as written, from labels or results. Sentences are ignored."""
    return _read(path, lambda _, entry: [_span(pair) for pair in _pairs(entry)], _REMEDY)


def read_labels(path: Path) -> list[Labelled]:
    """Return each video's events as written. It has no file yet, and perhaps a duration of 0."""
    return list(_read(path, _labelled, _LABELS_REMEDY).values())


def _read(path: Path, parse: Callable[[str, object], Entry], remedy: str) -> dict[str, Entry]:
    videos = read_json(path)
    if isinstance(videos, dict) and isinstance(videos.get("results"), dict):
        videos = videos["results"]
    if not isinstance(videos, dict) or not videos:
        raise UserError(path, "it lists no videos in ActivityNet's layout", remedy)
    entries: dict[str, Entry] = {}
    for written, entry in videos.items():
        name = unicodedata.normalize("NFC", written.strip())
        if name in entries:
            raise UserError(path, f'the video "{name}" appears twice', "Join the two entries.")
        try:
            entries[name] = parse(name, entry)
        except ValueError as error:
            raise UserError(path, f'in "{name}", {error}', remedy) from error
    return entries


def _labelled(name: str, entry: object) -> Labelled:
    spans = tuple(map(_span, _pairs(entry)))
    fields = entry if isinstance(entry, dict) else {}
    texts, duration = fields.get("sentences"), fields.get("duration")
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise ValueError('there is no list of "sentences"')
    if len(texts) != len(spans):
        raise ValueError(f"there are {len(spans)} timestamps but {len(texts)} sentences")
    duration_us = 0 if duration is None else parse_time_us(duration)
    if duration_us < 0:
        raise ValueError("the duration is negative")
    return Labelled(Footage(name, None, duration_us, spans), tuple((tidy(t),) for t in texts))


def _pairs(entry: object) -> list[object]:
    if isinstance(entry, list):
        return [event.get("timestamp") if isinstance(event, dict) else event for event in entry]
    if isinstance(entry, dict) and isinstance(pairs := entry.get("timestamps"), list):
        return pairs
    raise ValueError('there is no list of "timestamps"')


def _span(pair: object) -> Span:
    if not isinstance(pair, list) or len(pair) != 2:
        raise ValueError(f"{json.dumps(pair)[:40]} is not a start and an end")
    span = Span(*map(parse_time_us, pair))
    if min(span.start_us, span.end_us) < 0:
        raise ValueError(f"{json.dumps(pair)} has a negative time")
    return span
