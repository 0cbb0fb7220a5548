"""Export captions: call a format's writer, and put the files that it returns on disk."""

import codecs
import hashlib
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import CaptionedVideo, stable_id
from dvcapp.core.dataset import VIDEO_SUFFIXES
from dvcapp.core.errors import UserError
from dvcapp.core.progress import NullReporter, ProgressReporter
from dvcapp.core.text import encode_text
from dvcapp.formats.base import Content, DeferredFile, Format
from dvcapp.formats.registry import MANIFEST_NAME, get_format
from dvcapp.store.project import is_project
from dvcapp.system.files import (
    atomic_write,
    atomic_write_folder,
    file_sha256,
    folded_file_name,
    safe_file_name,
    write_files_atomically,
    write_into_folder,
)
from dvcapp.workflows.exchange import dataset_card, publishing
from dvcapp.workflows.exchange.export_options import ExportOptions
from dvcapp.workflows.exchange.losses import fit_to_format
from dvcapp.workflows.exchange.selection import SelectedCaptions
from dvcapp.workflows.exchange.write_context import ExportContext

__all__ = [
    "ExportOptions",
    "check_destination",
    "describe_losses",
    "export_captions",
    "render",
    "videos_to_write",
]

_PLUGIN_REMEDY = "Report this to the author of the format's plug-in."


def describe_losses(format_name: str) -> str:
    """Return a sentence about what a format leaves out, or "" if it does not say."""
    file_format = get_format(format_name)
    if file_format.omits is None:
        return ""
    return f"{file_format.title} leaves out {', '.join(file_format.omits) or 'nothing'}."


def export_captions(
    selected: SelectedCaptions,
    options: ExportOptions,
    output: Path,
    warn: Callable[[str], None],
    reporter: ProgressReporter | None = None,
) -> str:
    """Write an export at `output`, and return what it holds, such as "3 events in 1 video".

    Nothing is replaced until every file is complete. If the export fails, or the reporter cancels
    it, the next export to the same place goes on from the clips that were finished.
    """
    options.check()
    check_destination(output, options.file_format)
    if options.is_publication and not options.keep_names:
        selected = publishing.anonymize(selected)
        if "path" in options.include:
            warn("The column video_path shows the names of your folders to all who get this.")
    videos = videos_to_write(selected, options, warn)
    context = ExportContext(options, selected.settings, output, warn, reporter or NullReporter())
    if options.file_format.layout != "folder":
        _export_files(selected, videos, context, output)
        return selected.summary
    is_complete = False
    try:
        _export_folder(selected, videos, context, output)
        is_complete = True
    finally:
        context.cutter.clean_up(is_complete=is_complete)
    return f"{context.rows} from {selected.summary}" if context.rows else selected.summary


def videos_to_write(
    selected: SelectedCaptions, options: ExportOptions, warn: Callable[[str], None]
) -> list[CaptionedVideo]:
    """Return the selected videos, with their rejected drafts if the export needs those."""
    videos = selected.videos
    # In a LeRobot copy, an episode whose subtasks were all rejected must lose them.
    if "rejected" in options.include or options.format == "lerobot":
        videos = selected.videos_with_rejected()
    return fit_to_format(videos, options.file_format, warn)


def render(
    videos: Sequence[CaptionedVideo],
    options: ExportOptions,
    output: str | Path,
    warn: Callable[[str], None],
    settings: ProjectSettings | None = None,
) -> bytes:
    """Return the content of one file. `output` is only named in errors.

    Raises `UserError` if a file of this format cannot hold that many videos.
    """
    context = ExportContext(options, settings or ProjectSettings(), output, warn, NullReporter())
    data = io.BytesIO()
    data.writelines(_render(videos, context))
    return data.getvalue()


def _render(videos: Sequence[CaptionedVideo], context: ExportContext) -> Iterable[bytes]:
    """Return the content of one file in pieces, which a writer may produce one at a time."""
    file_format = context.options.file_format
    if file_format.layout == "file_per_video" and len(videos) > 1:
        cause = f"a {file_format.title} file holds one video, and there are {len(videos)}"
        raise context.error(cause, "Export to a folder, or choose one with --video.")
    content = _call_writer(videos, context)
    if isinstance(content, bytes):
        return [content]
    if not isinstance(content, str | Iterator):
        raise context.error(f"the {file_format.title} writer returned no text", _PLUGIN_REMEDY)
    pieces = map(encode_text, [content] if isinstance(content, str) else content)
    return chain([codecs.BOM_UTF8], pieces) if context.options.bom else pieces


def _call_writer(videos: Sequence[CaptionedVideo], context: ExportContext) -> Content:
    file_format = context.options.file_format
    if file_format.write is None:
        raise context.error(f"{file_format.title} can only be imported", "Choose another format.")
    content = file_format.write(videos, context)
    if context.unlinked_count:
        context.warn(
            f"Videos without a file, which the rows call ID.mp4: {context.unlinked_count:,}. "
            "Give the trainer their folder, or find them with `dvcapp relink`."
        )
    return content


