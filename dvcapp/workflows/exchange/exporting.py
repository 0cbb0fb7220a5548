"""Writing captions to files."""

import codecs
import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dvcapp.core.annotation.records import CaptionedVideo, stable_id
from dvcapp.core.dataset import VIDEO_SUFFIXES
from dvcapp.core.errors import UserError
from dvcapp.formats.registry import FORMATS, HUGGINGFACE
from dvcapp.store.project import is_project
from dvcapp.system.files import safe_file_name, write_files_atomically
from dvcapp.workflows.exchange import publishing
from dvcapp.workflows.exchange.selection import SelectedCaptions


@dataclass(frozen=True)
class ExportOptions:
    format: str
    bom: bool = False  # without it, Excel reads a table as Windows-1252
    clips: bool = False  # in a dataset folder
    version: str | None = None  # with one, a manifest is written too
    keep_names: bool = False  # keep annotators' names in what is published

    @property
    def is_publication(self) -> bool:
        return self.version is not None or self.format == HUGGINGFACE


def describe_losses(format_name: str) -> str:
    found = FORMATS[format_name]
    return f"{found.title} leaves out {', '.join(found.drops) or 'nothing'}."


def render(videos: Sequence[CaptionedVideo], export: ExportOptions, subject: str | Path) -> bytes:
    """Return one file's content. Raises `UserError` if the format cannot hold that many videos."""
    file_format = FORMATS[export.format]
    assert file_format.write is not None
    if file_format.one_video and len(videos) > 1:
        cause = f"a {file_format.title} file holds one video, and there are {len(videos)}"
        raise UserError(subject, cause, "Export to a folder, or choose one with --video.")
    text = file_format.write(videos).replace("\0", "\ufffd")  # a NUL would make it a binary file
    return codecs.BOM_UTF8 * export.bom + text.encode(errors="replace")


def export_captions(
    gathered: SelectedCaptions, export: ExportOptions, output: Path, warn: Callable[[str], None]
) -> None:
    """Write a file, or a folder of them. Nothing is replaced until all are complete."""
    _check_target(output, export)
    if export.is_publication and not export.keep_names:
        gathered = replace(gathered, videos=publishing.anonymize(gathered.videos))
    if export.format == HUGGINGFACE:
        publishing.write_dataset(gathered, output, export.version, warn, clips=export.clips)
        return
    file_format, videos = FORMATS[export.format], gathered.videos
    if export.format in ("activitynet", "youcook2") and (
        unknown := sum(not v.duration_us for v in videos)
    ):
        warn(f"Videos of unknown length, whose last event's end is given for it: {unknown:,}.")
    parts, manifest = (
        {output: videos},
        output.with_name(f"{output.stem}.{publishing.MANIFEST_NAME}"),
    )
    if file_format.one_video and (output.is_dir() or (len(videos) > 1 and not output.suffix)):
        parts = {output / f"{name}{file_format.suffix}": [v] for name, v in _named(videos)}
        manifest = output / publishing.MANIFEST_NAME
    files = {path: render(part, export, path) for path, part in parts.items()}
    if export.version is not None:
        hashes = {path.name: hashlib.sha256(content).hexdigest() for path, content in files.items()}
        files[manifest] = publishing.build_manifest(gathered, export.format, export.version, hashes)
    write_files_atomically(files)


def _named(videos: Sequence[CaptionedVideo]) -> Iterator[tuple[str, CaptionedVideo]]:
    """Ids that differ only in case would be one file on Windows and macOS, so they get a hash."""
    taken = Counter(safe_file_name(video.name).casefold() for video in videos)
    for video in videos:
        name = safe_file_name(video.name)
        yield f"{name}~{stable_id(video.name)[:8]}" if taken[name.casefold()] > 1 else name, video


def _check_target(output: Path, export: ExportOptions) -> None:
    if output.exists() and not (output.is_file() or output.is_dir()):
        raise UserError(output, "it is not an ordinary file", "Use `-o -` for standard output.")
    if output.suffix.lower() in VIDEO_SUFFIXES or is_project(output):
        remedy = f"Choose a name that ends in {FORMATS[export.format].suffix or 'no suffix'}."
        raise UserError(output, "an export must not take the place of a project or video", remedy)
