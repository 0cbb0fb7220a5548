"""A file that is being read: its content, and what has been found in it and skipped."""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from dvcapp.core import limits, splits
from dvcapp.core.annotation.records import Caption, CaptionedVideo, EventStatus
from dvcapp.core.dataset import MEDIA_SUFFIXES, name_from_path
from dvcapp.core.errors import UserError
from dvcapp.core.time import Span
from dvcapp.formats.text_io import invalid_json_error, parse_json, read_text
from dvcapp.formats.times import AmbiguousTimeError, TimeParser, TimeUnit

LINE_END = re.compile(r"\r\r?\n|[\r\n]")
_TOKENS = re.compile(r'"(?:[^"\\]++|\\.)*+"|\r\n?|\n')
_FENCED = re.compile(r"(\s*)```\w*([\r\n].*[\r\n])```\s*", re.DOTALL)
_COMMENTS = re.compile(r"\A(?:[ \t]*(?://|#)[^\r\n]*[\r\n]++)+(?=\s*[\[{])")
_SURROGATE = re.compile("[\ud800-\udfff]")
_MOST_SPLITS = 100

FileLocation = int | str  # a line, or a key or text that stands on it


@dataclass(frozen=True)
class ReadOptions:
    """What a user knows about a file, and the file does not say."""

    format: str | None = None
    encoding: str | None = None
    frame_rate: float | None = None
    tiers: tuple[str, ...] = ()  # of an EAF file; by default all
    collapse_rolling: bool = False  # the lines that rolling subtitles repeat
    spans_only: bool = False  # the text is not wanted, and may be missing


@dataclass(frozen=True)
class SkippedItem:
    line: int
    reason: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.reason}"


@dataclass(frozen=True)
class ParseResult:
    path: Path
    format: str
    videos: tuple[CaptionedVideo, ...]
    predictions: tuple[CaptionedVideo, ...]  # a model's events, where a file holds those too
    skipped: tuple[SkippedItem, ...]
    notes: tuple[str, ...]
    names_from_files: frozenset[
        str
    ]  # the videos that go by a file's name, and not by a dataset's id
    has_times: bool  # false where each caption stands for its whole video


@dataclass
class ParsedVideo:
    """A video, as far as it has been read."""

    name: str
    duration_us: int = 0
    splits: list[str] = field(default_factory=list)
    category: str = ""
    captions: list[Caption] = field(default_factory=list)
    predictions: list[Caption] = field(default_factory=list)


