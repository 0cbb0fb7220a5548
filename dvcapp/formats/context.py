"""The state of reading one annotation file: its content, and what a reader has found in it."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from dvcapp.core import limits
from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.core.annotation.schema import DEFAULT_SCHEMA, Schema
from dvcapp.core.dataset import name_from_path
from dvcapp.core.errors import UserError
from dvcapp.core.splits import distinct_splits
from dvcapp.core.time import Span
from dvcapp.formats.tables.table import ColumnReport, quote_names
from dvcapp.formats.text_io import decode_text, invalid_json_error, parse_json, read_bytes
from dvcapp.formats.times import AmbiguousTimeError, TimeParser, TimeUnit
from dvcapp.formats.values import as_text
from dvcapp.formats.video_names import MediaLocation, distinct_names, is_media_file, parse_location

LINE_END = re.compile(r"\r\r?\n|[\r\n]")
_JSON_START = re.compile(r'\{\s*["\'}]|\[\s*[\[\]{"\d]')
_JSON_STRING_OR_LINE_END = re.compile(r'"(?:[^"\\]++|\\.)*+"|\r\n?|\n')
_CODE_FENCE = re.compile(r"(\s*)```\w*([\r\n].*[\r\n])```\s*", re.DOTALL)
_COMMENTS_ABOVE_JSON = re.compile(r"\A(?:[ \t]*(?://|#)[^\r\n]*[\r\n]++)+(?=\s*[\[{])")
_HEAD_LENGTH = 4096  # characters
_MAX_SPLITS = 100

# A line number or, in JSON, a key or string whose first occurrence marks the line.
FileLocation = int | str


@dataclass(frozen=True)
class ReadOptions:
    """What the user knows about a file that the file itself does not say."""

    format: str | None = None  # by default, detected from the content
    encoding: str | None = None
    frame_rate: float | None = None
    tiers: tuple[str, ...] = ()  # the ELAN tiers or JSON lists to read; by default all
    sheets: tuple[str, ...] = ()  # the sheets of a workbook to read; by default all
    columns: Mapping[str, str] = field(default_factory=dict)  # a name or "" for each chosen role
    time_unit: TimeUnit | None = None  # of a table's times
    video: str | None = None  # the id of the file's only video
    collapse_rolling: bool = False  # drop the lines that rolling subtitles repeat
    spans_only: bool = False  # the captions are not needed, and may be missing
    camera: str | None = None  # of a LeRobot dataset; by default the first
    fields: tuple[str, ...] = ()  # the columns to read as fields
    all_fields: bool = False  # read every column that has no other use as a field
    schema: Schema = DEFAULT_SCHEMA  # a column that is named like one of its fields fills that

    @property
    def needs_no_caption(self) -> bool:
        """Whether a table may lack a caption column."""
        return self.spans_only or self.all_fields or bool(self.fields)


@dataclass(frozen=True)
class SkippedItem:
    """A part of a file that could not be read."""

    line: int
    reason: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.reason}"


@dataclass(frozen=True)
class ParseResult:
    """Everything that was read from one file."""

    path: Path
    format: str
    videos: tuple[CaptionedVideo, ...]
    predictions: tuple[CaptionedVideo, ...]  # a model's events, in formats that hold those too
    skipped: tuple[SkippedItem, ...]
    notes: tuple[str, ...]  # warnings about the whole file
    names_from_files: frozenset[str]  # the video names that come from a file name, not from an id
    has_times: bool  # False if each caption describes its whole video
    columns: tuple[ColumnReport, ...] = ()  # one for each table in the file
    own_name: str | None = None  # of the video that is named after the annotation file itself
    locations: Mapping[str, MediaLocation] = field(default_factory=dict)  # by video name
    is_video_named: bool = False  # the user has said which video the file describes


@dataclass(slots=True)
class ParsedVideo:
    """A video that is being read. A reader appends to `captions`."""

    name: str
    duration_us: int = 0  # 0 when unknown
    splits: list[str] = field(default_factory=list)
    category: str = ""
    captions: list[Caption] = field(default_factory=list)
    predictions: list[Caption] = field(default_factory=list)
    location: MediaLocation | None = None  # if it is named after a media file
    path: Path | None = None  # only for an episode, whose dataset holds its video


class ParseContext:
    """A decoded annotation file, and the videos that a format's reader has found in it.

    Plug-ins get this class from `dvcapp.api`. They may rely on `path`, `text`, `lines`, `json`,
    `video`, `video_from_file`, `span`, `skip_on_error`, `warn` and `error`. The rest is internal.
    """

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        self.options = options
        self.time_parser = TimeParser(frame_rate=options.frame_rate)
        self.has_times = True
        self._notes: list[str] = []
        self.column_reports: list[ColumnReport] = []
        self._videos: list[ParsedVideo] = []
        self._videos_by_id: dict[str, ParsedVideo] = {}  # by each id as the file spells it
        self._videos_by_name: dict[str, dict[object, ParsedVideo]] = {}  # and then by location
        self._names_from_files: set[str] = set()
        self._own_video: ParsedVideo | None = None
        self._skipped: list[SkippedItem] = []
        self._json_error: UserError | None = None
        self._text_error: UserError | None = None
        self.data = read_bytes(path)

    @cached_property
    def text(self) -> str:
        """The decoded file. Raises `UserError` if it is not text."""
        if self._text_error is None:
            try:
                encoding = self.options.encoding
                text = decode_text(self.data, self.path, encoding, self.warn)
                self.data = b""  # only a workbook is read from its bytes, and that is not text
                return _blank_wrappers(text)
            except UserError as error:
                self._text_error = error
        raise self._text_error

    @cached_property
    def lines(self) -> list[str]:
        """The lines of the text, without their endings."""
        return LINE_END.split(self.text)

    def iter_lines(self) -> Iterator[str]:
        """Yield `lines` one by one, so that a large file is not in memory twice."""
        text = self.text
        start = 0
        for line_end in LINE_END.finditer(text):
            yield text[start : line_end.start()]
            start = line_end.end()
        yield text[start:]

    @cached_property
    def json(self) -> Any:
        """The text parsed as JSON. Raises `UserError` if it is not valid."""
        if self._json_error is None:  # several detectors ask, and a failed parse can be slow
            try:
                return parse_json(self.text, self.path)
            except ValueError as error:
                self._json_error = invalid_json_error(self.path, error)
            except UserError as error:
                self._json_error = error
        raise self._json_error

    def forget_content(self, *, keep_text: bool) -> None:
        """Free the file's memory, once a reader has taken all that it needs.

        The text must be kept if a `FileLocation` that is a string may still be reported.
        """
        vars(self).pop("json", None)
        vars(self).pop("lines", None)
        if not keep_text:
            vars(self).pop("text", None)
            self._json_error = None  # its traceback refers to the text

    @cached_property
    def head(self) -> str:
        """The start of the text, without leading whitespace."""
        return self.text[:_HEAD_LENGTH].lstrip()

    @property
    def looks_like_json(self) -> bool:
        """Whether the text opens like a JSON object or list, even if it is invalid further on."""
        return _JSON_START.match(self.head) is not None

    def video(self, video_id: object) -> ParsedVideo:
        """Return the video with this id, adding it if it is new.

        The name of a media file counts as the id without its suffix. Raises `ValueError` if the id
        is empty or is not text.
        """
        written = as_text(video_id, "the video's id")
        if written not in self._videos_by_id:
            name = unicodedata.normalize("NFC", written.strip())
            if not name:
                raise ValueError("the video has no id")
            is_file = is_media_file(name)
            video = self.video_from_file(name) if is_file else self._get_or_add(MediaLocation(name))
            self._videos_by_id[written] = video
        return self._videos_by_id[written]

    def video_from_file(self, path_or_url: str | None = None) -> ParsedVideo:
        """Return the video named after a media file or, by default, after the file being read.

        Files of one name in different folders are different videos.
        """
        location = parse_location(path_or_url) if path_or_url else None
        if location is not None and location.name:
            self._names_from_files.add(location.name)
            return self._get_or_add(location)
        if self._own_video is None:
            self._own_video = self._get_or_add(MediaLocation(unquote(name_from_path(self.path))))
            self._names_from_files.add(self._own_video.name)
        return self._own_video

    def select_tiers(self, names: Sequence[str], kind: str = "tiers") -> set[str]:
        """Return the tiers to read. Refuse an unknown one, and say so if there are several."""
        if unknown := set(self.options.tiers) - set(names):
            remedy = f"Choose among {quote_names(names)}."
            raise self.error(f'it has no tier "{min(unknown)}"', remedy)
        if not self.options.tiers and len(names) > 1:
            self.warn(f"All its {kind} were read: {quote_names(names)}. Choose with --tier.")
        return set(self.options.tiers or names)

    def span(
        self, start: object, end: object, *, unit: TimeUnit = "s", end_unit: TimeUnit | None = None
    ) -> Span:
        """Parse two times, each a number or text such as "1,5" or "00:01:02.5".

        `unit` is "s", "ms", "min" or "frames". Raises `ValueError` for a bad or negative time.
        """
        start_us = self.time_parser.parse_us(start, unit)
        end_us = self.time_parser.parse_us(end, end_unit or unit)
        if start_us < 0 or end_us < 0:
            raise ValueError(f"{start} to {end} has a negative time")
        return Span(start_us, end_us)

    @contextmanager
    def skip_on_error(self, location: FileLocation, description: str = "") -> Iterator[None]:
        """Read one item in a `with` block. A `ValueError` skips the item, and is reported.

        An ambiguous time stops the whole file instead. `location` is a line number, or a JSON
        string on that line.
        """
        try:
            yield
        except AmbiguousTimeError as error:
            raise self.error(str(error), error.remedy, location) from error
        except ValueError as error:
            self.skip(location, f"{description}: {error}" if description else str(error))

    def skip(self, location: FileLocation, reason: str) -> None:
        """Report that an item was left out."""
        self._skipped.append(SkippedItem(self._line_number(location), reason))

    def warn(self, message: str) -> None:
        """Tell the user something about the file that does not stop the import."""
        self._notes.append(message)

    def error(self, cause: str, remedy: str, location: FileLocation | None = None) -> UserError:
        """Return an error that names the file, for the reader to raise."""
        if location is not None:
            cause = f"on line {self._line_number(location)}, {cause}"
        return UserError(self.path, cause, remedy)

    def infer_decimal_mark(self, times: Iterable[object]) -> None:
        """Look at all of the file's times, so that `span` can tell what "1,234" means."""
        self.time_parser = TimeParser.from_samples(times, self.options.frame_rate)

    def set_metadata(
        self,
        video: ParsedVideo,
        location: FileLocation,
        *,
        duration: object,
        split: object,
        category: object,
        unit: TimeUnit = "s",
    ) -> None:
        """Record what the file says about a video. Each value may be None or empty."""
        with self.skip_on_error(location, f'the details of "{video.name}"'):
            if split not in (None, "") and split not in video.splits:
                named = as_text(split, "the split").split("+")
                splits = list(dict.fromkeys([*video.splits, *named]))
                if len(splits) > _MAX_SPLITS:
                    raise ValueError(f"it is in over {_MAX_SPLITS} splits")
                video.splits = splits
            if category not in (None, ""):
                video.category = as_text(category, "the category").strip()
            if duration not in (None, ""):
                duration_us = self.time_parser.parse_us(duration, unit)
                if duration_us < 0:
                    raise ValueError("the duration is negative")
                video.duration_us = duration_us

    def check_limits(self) -> None:
        """Raise `UserError` if a video has too many events or a caption is too long."""
        for video in self._videos:
            captions = [*video.captions, *video.predictions]
            if cause := limits.event_count_error(video.name, len(captions)):
                raise self.error(cause, "Check that its events have the right video ids.")
            for caption in captions:
                values = [each for each in caption.fields.values() if isinstance(each, str)]
                if cause := limits.caption_length_error(caption.text, caption.flag, *values):
                    where = f'in "{video.name[:80]}" at {caption.span}'
                    raise self.error(f"{where}, {cause}", "Shorten it, or remove it.")

    def result(self, format_name: str) -> ParseResult:
        """Check the limits, and return what has been read."""
        # Their tracebacks refer to this object, which would keep the file's text in memory.
        self._json_error = self._text_error = None
        self.check_limits()
        self._separate_namesakes()
        self._apply_options()
        labelled = []
        predicted = []
        for video in self._videos:
            if video.captions or not video.predictions:
                labelled.append(
                    CaptionedVideo(
                        name=video.name,
                        duration_us=video.duration_us,
                        captions=tuple(video.captions),
                        splits=distinct_splits(video.splits),
                        category=video.category,
                        path=video.path,
                    )
                )
            if video.predictions:
                predictions = tuple(video.predictions)
                predicted.append(CaptionedVideo(video.name, video.duration_us, predictions))
        return ParseResult(
            path=self.path,
            format=format_name,
            videos=tuple(labelled),
            predictions=tuple(predicted),
            skipped=tuple(sorted(self._skipped, key=lambda item: item.line)),
            notes=tuple(self._notes),
            names_from_files=frozenset(self._names_from_files),
            has_times=self.has_times,
            columns=tuple(self.column_reports),
            is_video_named=bool(self.options.video),
            own_name=self._own_video.name if self._own_video else None,
            locations={video.name: video.location for video in self._videos if video.location},
        )

    def _get_or_add(self, location: MediaLocation) -> ParsedVideo:
        namesakes = self._videos_by_name.setdefault(location.name, {})
        place = location.folders, location.suffix
        if place not in namesakes:
            video = next(iter(namesakes.values()), None)
            if video is None or not location.may_be(video.location or MediaLocation(video.name)):
                video = ParsedVideo(location.name)
                self._videos.append(video)
            if video.location is None and any(place):
                video.location = location
            namesakes[place] = video
        return namesakes[place]

    def _separate_namesakes(self) -> None:
        """Rename the videos whose files have one name and are in different places."""
        renamed = []
        for name, by_place in self._videos_by_name.items():
            videos = list({id(video): video for video in by_place.values()}.values())
            if len(videos) > 1:
                locations = [video.location or MediaLocation(name) for video in videos]
                for video, new_name in zip(videos, distinct_names(locations), strict=True):
                    video.name = new_name
                    renamed.append(new_name)
        if renamed:
            self._names_from_files.update(renamed)
            self.warn(f"Different files have one name, so they are called {quote_names(renamed)}.")

    def _apply_options(self) -> None:
        """Name the only video as the user asked, and warn of options that had no effect."""
        if (self.options.columns or self.options.time_unit) and not self.column_reports:
            self.warn("It is not a table, so --column and --time-unit were not applied to it.")
        if (self.options.fields or self.options.all_fields) and not self.column_reports:
            self.warn("It is not a table, so it has no columns to read as fields.")
        if not self.options.video:
            return
        if len(self._videos) > 1:
            names = quote_names([video.name for video in self._videos[:3]])
            cause = f"it holds {len(self._videos):,} videos, such as {names}, and --video names one"
            raise self.error(cause, 'Leave out --video or, if they are one, add --column "video=".')
        name = unicodedata.normalize("NFC", as_text(self.options.video))
        if is_media_file(name):
            name = parse_location(name).name
        for video in self._videos:
            video.name = name
            video.location = None
        self._own_video = None
        self._names_from_files = {name}  # like a file's name, it renames no video of the project

    def _line_number(self, location: FileLocation) -> int:
        if isinstance(location, int):
            return location
        return self._first_line_of_strings.get(location, 1)

    @cached_property
    def _first_line_of_strings(self) -> dict[str, int]:
        """The line on which each JSON string first occurs. It is built only to report a problem."""
        first_lines: dict[str, int] = {}
        line = 1
        for token in _JSON_STRING_OR_LINE_END.findall(self.text):
            if not token.startswith('"'):
                line += 1
            elif "\\" in token:
                first_lines.setdefault(json.loads(token, strict=False), line)
            else:
                first_lines.setdefault(token[1:-1], line)
        return first_lines


def _blank_wrappers(text: str) -> str:
    """Blank out a Markdown code fence, and comments above JSON. Lines keep their numbers."""
    if fenced := _CODE_FENCE.fullmatch(text):
        text = fenced[1] + fenced[2]
    return _COMMENTS_ABOVE_JSON.sub(lambda match: re.sub(r"[^\r\n]", "", match[0]), text)
