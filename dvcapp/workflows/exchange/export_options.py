"""The options of an export, and which formats each of them applies to."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from dvcapp.core.errors import UserError
from dvcapp.formats.base import EXTRAS, FIELD_TASK_PREFIX, TASKS, Format, WriteOptions
from dvcapp.formats.registry import get_format
from dvcapp.formats.text_io import decode_text, read_bytes
from dvcapp.media.cutting import ClipShape

DEFAULT_TITLE = "Dense video captions"
# These have clips unless the user declines them, and other formats only if the user asks.
FORMATS_WITH_CLIPS = ("sharegpt", "llava", "preferences", "clip-pairs", "webdataset")
# The formats that take each option of `WriteOptions`, with its flag.
_FORMAT_OPTIONS = {
    "tasks": ("--task", ("sharegpt", "llava")),
    "prompt": ("--prompt", ("sharegpt", "llava", "preferences")),
    "placeholder": ("--placeholder", ("llava",)),
    "shard_size": ("--shard-size", ("webdataset",)),
    "include": ("--include", ("jsonl", "csv", "tsv", "huggingface")),
}
_CLIP_OPTIONS = {"size": "--size", "fps": "--fps"}
_SIZE = re.compile(r"([0-9]{1,5})(?:\s*[x×]\s*([0-9]{1,5}))?", re.IGNORECASE)
_MIN_SIDE_PX = 16
_MAX_SIDE_PX = 8192
_MIN_FPS = 0.01
_MAX_FPS = 1000
_MAX_CARD_TEXT_CHARS = 20_000
_CITATION_SUFFIXES = (".bib", ".cff", ".txt")


@dataclass(frozen=True)
class ExportOptions(WriteOptions):
    """How captions are written. `WriteOptions` has the options of particular formats."""

    format: str  # a registered name
    bom: bool = False  # without a byte-order mark, Excel reads a table as Windows-1252
    clips: bool | None = None  # cut a clip for each event; by default, in `FORMATS_WITH_CLIPS`
    version: str | None = None  # publish under this version, with a manifest
    keep_names: bool = False  # keep annotators' names and notes in a publication
    size: str = ""  # of the clips: "448" limits the longer side, and "832x480" crops to that
    fps: float | None = None  # of the clips; by default every frame keeps its time
    workers: int | None = None  # how many clips are cut at once; by default one for each core
    title: str = ""  # this and the next two are for the dataset card
    license: str = ""
    citation: str = ""

    @property
    def file_format(self) -> Format:
        return get_format(self.format)

    @property
    def is_publication(self) -> bool:
        """Whether the export gets a manifest and, by default, anonymous annotators."""
        return self.version is not None or self.file_format.layout == "folder"

    @property
    def has_clips(self) -> bool:
        return self.format in FORMATS_WITH_CLIPS if self.clips is None else self.clips

    @property
    def has_full_card(self) -> bool:
        """Whether the export gets a dataset card with a licence, a citation and statistics."""
        if self.title or self.license or self.citation:
            return True
        return self.version is not None and self.file_format.layout == "folder"

    @property
    def clip_shape(self) -> ClipShape:
        """The size and the rate of the clips. Raises `UserError` if either is impossible."""
        if self.fps is not None and not _MIN_FPS <= self.fps <= _MAX_FPS:
            remedy = f"Give from {_MIN_FPS} to {_MAX_FPS} frames a second."
            raise UserError("--fps", f"{self.fps:g} is not a usable frame rate", remedy)
        if not self.size:
            return ClipShape(fps=self.fps)
        match = _SIZE.fullmatch(self.size.strip())
        sides = [int(side) for side in match.groups() if side] if match else []
        if not sides or not all(_MIN_SIDE_PX <= side <= _MAX_SIDE_PX for side in sides):
            remedy = f"Write it like 448 or 832x480, with {_MIN_SIDE_PX} to {_MAX_SIDE_PX} pixels."
            raise UserError("--size", f'"{self.size}" is not a usable size', remedy)
        if len(sides) == 1:
            return ClipShape(longest_side=sides[0], fps=self.fps)
        width, height = sides
        if width % 2 or height % 2:
            raise UserError("--size", f'"{self.size}" has an odd side', "H.264 needs even sides.")
        return ClipShape(size=(width, height), fps=self.fps)

    def takes(self, option: str) -> bool:
        """Return whether an option, by its name here, has any effect on this export."""
        if option in _FORMAT_OPTIONS:
            _, formats = _FORMAT_OPTIONS[option]
            return self.format in formats
        if option in _CLIP_OPTIONS:
            return self.has_clips
        return True

    def check(self) -> None:
        """Raise `UserError` if an option has an impossible value, or does not fit the format."""
        if self.clips and not self.file_format.supports_clips:
            cause = "it needs a format that holds clips, such as huggingface"
            raise UserError("--clips", cause, "Leave it out.")
        if self.format == "clip-pairs" and not self.has_clips:
            raise UserError("--no-clips", "clip-pairs consists of clips", "Leave it out.")
        defaults = ExportOptions(self.format)
        for option, (flag, formats) in _FORMAT_OPTIONS.items():
            if getattr(self, option) != getattr(defaults, option) and not self.takes(option):
                raise UserError(flag, f"it is only for {', '.join(formats)}", "Leave it out.")
        for option, flag in _CLIP_OPTIONS.items():
            if getattr(self, option) != getattr(defaults, option) and not self.takes(option):
                raise UserError(flag, "this export has no clips", "Leave it out.")
        self._check_values()

    def _check_values(self) -> None:
        _ = self.clip_shape
        for task in self.tasks:
            if not task.startswith(FIELD_TASK_PREFIX):
                _check_choice("--task", task, (*TASKS, f"{FIELD_TASK_PREFIX}NAME"))
        for extra in self.include:
            _check_choice("--include", extra, EXTRAS)
        _check_choice("--placeholder", self.placeholder, ("video", "image"))
        for flag, count in (("--shard-size", self.shard_size), ("--workers", self.workers)):
            if count is not None and count < 1:
                raise UserError(flag, f"{count} is too few", "Give at least 1.")
        if max(map(len, (self.title, self.license, self.citation))) > _MAX_CARD_TEXT_CHARS:
            cause = f"its title, licence or citation has over {_MAX_CARD_TEXT_CHARS:,} characters"
            raise UserError("The dataset card", cause, "Shorten it.")


def split_choices(texts: Iterable[str]) -> tuple[str, ...]:
    """Return the tasks or extras that a user typed, of which one text may hold several."""
    choices = (part.strip() for text in texts for part in text.split(","))
    return tuple(dict.fromkeys(filter(None, choices)))


def read_citation(text: str) -> str:
    """Return a citation as it was typed or, if that is the name of a file, the file's text."""
    name = text.strip()
    if "\n" in name or not name.lower().endswith(_CITATION_SUFFIXES):
        return name
    path = Path(name).expanduser()
    return decode_text(read_bytes(path), path, None, lambda message: None).replace("\r\n", "\n")


def _check_choice(flag: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UserError(flag, f'there is no "{value}"', f"Choose one of: {', '.join(choices)}")