class ParseContext:
    def __init__(self, path: Path, hints: ReadOptions) -> None:
        self.path = path
        self.options = hints
        self.notes: list[str] = []
        self.text = _unwrapped(read_text(path, hints.encoding, self.notes.append))
        self.time_parser = TimeParser(frame_rate=hints.frame_rate)
        self.has_times = True
        self._entries: dict[str, ParsedVideo] = {}
        self._after_files: set[str] = set()
        self._skipped: list[SkippedItem] = []

    @cached_property
    def lines(self) -> list[str]:
        return LINE_END.split(self.text)

    @cached_property
    def json(self) -> Any:
        try:
            return parse_json(self.text, self.path)
        except ValueError as error:
            raise invalid_json_error(self.path, error) from error

    def infer_decimal_mark(self, values: Iterator[object]) -> None:
        self.time_parser = TimeParser.from_samples(values, self.options.frame_rate)

    def error(self, cause: str, remedy: str, place: FileLocation | None = None) -> UserError:
        where = "" if place is None else f"on line {self._line(place)}, "
        return UserError(self.path, where + cause, remedy)

    def skip(self, place: FileLocation, reason: str) -> None:
        self._skipped.append(SkippedItem(self._line(place), reason))

    @contextmanager
    def item(self, place: FileLocation, what: str = "") -> Iterator[None]:
        """Read one thing. A `ValueError` skips it, and an ambiguity gives up the whole file."""
        try:
            yield
        except AmbiguousTimeError as error:
            raise self.error(str(error), error.remedy, place) from error
        except ValueError as error:
            self.skip(place, f"{what}: {error}" if what else str(error))

    def video(self, written: object) -> ParsedVideo:
        """Return the video with this id. The name of a media file stands for its id."""
        name = unicodedata.normalize("NFC", as_text(written, "the video's id").strip())
        if name.lower().endswith(MEDIA_SUFFIXES):
            return self.video_from_file(name)
        if not name:
            raise ValueError("the video has no id")
        return self._entries.get(name) or self._entries.setdefault(name, ParsedVideo(name))

    def video_from_file(self, address: str | None) -> ParsedVideo:
        """Return the video at a path or URL or, with none, the one named like this file."""
        if address and re.match(r"(file|https?|s3|gs):", address):
            address = unquote(re.split(r"[?#]", address)[0])
        last = re.split(r"[/\\]", _SURROGATE.sub("\ufffd", address or ""))[-1]
        name = name_from_path(Path(last)) or unquote(name_from_path(self.path))
        self._after_files.add(name)
        return self._entries.setdefault(name, ParsedVideo(name))

    def span(
        self, start: object, end: object, units: tuple[TimeUnit, TimeUnit] = ("s", "s")
    ) -> Span:
        span = Span(
            self.time_parser.parse_us(start, units[0]), self.time_parser.parse_us(end, units[1])
        )
        if span.start_us < 0 or span.end_us < 0:
            raise ValueError(f"{start} to {end} has a negative time")
        return span

    def set_metadata(
        self,
        entry: ParsedVideo,
        place: FileLocation,
        duration: object,
        split: object,
        category: object,
    ) -> None:
        """Take what a file says about a video. Any of it may be missing."""
        with self.item(place, f'the details of "{entry.name}"'):
            if split not in (None, "") and split not in entry.splits:
                named = as_text(split, "the split").split("+")
                if len(known := dict.fromkeys([*entry.splits, *named])) > _MOST_SPLITS:
                    raise ValueError(f"it is in over {_MOST_SPLITS} splits")
                entry.splits = list(known)
            if category not in (None, ""):
                entry.category = as_text(category, "the category").strip()
            if duration not in (None, ""):
                if (duration_us := self.time_parser.parse_us(duration)) < 0:
                    raise ValueError("the duration is negative")
                entry.duration_us = duration_us

    def check_limits(self) -> None:
        for entry in self._entries.values():
            captions = [*entry.captions, *entry.predictions]
            if cause := limits.event_count_error(entry.name, len(captions)):
                raise self.error(cause, "Check that its events have the right video ids.")
            for caption in captions:
                if cause := limits.caption_length_error(caption.text, caption.flag):
                    where = f'in "{entry.name[:80]}" at {caption.span}'
                    raise self.error(f"{where}, {cause}", "Shorten it, or remove it.")

    def result(self, format_name: str) -> ParseResult:
        self.check_limits()
        videos = tuple(
            CaptionedVideo(
                e.name,
                e.duration_us,
                tuple(e.captions),
                splits.distinct_splits(e.splits),
                e.category,
            )
            for e in self._entries.values()
            if e.captions or not e.predictions
        )
        entries = [e for e in self._entries.values() if e.predictions]
        predicted = tuple(
            CaptionedVideo(e.name, e.duration_us, tuple(e.predictions)) for e in entries
        )
        skipped = tuple(sorted(self._skipped, key=lambda skip: skip.line))
        named = frozenset(self._after_files)
        return ParseResult(
            self.path,
            format_name,
            videos,
            predicted,
            skipped,
            tuple(self.notes),
            named,
            self.has_times,
        )

    def _line(self, place: FileLocation) -> int:
        return place if isinstance(place, int) else self._strings.get(place, 1)

    @cached_property
    def _strings(self) -> dict[str, int]:
        """The line on which each JSON string first stands."""
        found, line = dict[str, int](), 1
        for token in _TOKENS.findall(self.text):
            if token[0] != '"':
                line += 1
            else:
                found.setdefault(
                    json.loads(token, strict=False) if "\\" in token else token[1:-1], line
                )
        return found


def _unwrapped(text: str) -> str:
    """Blank a code fence around the content, or comments above JSON. Lines keep their numbers."""
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1] + fenced[2]
    return _COMMENTS.sub(lambda found: re.sub(r"[^\r\n]", "", found[0]), text)


def as_text(value: object, what: str = "the caption") -> str:
    """A number passes for text, since spreadsheets and scripts make one of "7"."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"{what} is missing" if value is None else f"{what} is not text")
    text = str(value)
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def parse_status(value: object) -> EventStatus | None:
    return next((status for status in EventStatus if status == str(value).strip().lower()), None)
