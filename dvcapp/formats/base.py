"""The description of an annotation format, which built-in formats and plug-ins both use.

`dvcapp.api` exports `Format` and `WriteContext`, so their public names must keep working.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, get_args

from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.core.errors import UserError
from dvcapp.core.time import Span
from dvcapp.formats.context import ParseContext

Layout = Literal["file", "file_per_video", "folder"]
# A function that writes a file at the path that it is given, for content too large to hold.
DeferredFile = Callable[[Path], None]
# The content of each file in a folder, by its relative path with forward slashes.
NamedFiles = Mapping[str, str | bytes | DeferredFile]

# Groups of properties that several formats leave out.
REVIEW_PROPERTIES = ("statuses", "annotators", "flags")
VIDEO_PROPERTIES = ("durations", "splits", "categories")

TASKS = ("caption", "events", "grounding", "fields")  # what a conversation can ask for
FIELD_TASK_PREFIX = "field:"  # with a name after it, the task of asking for only that field
EXTRAS = ("draft", "rejected", "path")  # what a table can have besides the reviewed events


@dataclass(frozen=True, kw_only=True)
class WriteOptions:
    """The options that only some of the built-in writers take."""

    tasks: tuple[str, ...] = ()  # among `TASKS`; by default "caption"
    prompt: str = ""  # asks for a caption; by default the track's or the project's prompt
    placeholder: str = "video"  # the tag that stands for the video: "video" or "image"
    shard_size: int = 1000  # samples in a tar file
    include: tuple[str, ...] = ()  # among `EXTRAS`


class WriteContext(Protocol):
    """What a format's writer can ask of the export that calls it.

    Plug-ins may rely on `include_clips`, `clip`, `warn` and `error`. The rest is internal.
    """

    @property
    def options(self) -> WriteOptions:
        """What the user asked of this format."""

    @property
    def settings(self) -> ProjectSettings:
        """The settings of the project that is exported, with its schema."""

    @property
    def include_clips(self) -> bool:
        """Whether the user asked for a video clip of each event."""

    def clip(self, video: CaptionedVideo, span: Span) -> DeferredFile | None:
        """Return an MP4 clip to put among the writer's named files.

        If the span holds no frame, the user is warned and the result is None. Raises `UserError`
        if the video's file is missing.
        """

    def whole(self, video: CaptionedVideo) -> DeferredFile:
        """Return all of a video as an MP4 file, at the size and the rate of the clips."""

    def path_to(self, video: CaptionedVideo) -> str:
        """Return the path of a video's own file, relative to the folder that is written."""

    def write_beside(self, ending: str, text: str) -> None:
        """Add a file beside an export of one file, with its stem and this ending."""

    def report_rows(self, count: int, noun: str) -> None:
        """Say what the export holds, such as 12 of "pair", if that is not simply its events."""

    def warn(self, message: str) -> None:
        """Tell the user something that does not stop the export."""

    def error(self, cause: str, remedy: str) -> UserError:
        """Return an error that names the output, for the writer to raise."""


Content = str | Iterator[str] | bytes | NamedFiles  # a large text may come in pieces
Writer = Callable[[Sequence[CaptionedVideo], WriteContext], Content]


@dataclass(frozen=True, kw_only=True)
class Format:
    """An annotation format: how to recognise, read and write its files.

    Attributes:
        title: The name that dialogs and messages show.
        suffixes: Its lower-case file suffixes, with the dot. Exports get the first. Dialogs and
            folder imports offer files with any of them.
        aliases: Other names that `--format` accepts.
        layout: Whether an export is one file, one file for each video, or a folder.
        detect: Returns whether a file is in this format. A `UserError`, which `context.json`
            raises for other text, counts as no. Without it, the user has to name the format.
        priority: Formats with a higher priority are asked first. The built-in ones are all
            below the default, and the last of them takes any text for a table.
        read: Adds the file's videos and captions to the context. None for an export-only format.
        write: Returns a file's text or bytes or, with the "folder" layout, a mapping from
            relative paths to contents. With "file_per_video", each call has at most one video.
            None for an import-only format.
        supports_clips: Whether the writer of a folder honours `WriteContext.include_clips`.
        supports_tracks: Whether the writer keeps each caption's `track`.
        supports_fields: Whether it keeps `fields`. If not, it gets no event that has only those.
        omits: What an export leaves out, in words for the user, such as "annotators".
            An empty tuple tells the user that nothing is lost, and None makes no claim.
    """

    title: str
    suffixes: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    layout: Layout = "file"
    detect: Callable[[ParseContext], bool] | None = None
    priority: int = 100
    read: Callable[[ParseContext], None] | None = None
    write: Writer | None = None
    supports_clips: bool = False
    omits: tuple[str, ...] | None = None
    supports_tracks: bool = False
    supports_fields: bool = False

    def __post_init__(self) -> None:
        """Catch a plug-in's mistakes when it is loaded, and not in the middle of a dialog."""
        for name in ("suffixes", "aliases", "omits"):
            if isinstance(getattr(self, name), str):
                raise ValueError(f"{name} must be a tuple of strings, not one string")
        if any(not suffix.startswith(".") or suffix != suffix.lower() for suffix in self.suffixes):
            raise ValueError('each suffix must be in lower case and start with a dot, like ".txt"')
        if self.layout not in get_args(Layout):
            raise ValueError(f"layout must be one of {', '.join(get_args(Layout))}")
        if self.layout != "folder" and not self.suffixes:
            raise ValueError("a format needs a suffix unless its layout is a folder")
        if self.read is None and self.write is None:
            raise ValueError("a format needs a read function or a write function")
