"""Captioned videos to learn from, and how their ids go with their files."""

import hashlib
import os
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from dvcapp.core.time import Span

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg"),
    *(".ts", ".mts", ".m2ts", ".wmv", ".flv", ".ogv", ".3gp", ".mxf"),
)
CAPTION_SUFFIXES = ".csv", ".eaf", ".json", ".jsonl", ".srt", ".tsv", ".vtt"
MEDIA_SUFFIXES = (*VIDEO_SUFFIXES, ".wav", ".mp3", ".m4a", ".flac", ".ogg")


@dataclass(frozen=True)
class VideoSource:
    """A video as far as its features go. Published features need no file."""

    name: str
    path: Path | None
    duration_us: int
    spans: tuple[Span, ...] = ()  # its events, in their file's order


def name_from_path(path: Path) -> str:
    """Return a video's id: its file name without the extension, however accents were stored."""
    return unicodedata.normalize("NFC", os.fsencode(path.stem).decode(errors="replace"))


def hash_video_name(name: str) -> str:
    """Return what stands for a video in a checkpoint, and orders videos for holding out."""
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def name_variants(name: str) -> tuple[str, ...]:
    """ActivityNet's ids start with "v_", and files are named with or without it."""
    return name, f"v_{name}", name.removeprefix("v_")


@dataclass(frozen=True)
class LabelledVideo:
    source: VideoSource
    captions: tuple[tuple[str, ...], ...]  # for each span, its one or more references

    @property
    def events(self) -> list[tuple[Span, tuple[str, ...]]]:
        """Those that show and say something, in start order."""
        pairs = zip(self.source.spans, self.captions, strict=True)
        return sorted((span, texts) for span, texts in pairs if span.length_us > 0 and any(texts))


@dataclass(frozen=True)
class TrainingData:
    title: str
    train: tuple[LabelledVideo, ...]
    validation: tuple[LabelledVideo, ...]