def check_destination(output: Path, file_format: Format) -> None:
    """Raise `UserError` if an export at `output` would replace anything that it must not."""
    if output.exists() and not (output.is_file() or output.is_dir()):
        raise UserError(output, "it is not an ordinary file", "Use `-o -` for standard output.")
    if output.suffix.lower() in VIDEO_SUFFIXES or is_project(output):
        if file_format.layout == "folder":
            remedy = "Choose a new or empty folder."
        else:
            remedy = f"Choose a name that ends in {file_format.suffixes[0]}."
        raise UserError(output, "an export must not replace a project or a video", remedy)
    if file_format.layout == "folder":
        _check_replaceable(output)


def _export_files(
    selected: SelectedCaptions, videos: list[CaptionedVideo], context: ExportContext, output: Path
) -> None:
    """Write one file, or add a file for each video to a folder, whose other files are kept."""
    file_format = context.options.file_format
    names_a_folder = output.is_dir() or (len(videos) > 1 and not output.suffix)
    if file_format.layout == "file_per_video" and names_a_folder:
        files = {
            f"{stem}{file_format.suffixes[0]}": b"".join(_render([video], context))
            for stem, video in zip(_file_stems(videos), videos, strict=True)
        }
        files |= _accompanying_files(selected, context, output, "", _hashes(files))
        write_into_folder(output, {Path(name).name: data for name, data in files.items()})
        return
    pieces = _render(videos, context)
    with atomic_write(output) as temporary:
        with temporary.open("wb") as file:
            file.writelines(pieces)
        hashes = {output.name: file_sha256(temporary)}
        files = _accompanying_files(selected, context, output.parent, f"{output.stem}.", hashes)
        write_files_atomically({output.parent / name: data for name, data in files.items()})


def _accompanying_files(
    selected: SelectedCaptions,
    context: ExportContext,
    folder: Path,
    prefix: str,
    hashes: Mapping[str, str],
) -> dict[str, bytes]:
    """Return the writer's companion files, the dataset card and the manifest, by name.

    `hashes` are those of the files with the captions. Raises `UserError` if the export would
    change a version that is already in `folder`.
    """
    options = context.options
    files = {f"{prefix}{ending}": encode_text(text) for ending, text in context.companions.items()}
    if options.has_full_card:
        files |= dataset_card.card_files(selected.videos, options, "", context.warn, prefix)
    hashes = {**hashes, **_hashes(files)}
    manifest_path = folder / f"{prefix}{MANIFEST_NAME}"
    publishing.check_overwrite(manifest_path, options.format, options.version, hashes, context.warn)
    if options.version is not None:
        manifest = publishing.build_manifest(selected, options.format, options.version, hashes)
        files[manifest_path.name] = manifest
    return files


def _hashes(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}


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
    selected: SelectedCaptions, videos: list[CaptionedVideo], context: ExportContext, output: Path
) -> None:
    """Replace a whole folder with the writer's named files and a manifest."""
    options = context.options
    files = _named_files(videos, context)
    if options.has_full_card:
        short_card = _read_text(files.get(dataset_card.CARD_NAME, ""))
        files |= dataset_card.card_files(selected.videos, options, short_card, context.warn)
    context.cutter.cut_all(context.reporter)
    with atomic_write_folder(output) as folder:
        for index, (name, content) in enumerate(files.items()):
            context.reporter.progress("Writing files", index, len(files))
            _write_file(folder / name, content)
        hashes = {name: file_sha256(folder / name) for name in _files_below(folder)}
        publishing.check_overwrite(
            output / MANIFEST_NAME, options.format, options.version, hashes, context.warn
        )
        version = options.version or ""
        manifest = publishing.build_manifest(selected, options.format, version, hashes)
        (folder / MANIFEST_NAME).write_bytes(manifest)
        _check_replaceable(output)  # cutting can take hours, in which someone may have added a file


def _named_files(
    videos: Sequence[CaptionedVideo], context: ExportContext
) -> dict[str, str | bytes | DeferredFile]:
    files = _call_writer(videos, context)
    writer = f"the {context.options.file_format.title} writer"
    if not isinstance(files, Mapping):
        raise context.error(f"{writer} returned no named files", _PLUGIN_REMEDY)
    for name in files:
        if not _is_free_relative_path(name):
            raise context.error(f'{writer} may not write a file at "{name}"', _PLUGIN_REMEDY)
    return dict(files)


def _write_file(path: Path, content: str | bytes | DeferredFile) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_bytes(encode_text(content))
    elif isinstance(content, bytes):
        path.write_bytes(content)
    else:
        content(path)


def _read_text(content: str | bytes | DeferredFile) -> str:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "text"
        _write_file(path, content)
        return path.read_bytes().decode(errors="replace")


def _is_free_relative_path(name: str) -> bool:
    """Return whether a writer's path stays in its folder. It may be built from a video's id."""
    path = PureWindowsPath(name)  # this splits at either kind of slash
    escapes = bool(path.anchor) or ".." in path.parts
    return not escapes and "\0" not in name and name != MANIFEST_NAME


def _files_below(folder: Path) -> Iterator[str]:
    return (path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())


def _check_replaceable(output: Path) -> None:
    """Allow only a new folder, an empty one, or an earlier export that nobody has added to."""
    if not output.exists():
        return
    remedy = "Choose a new or empty folder."
    if not output.is_dir():
        raise UserError(output, "it is a file", remedy)
    own_names = _files_of_earlier_export(output)
    foreign = next((name for name in _files_below(output) if name not in own_names), None)
    if foreign is not None:
        raise UserError(output, f"it holds {foreign}, which dvcapp did not write", remedy)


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
