"""YouCook2's own annotation file."""

import json
from collections.abc import Sequence

from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.core.splits import canonical_split
from dvcapp.core.time import to_ms
from dvcapp.formats.annotations import activitynet
from dvcapp.formats.context import ParseContext, as_dict, as_list

_SUBSETS = {"train": "training", "val": "validation", "test": "testing"}


def write(videos: Sequence[CaptionedVideo]) -> str:
    database = {
        video.name: {
            "duration": to_ms(video.extent_us) / 1000,
            "subset": "+".join(
                _SUBSETS.get(canonical_split(split), split) for split in video.splits
            ),
            "recipe_type": video.category,
            "annotations": [
                {"segment": [_short(t) for t in c.span.seconds], "id": number, "sentence": c.text}
                for number, c in enumerate(video.captions)
            ],
        }
        for video in videos
    }
    return json.dumps({"database": database}) + "\n"


def _short(seconds: float) -> float:
    """The published file has whole seconds, and its readers index with them."""
    return int(seconds) if seconds.is_integer() else seconds


def read(source: ParseContext) -> None:
    for key, entry, value in activitynet.videos_of(source, as_dict(source.json).get("database")):
        activitynet.describe(source, entry, as_dict(value), key)
        if not isinstance(events := as_dict(value).get("annotations"), list):
            source.skip(key, f'"{entry.name}" has no list of "annotations"')
        pairs = [
            (e.get("segment"), e.get("sentence", e.get("label")))
            for e in map(as_dict, as_list(events))
        ]
        activitynet.read_events(source, entry, pairs, key)
