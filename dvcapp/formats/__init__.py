"""File formats: one module each, and the table of those that can be exported."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dvcapp.core.records import CaptionedVideo
from dvcapp.formats import activitynet, jsonl, webvtt


@dataclass(frozen=True)
class Format:
    title: str
    suffix: str
    write: Callable[[Sequence[CaptionedVideo]], str]
    one_video: bool = False  # per file


FORMATS = {
    "jsonl": Format("JSON Lines", ".jsonl", jsonl.write),
    "activitynet": Format("ActivityNet labels", ".json", activitynet.write_labels),
    "activitynet-results": Format("ActivityNet results", ".json", activitynet.write_results),
    "vtt": Format("WebVTT", ".vtt", webvtt.write, one_video=True),
}
