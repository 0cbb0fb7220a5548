"""Training data, and the rules that connect a video's name with its file."""

import hashlib
import os
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from dvcapp.core.excerpts import excerpt_of
from dvcapp.core.time import SECOND_US, Span

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg"),
    *(".ts", ".mts", ".m2ts", ".wmv", ".flv", ".ogv", ".3gp", ".mxf"),
)
MEDIA_SUFFIXES = (*VIDEO_SUFFIXES, ".wav", ".mp3", ".m4a", ".flac", ".ogg")
# Datasets round their durations, and copies of one video differ a little in length.
DURATION_TOLERANCE_US = 2 * SECOND_US
_DURATION_TOLERANCE_SHARE = 0.02


@dataclass(frozen=True)
class VideoSource:
    """What is needed to extract a video's features, or to look them up."""

    name: str
    path: Path | None  # precomputed features need no video file
    duration_us: int
    spans: tuple[Span, ...] = ()  # of its events, in the order of the annotation file


def name_from_path(path: Path) -> str:
    """Return a video's name, which users know as its id: the file name without its extension.

    The name is normalized to NFC, because file systems store accents in different ways.
    """
    if excerpt := excerpt_of(path):
        return excerpt.name
    return unicodedata.normalize("NFC", os.fsencode(path.stem).decode(errors="replace"))


def hash_video_name(name: str) -> str:
    """Return the hash that identifies a video in checkpoints and decides which are held out."""
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def name_variants(name: str) -> tuple[str, ...]:
    """Return the names under which a video may be found, the given one first.

    ActivityNet's ids start with "v_", and its files are named with or without that prefix.
    """
    return name, f"v_{name}", name.removeprefix("v_")


def durations_differ(first_us: int, second_us: int) -> bool:
    """Return whether two durations are both known, and too far apart to be of one video."""
    shorter_us, longer_us = sorted((first_us, second_us))
    tolerance_us = max(DURATION_TOLERANCE_US, _DURATION_TOLERANCE_SHARE * longer_us)
    return shorter_us > 0 and longer_us - shorter_us > tolerance_us


def name_with_duration(name: str, duration_us: int) -> str:
    """Return the name of a video that only its duration tells from another, as in "clip (95 s)"."""
    return f"{name} ({round(duration_us / SECOND_US)} s)"


@dataclass(frozen=True)
class LabelledVideo:
    """A video with one or more reference captions for each of its spans."""

    source: VideoSource
    captions: tuple[tuple[str, ...], ...]  # in the order of `source.spans`

    @property
    def events(self) -> list[tuple[Span, tuple[str, ...]]]:
        """The spans that have a positive length and a caption, with their captions, by start."""
        pairs = zip(self.source.spans, self.captions, strict=True)
        return sorted((span, texts) for span, texts in pairs if span.length_us > 0 and any(texts))


@dataclass(frozen=True)
class TrainingData:
    """The training and validation videos of one dataset."""

    title: str
    train: tuple[LabelledVideo, ...]
    validation: tuple[LabelledVideo, ...]
