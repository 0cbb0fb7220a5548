"""Export captions: call a format's writer, and put the files that it returns on disk."""

import codecs
import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from dvcapp.core.annotation.records import CaptionedVideo, stable_id
from dvcapp.core.dataset import VIDEO_SUFFIXES
from dvcapp.core.errors import UserError
from dvcapp.core.time import Span
from dvcapp.formats.base import DeferredFile, Format, NamedFiles
from dvcapp.formats.registry import MANIFEST_NAME, get_format
from dvcapp.media.cutting import cut_clip
from dvcapp.media.probe import probe
from dvcapp.store.project import is_project
from dvcapp.system.files import (
    atomic_write_folder,
    file_sha256,
    folded_file_name,
    safe_file_name,
    write_files_atomically,
    write_into_folder,
)
from dvcapp.workflows.exchange import publishing
from dvcapp.workflows.exchange.selection import SelectedCaptions

_PLUGIN_REMEDY = "Report this to the author of the format's plug-in."


@dataclass(frozen=True)
class ExportOptions:
    """How captions are written."""

    format: str  # a registered name
    bom: bool = False  # without a byte-order mark, Excel reads a table as Windows-1252
    clips: bool = False  # cut a clip for each event, in formats that support it
    version: str | None = None  # publish under this version, with a manifest
    keep_names: bool = False  # keep annotators' names and notes in a publication

    @property
    def file_format(self) -> Format:
        return get_format(self.format)

    @property
    def is_publication(self) -> bool:
        """Whether the export gets a manifest and, by default, anonymous annotators."""
        return self.version is not None or self.file_format.layout == "folder"


class _ExportContext:
    """The `WriteContext` that a format's writer is given."""

    def __init__(
        self, options: ExportOptions, output: str | Path, warn: Callable[[str], None]
    ) -> None:
        self.include_clips = options.clips
        self._output = output
        self._warn = warn
        # Writers go video by video, and a probe holds the time of every frame, so one is kept.
        self._probe = lru_cache(maxsize=1)(probe)

    def clip(self, video: CaptionedVideo, span: Span) -> DeferredFile | None:
        source = video.path
        if source is None or not source.exists():
            cause = "there is no file to cut clips from"
            raise UserError(source or video.name, cause, "Find it with `dvcapp relink`.")
        if span.start_us >= self._probe(source).duration_us or span.length_us <= 0:
            self.warn(f"{video.name}: left out {span}, which holds no frame to cut.")
            return None
        return lambda target: cut_clip(self._probe(source), span, target)

    def warn(self, message: str) -> None:
        self._warn(message)

    def error(self, cause: str, remedy: str) -> UserError:
        return UserError(self._output, cause, remedy)


def describe_losses(format_name: str) -> str:
    """Return a sentence about what a format leaves out, or "" if it does not say."""
    file_format = get_format(format_name)
    if file_format.omits is None:
        return ""
    return f"{file_format.title} leaves out {', '.join(file_format.omits) or 'nothing'}."


def export_captions(
    selected: SelectedCaptions, options: ExportOptions, output: Path, warn: Callable[[str], None]
) -> None:
    """Write an export at `output`. Nothing is replaced until every file is complete."""
    _check_output(output, options.file_format)
    if options.is_publication and not options.keep_names:
        selected = replace(selected, videos=publishing.anonymize(selected.videos))
    if options.file_format.layout == "folder":
        _export_folder(selected, options, output, warn)
    else:
        _export_files(selected, options, output, warn)


def render(
    videos: Sequence[CaptionedVideo],
    options: ExportOptions,
    output: str | Path,
    warn: Callable[[str], None],
) -> bytes:
    """Return the content of one file. `output` is only named in errors.

    Raises `UserError` if a file of this format cannot hold that many videos.
    """
    file_format = options.file_format
    if file_format.layout == "file_per_video" and len(videos) > 1:
        cause = f"a {file_format.title} file holds one video, and there are {len(videos)}"
        raise UserError(output, cause, "Export to a folder, or choose one with --video.")
    content = _call_writer(videos, options, output, warn)
    if isinstance(content, bytes):
        return content
    if not isinstance(content, str):
        raise UserError(output, f"the {file_format.title} writer returned no text", _PLUGIN_REMEDY)
    data = _encode(content)
    return codecs.BOM_UTF8 + data if options.bom else data


def _call_writer(
    videos: Sequence[CaptionedVideo],
    options: ExportOptions,
    output: str | Path,
    warn: Callable[[str], None],
) -> str | bytes | NamedFiles:
    file_format = options.file_format
    if file_format.write is None:
        cause = f"{file_format.title} can only be imported"
        raise UserError(output, cause, "Choose another format.")
    return file_format.write(videos, _ExportContext(options, output, warn))


def _encode(text: str) -> bytes:
    """Encode as UTF-8. A NUL is replaced, because programs would take the file for binary."""
    return text.replace("\0", "\ufffd").encode(errors="replace")


