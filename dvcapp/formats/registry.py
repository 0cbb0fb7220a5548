"""The table of annotation formats, and reading a file in any of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.core.dataset import CAPTION_SUFFIXES
from dvcapp.core.errors import UserError
from dvcapp.core.time import Span
from dvcapp.formats.annotations import (
    activitynet,
    delimited,
    eaf,
    jsonl,
    label_studio,
    subtitles,
    via,
    youcook2,
)
from dvcapp.formats.context import ParseContext, ParseResult, ReadOptions
from dvcapp.formats.detect import detect_format

HUGGINGFACE = "huggingface"  # written by `workflows.publishing`, and read as JSON Lines


@dataclass(frozen=True)
class Format:
    title: str
    suffix: str
    read: Callable[[ParseContext], None]
    write: Callable[[Sequence[CaptionedVideo]], str] | None = None
    drops: tuple[str, ...] = ()
    one_video: bool = False  # per file


_REVIEW = "statuses", "annotators", "flags"
_DETAILS = "durations", "splits", "categories"
_CUES = *_REVIEW, *_DETAILS, "blank lines and outer spaces"
FORMATS = {
    "jsonl": Format("JSON Lines", ".jsonl", jsonl.read, jsonl.write, ("durations",)),
    "activitynet": Format(
        "ActivityNet labels", ".json", activitynet.read_labels, activitynet.write_labels, _REVIEW
    ),
    "activitynet-results": Format(
        "ActivityNet results",
        ".json",
        activitynet.read_results,
        activitynet.write_results,
        (*_REVIEW, *_DETAILS),
    ),
    "paragraphs": Format(
        "ActivityNet paragraphs",
        ".json",
        activitynet.read_paragraphs,
        activitynet.write_paragraphs,
        ("times", *_REVIEW, *_DETAILS),
    ),
    "youcook2": Format("YouCook2", ".json", youcook2.read, youcook2.write, _REVIEW),
    "csv": Format("CSV", ".csv", delimited.read, partial(delimited.write, separator=",")),
    "tsv": Format("TSV", ".tsv", delimited.read, partial(delimited.write, separator="\t")),
    "vtt": Format("WebVTT", ".vtt", subtitles.read_vtt, subtitles.write_vtt, _CUES, one_video=True),
    "srt": Format("SRT", ".srt", subtitles.read_srt, subtitles.write_srt, _CUES, one_video=True),
    "eaf": Format(
        "ELAN",
        ".eaf",
        eaf.read,
        eaf.write,
        ("statuses", "flags", *_DETAILS, "control characters"),
        one_video=True,
    ),
    HUGGINGFACE: Format("Hugging Face dataset folder", "", jsonl.read, jsonl.write, ("flags",)),
    "label-studio": Format("Label Studio", ".json", label_studio.read),
    "via": Format("VIA 3", ".json", via.read),
}
WRITABLE = {name: each for name, each in FORMATS.items() if each.write is not None}
_OTHER_NAMES = {
    "webvtt": "vtt",
    "elan": "eaf",
    "via3": "via",
    "hf": HUGGINGFACE,
    "paragraph": "paragraphs",
    "activitynet-paragraphs": "paragraphs",
    "labelstudio": "label-studio",
}


def canonical_format_name(written: str) -> str:
    name = written.strip().lower().replace("_", "-")
    return _OTHER_NAMES.get(name, name)


def read_file(path: Path, hints: ReadOptions | None = None) -> ParseResult:
    """Raises `UserError` if the file cannot be read, or could be read in two ways."""
    source = ParseContext(path, hints or ReadOptions())
    name = source.options.format or detect_format(source)
    FORMATS[name].read(source)
    return source.result(name)


def read_path(path: Path, hints: ReadOptions | None = None) -> list[ParseResult]:
    """Read a file, or the annotation files in a folder and below."""
    if not path.is_dir():
        return [read_file(path, hints)]
    files = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in CAPTION_SUFFIXES
        and file.is_file()
        and not file.name.endswith("manifest.json")
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    if not files:
        remedy = f"Choose one with files that end in {', '.join(CAPTION_SUFFIXES)}."
        raise UserError(path, "the folder holds no annotation files", remedy)
    return [read_file(file, hints) for file in files]


def read_videos(path: Path, hints: ReadOptions | None = None) -> list[CaptionedVideo]:
    return strict_videos(path, read_path(path, hints))


def strict_videos(path: Path, readings: Sequence[ParseResult]) -> list[CaptionedVideo]:
    """Return the videos of a file or folder. Raises `UserError` if anything was skipped."""
    for reading in readings:
        if reading.skipped:
            more = f", and {len(reading.skipped) - 1} more" * (len(reading.skipped) > 1)
            raise UserError(reading.path, f"{reading.skipped[0]}{more}", "Mend it, or remove it.")
    if not (videos := [video for reading in readings for video in reading.videos]):
        raise UserError(path, "it lists no videos", "Choose another file.")
    return videos


def read_segments(path: Path) -> dict[str, list[Span]]:
    """Return each video's spans as written. Their text is ignored, and need not be there."""
    return {
        v.name: [c.span for c in v.captions]
        for v in read_videos(path, ReadOptions(spans_only=True))
    }
