"""YouCook2's annotation file: {"database": {id: {"duration", "subset", "annotations"}}}."""

from collections.abc import Iterator, Sequence
from itertools import chain

from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.core.splits import canonical_split
from dvcapp.core.time import to_ms
from dvcapp.formats import video_map
from dvcapp.formats.base import REVIEW_PROPERTIES, Format, WriteContext
from dvcapp.formats.context import ParseContext
from dvcapp.formats.values import as_dict

_SUBSET_NAMES = {"train": "training", "val": "validation", "test": "testing"}


def detect(context: ParseContext) -> bool:
    if not context.looks_like_json or not video_map.has_map_under(context, "database"):
        return False
    entries = context.json["database"].values()
    lists = (as_dict(entry).get("annotations", entry) for entry in entries)
    return not video_map.has_other_events(context, lists)


def read(context: ParseContext) -> None:
    database = as_dict(context.json).get("database")
    for key, video, value in video_map.iter_videos(context, database):
        entry = as_dict(value)
        video_map.read_metadata(context, video, entry, key)
        annotations = entry.get("annotations")
        if not isinstance(annotations, list):
            context.skip(key, f'"{video.name}" has no list of "annotations"')
            continue
        events = [
            (event.get("segment"), event.get("sentence", event.get("label", event.get("caption"))))
            for event in map(as_dict, annotations)
        ]
        video_map.read_events(context, video, events, key)


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> Iterator[str]:
    video_map.warn_of_unknown_durations(videos, context)
    return chain(['{"database": '], video_map.dump_videos(videos, _video_entry), ["}\n"])


def _video_entry(video: CaptionedVideo) -> dict[str, object]:
    subsets = [_SUBSET_NAMES.get(canonical_split(split), split) for split in video.splits]
    return {
        "duration": to_ms(video.extent_us) / 1000,
        "subset": "+".join(subsets),
        "recipe_type": video.category,
        "annotations": [
            {
                "segment": [_int_if_whole(seconds) for seconds in caption.span.seconds],
                "id": index,
                "sentence": caption.text,
            }
            for index, caption in enumerate(video.captions)
        ],
    }


def _int_if_whole(seconds: float) -> float:
    """The published file has whole seconds, and code that reads it uses them as indices."""
    return int(seconds) if seconds.is_integer() else seconds


FORMAT = Format(
    title="YouCook2",
    suffixes=(".json",),
    detect=detect,
    priority=50,
    read=read,
    write=write,
    omits=REVIEW_PROPERTIES,
)