def _check_output(output: Path, file_format: Format) -> None:
    if output.exists() and not (output.is_file() or output.is_dir()):
        raise UserError(output, "it is not an ordinary file", "Use `-o -` for standard output.")
    if output.suffix.lower() in VIDEO_SUFFIXES or is_project(output):
        if file_format.layout == "folder":
            remedy = "Choose a new or empty folder."
        else:
            remedy = f"Choose a name that ends in {file_format.suffixes[0]}."
        raise UserError(output, "an export must not replace a project or a video", remedy)


def _export_files(
    selected: SelectedCaptions, options: ExportOptions, output: Path, warn: Callable[[str], None]
) -> None:
    """Write one file, or add a file for each video to a folder, whose other files are kept."""
    videos = selected.videos
    file_format = options.file_format
    names_a_folder = output.is_dir() or (len(videos) > 1 and not output.suffix)
    fills_a_folder = file_format.layout == "file_per_video" and names_a_folder
    if fills_a_folder:
        videos_by_path = {
            output / f"{stem}{file_format.suffixes[0]}": [video]
            for stem, video in zip(_file_stems(videos), videos, strict=True)
        }
        manifest_path = output / MANIFEST_NAME
    else:
        videos_by_path = {output: videos}
        manifest_path = output.parent / f"{output.stem}.{MANIFEST_NAME}"
    files = {path: render(part, options, path, warn) for path, part in videos_by_path.items()}
    hashes = {path.name: hashlib.sha256(data).hexdigest() for path, data in files.items()}
    publishing.check_overwrite(manifest_path, options.format, options.version, hashes, warn)
    if options.version is not None:
        manifest = publishing.build_manifest(selected, options.format, options.version, hashes)
        files[manifest_path] = manifest
    if fills_a_folder:
        write_into_folder(output, {path.name: data for path, data in files.items()})
    else:
        write_files_atomically(files)


def _file_stems(videos: Sequence[CaptionedVideo]) -> list[str]:
    """Return a file name without a suffix for each video.

    Ids that differ only in case would share a file on Windows and macOS, so they get a hash.
    """
    stems = [safe_file_name(video.name) for video in videos]
    counts = Counter(folded_file_name(stem) for stem in stems)
    return [
        f"{stem}~{stable_id(video.name)[:8]}" if counts[folded_file_name(stem)] > 1 else stem
        for stem, video in zip(stems, videos, strict=True)
    ]


def _export_folder(
    selected: SelectedCaptions, options: ExportOptions, output: Path, warn: Callable[[str], None]
) -> None:
    """Replace a whole folder with the writer's named files and a manifest."""
    _check_replaceable(output)
    files = _call_writer(selected.videos, options, output, warn)
    writer = f"the {options.file_format.title} writer"
    if not isinstance(files, Mapping):
        raise UserError(output, f"{writer} returned no named files", _PLUGIN_REMEDY)
    for name in files:
        if not _is_free_relative_path(name):
            raise UserError(output, f'{writer} may not write a file at "{name}"', _PLUGIN_REMEDY)
    with atomic_write_folder(output) as folder:
        for name, content in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                path.write_bytes(_encode(content))
            elif isinstance(content, bytes):
                path.write_bytes(content)
            else:
                content(path)
        hashes = {name: file_sha256(folder / name) for name in _files_below(folder)}
        manifest_path = output / MANIFEST_NAME
        publishing.check_overwrite(manifest_path, options.format, options.version, hashes, warn)
        version = options.version or ""
        manifest = publishing.build_manifest(selected, options.format, version, hashes)
        (folder / MANIFEST_NAME).write_bytes(manifest)


def _is_free_relative_path(name: str) -> bool:
    """Return whether a writer's path stays in its folder. It may be built from a video's id."""
    path = PureWindowsPath(name)  # this splits at either kind of slash
    escapes = bool(path.anchor) or ".." in path.parts
    return not escapes and "\0" not in name and name != MANIFEST_NAME


def _files_below(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir()}


def _check_replaceable(output: Path) -> None:
    """Allow only a new folder, an empty one, or an earlier export that nobody has added to."""
    if not output.exists():
        return
    remedy = "Choose a new or empty folder."
    if not output.is_dir():
        raise UserError(output, "it is a file", remedy)
    foreign = _files_below(output) - _files_of_earlier_export(output)
    if foreign:
        raise UserError(output, f"it holds {min(foreign)}, which dvcapp did not write", remedy)


def _files_of_earlier_export(folder: Path) -> set[str]:
    """Return the files that a folder's manifest lists, except a README that has been edited."""
    manifest = publishing.read_manifest(folder / MANIFEST_NAME)
    if manifest is None:
        return set()
    names = {MANIFEST_NAME, *manifest.hashes}
    readme = folder / "README.md"
    if readme.is_file() and manifest.hashes.get(readme.name) != file_sha256(readme):
        names.discard(readme.name)
    return names
