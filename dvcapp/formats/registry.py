"""Look up annotation formats by name, and read files with them.

The table of formats is `dvcapp.plugins.FORMATS`. Getting a built-in format by its own name imports
only that format. Detection, aliases and listings import every format and scan for plug-ins.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from dvcapp import plugins
from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.core.errors import UserError
from dvcapp.core.time import Span
from dvcapp.formats.base import Format
from dvcapp.formats.context import ParseContext, ParseResult, ReadOptions
from dvcapp.formats.detect import detect_format
from dvcapp.formats.lerobot import layout as lerobot_layout

MANIFEST_NAME = "manifest.json"  # written beside a published export, and holds no annotations
# Most files that end like this hold no annotations, so a folder import goes by their content.
_GENERIC_SUFFIXES = (".txt", ".xml")
_HIDDEN_PREFIXES = (".", "~$")  # Excel keeps a file "~$NAME" beside an open workbook


def get_format(name: str) -> Format:
    """Return a registered format. Raises `UserError` if it is a plug-in that fails to load."""
    file_format: Format = plugins.FORMATS.load(name, Format)
    return file_format


@cache
def all_formats() -> Mapping[str, Format]:
    """Return every format by name, built-ins first. A broken plug-in gives one warning."""
    return plugins.FORMATS.load_all(Format)


def readable_formats() -> dict[str, Format]:
    return {name: each for name, each in all_formats().items() if each.read is not None}


def writable_formats() -> dict[str, Format]:
    return {name: each for name, each in all_formats().items() if each.write is not None}


def readable_suffixes() -> list[str]:
    """Return the suffixes of the files that can be imported, sorted."""
    return sorted({suffix for each in readable_formats().values() for suffix in each.suffixes})


def find_format_name(typed: str) -> str | None:
    """Return the registered name for a name or alias, ignoring case, or None if there is none."""
    wanted = _normalize_name(typed)
    if wanted in plugins.FORMATS.built_in:
        return wanted
    for name, file_format in all_formats().items():
        if wanted in map(_normalize_name, (name, *file_format.aliases)):
            return name
    return None


def _normalize_name(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def read_file(path: Path, options: ReadOptions | None = None) -> ParseResult:
    """Read one annotation file. Raises `UserError` if it is unreadable or ambiguous."""
    context = ParseContext(path, options or ReadOptions())
    name = context.options.format or detect_format(context, readable_formats())
    file_format = get_format(name)
    if file_format.read is None:
        raise context.error(f"{file_format.title} can only be exported", "Choose another format.")
    file_format.read(context)
    return context.result(name)


def read_path(path: Path, options: ReadOptions | None = None) -> list[ParseResult]:
    """Read a file, or all the annotation files in a folder and its subfolders."""
    if not path.is_dir():
        return [read_file(path, options)]
    if lerobot_layout.is_dataset(path):
        return [read_file(path / lerobot_layout.INFO_PATH, options)]
    suffixes = readable_suffixes()
    files = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in suffixes
        and file.is_file()
        and not file.name.endswith(MANIFEST_NAME)
        and not any(part.startswith(_HIDDEN_PREFIXES) for part in file.relative_to(path).parts)
        and (file.suffix.lower() not in _GENERIC_SUFFIXES or _content_fits_suffix(file, options))
    )
    if not files:
        remedy = f"Choose one with files that end in {', '.join(suffixes)}."
        raise UserError(path, "the folder holds no annotation files", remedy)
    return [read_file(file, options) for file in files]


def _content_fits_suffix(path: Path, options: ReadOptions | None) -> bool:
    try:
        context = ParseContext(path, options or ReadOptions())
        name = context.options.format or detect_format(context, readable_formats())
    except UserError:
        return False
    return path.suffix.lower() in get_format(name).suffixes


def read_videos(path: Path, options: ReadOptions | None = None) -> list[CaptionedVideo]:
    """Return the videos of a file or folder. Raises `UserError` if any part cannot be read."""
    return strict_videos(path, read_path(path, options))


def strict_videos(path: Path, results: Sequence[ParseResult]) -> list[CaptionedVideo]:
    """Return the videos read from `path`. Raises `UserError` if any item was skipped."""
    for result in results:
        if result.skipped:
            first, *others = result.skipped
            cause = f"{first}, and {len(others)} more" if others else str(first)
            raise UserError(result.path, cause, "Correct it, or remove it.")
    videos = [video for result in results for video in result.videos]
    if not videos:
        raise UserError(path, "it lists no videos", "Choose another file.")
    return videos


def read_segments(path: Path) -> dict[str, list[Span]]:
    """Return each video's spans in file order. Captions are ignored, and may be missing."""
    videos = read_videos(path, ReadOptions(spans_only=True))
    return {video.name: [caption.span for caption in video.captions] for video in videos}
