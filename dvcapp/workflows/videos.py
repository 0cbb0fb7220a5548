"""Finding video files, adding them to a project, and relinking those that have moved."""

import os
import stat
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dvcapp.core.annotation.records import Video, new_id
from dvcapp.core.dataset import (
    DURATION_TOLERANCE_US,
    VIDEO_SUFFIXES,
    name_from_path,
    name_variants,
    name_with_duration,
)
from dvcapp.core.errors import UserError
from dvcapp.core.excerpts import file_of, split_fragment, with_excerpt
from dvcapp.core.jobs import ProbedVideo
from dvcapp.core.time import SECOND_US
from dvcapp.media.probe import MediaInfo, fingerprint, probe
from dvcapp.store.project import PROJECT_SUFFIX, Project
from dvcapp.system import paths
from dvcapp.workflows import editing
from dvcapp.workflows.namesakes import NameResolver

_Probed = MediaInfo | ProbedVideo  # a file, probed by this process or by a worker
_WRITE_PERMISSIONS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def find_video_files(path: Path, *, episodes: bool = True) -> list[Path]:
    """Return the video files in a folder and its subfolders, leaving out hidden ones.

    A LeRobot dataset gives the paths of its episodes or, without `episodes`, its plain files.
    A path that is not a folder is returned as it is. Raises `UserError` for a folder with none.
    """
    if not os.path.isdir(path):  # noqa: PTH112, as Path.is_dir raises for a name that is too long
        return [path]
    files = sorted(
        file
        for file in path.rglob("*")
        if _has_video_suffix(file) and not file.is_dir() and not _is_hidden(file, below=path)
    )
    if not files:
        remedy = f"Choose a folder with files that end in {', '.join(VIDEO_SUFFIXES)}."
        raise UserError(path, "the folder holds no videos", remedy)
    if episodes and any("videos" in file.parts for file in files):
        from dvcapp.workflows.exchange.episodes import with_episodes  # it imports the formats

        return with_episodes(path, files)
    return files


def sibling_video_files(*files: Path) -> Iterator[Path]:
    """Yield the video files in the same folders as `files`, where a renamed one usually is."""
    for folder in dict.fromkeys(file.parent for file in files):
        with suppress(OSError):
            yield from (file for file in sorted(folder.iterdir()) if _has_video_suffix(file))


def default_project_path(path: Path) -> Path:
    """Return where the project of a video or a folder goes if the user names none.

    That is beside the video or inside the folder. For a read-only folder, and for the bundled
    sample video, it is in the user's data folder.
    """
    path = path.resolve()
    if path.is_dir():
        folder = path
        name = path.name or "videos"  # the root folder has no name
    else:
        folder = path.parent
        name = path.stem
    local_path = folder / f"{name}{PROJECT_SUFFIX}"
    is_sample = path == paths.sample_video().resolve()
    if local_path.exists() or (_is_writable(folder) and not is_sample):
        return local_path
    return paths.data_folder() / "projects" / local_path.name


def register_video(
    project: Project,
    media: _Probed,
    name: str,
    warn: Callable[[str], None],
    names: NameResolver | None = None,
) -> Video:
    """Return the project's record of a video file, adding or relinking it as needed.

    If a different video already has the name, this one gets a number after it, so that neither
    shows the other's captions. A renamed file is recognised by its content, and keeps the name
    that it was first given. Files that are added together should share `names`.
    """
    if media.warning:
        warn(media.warning)
    names = names or NameResolver()
    notes: list[str] = []
    video, is_changed = _match_file(project, media, name, notes.append, names)
    if is_changed and project.database.is_writing:
        editing.save_videos(project, video)
    elif is_changed:
        # Another program may be adding the same file, so look again while holding the lock.
        notes.clear()
        with project.database.begin_write():
            video, _ = _match_file(project, media, name, notes.append, names)
            editing.save_videos(project, video)
    for note in notes:
        warn(note)
    return video


def match_video(project: Project, media: _Probed, name: str, names: NameResolver) -> Video:
    """Return what `register_video` would, but for a new video's id, and write nothing."""
    video, _ = _match_file(project, media, name, lambda _: None, names)
    return video


def _match_file(
    project: Project, media: _Probed, name: str, warn: Callable[[str], None], names: NameResolver
) -> tuple[Video, bool]:
    """Return the record that a file should have, and whether the project still lacks it."""
    usable_name, existing = names.resolve(project, media, name)
    if existing is not None and existing.fingerprint is None:
        existing = _find_namesake(project, media, name) or existing
    if existing is None:
        existing = _find_imported_without_file(project, name, media)
    # A name that a dataset gave to the file is meant as it is, and is no sign of a renaming.
    if existing is None and name == name_from_path(media.path):
        existing = _find_renamed(project, media, warn)

    if existing is None:
        if usable_name != name:
            warn(
                f'{media.path}: another video is already called "{name}", so this one is called '
                f'"{usable_name}".'
            )
        new_video = Video(id=new_id(), name=usable_name, duration_us=0, fingerprint=None, path=None)
        video = _linked_to(new_video, media)
    else:
        _warn_if_content_differs(existing, media, warn)
        video = _linked_to(existing, media)
    return video, video != existing


def is_missing(video: Video) -> bool:
    """Return whether a video has no file, or its file is no longer there."""
    if video.path is None:
        return True
    return not os.path.exists(file_of(video.path))  # noqa: PTH110, as Path.exists can raise


def find_missing(
    videos: Iterable[Video], files: Iterable[Path], warn: Callable[[str], None] = lambda _: None
) -> Iterator[Video]:
    """Yield each of the missing videos whose file is among `files`, with its new path.

    A video is recognised by its content. One that was imported and has never had a file is
    recognised by its name.
    """
    missing_by_name = {video.name: video for video in videos if is_missing(video)}
    missing_by_fingerprint = defaultdict(list)  # by that of the whole file
    for video in missing_by_name.values():
        file_fingerprint, excerpt = split_fragment(video.fingerprint or "")
        missing_by_fingerprint[file_fingerprint].append((video, excerpt))
    told_by_duration = {
        name.rpartition(" (")[0] for name in missing_by_name if name.endswith(" s)")
    }
    same_name_files: dict[str, Path] = {}  # files with a video's name, whatever their content

    for file in files:
        if not missing_by_name:
            return
        with suppress(OSError, UserError):  # an unreadable file is not the one that is wanted
            matches = []
            if file.is_file():
                same_content = missing_by_fingerprint.pop(fingerprint(file), [])
                matches = [
                    replace(video, path=with_excerpt(file, excerpt).resolve())
                    for video, excerpt in same_content
                ]
            has_namesakes = name_from_path(file) in told_by_duration
            same_name = _find_by_file_name(missing_by_name, file, by_duration=has_namesakes)
            if same_name is not None and same_name.fingerprint is None:
                media = probe(file)
                _warn_if_content_differs(same_name, media, warn)
                matches.append(_linked_to(same_name, media))
            elif same_name is not None:
                same_name_files[same_name.name] = file
            for video in matches:
                yield video
                del missing_by_name[video.name]

    for name in sorted(same_name_files.keys() & missing_by_name.keys()):
        warn(
            f'{same_name_files[name]}: it has the same name as "{name}" but different content, so '
            "it was not linked."
        )


def _has_video_suffix(file: Path) -> bool:
    return file.suffix.lower() in VIDEO_SUFFIXES


def _is_hidden(file: Path, *, below: Path) -> bool:
    return any(part.startswith(".") for part in file.relative_to(below).parts)


def _is_writable(folder: Path) -> bool:
    # `os.access` alone would let root write to a folder that is marked read-only.
    return os.access(folder, os.W_OK) and bool(folder.stat().st_mode & _WRITE_PERMISSIONS)


def _find_namesake(project: Project, media: _Probed, name: str) -> Video | None:
    """Return the video that an import kept apart from "name", if it has this file's traits."""
    for candidate in (*_names_with_folders(media.path), *_names_with_duration(name, media)):
        video = project.videos.find_by_name(candidate)
        if video is not None and video.fingerprint in (None, media.fingerprint):
            return video
    return None


def _names_with_duration(name: str, media: _Probed) -> list[str]:
    """Return the names that an import may have given to this file, the likeliest first."""
    gaps_us = range(-DURATION_TOLERANCE_US, DURATION_TOLERANCE_US + 1, SECOND_US)
    return [name_with_duration(name, media.duration_us + gap) for gap in sorted(gaps_us, key=abs)]


def _find_imported_without_file(project: Project, name: str, media: _Probed) -> Video | None:
    """Return the video that has this name, with or without "v_", and has never had a file."""
    names = [
        *name_variants(name),
        *_names_with_folders(media.path),
        *_names_with_duration(name, media),
    ]
    return next(
        (each for each in project.videos.find_by_names(names) if each.fingerprint is None), None
    )


def _find_renamed(project: Project, media: _Probed, warn: Callable[[str], None]) -> Video | None:
    """Return the video with the same content that has this file already, or has lost its own."""
    same_content = project.videos.find_by_fingerprint(media.fingerprint)
    path = media.path.resolve()
    already_linked = next((video for video in same_content if video.path == path), None)
    if already_linked is not None:
        return already_linked
    renamed = next((video for video in same_content if is_missing(video)), None)
    if renamed is not None:
        warn(f'{media.path}: this is the video "{renamed.name}", so it keeps that id.')
    return renamed


def _find_by_file_name(
    videos_by_name: Mapping[str, Video], file: Path, *, by_duration: bool
) -> Video | None:
    names = _names_with_folders(file)
    if by_duration:
        names += _names_with_duration(name_from_path(file), probe(file))
    names += name_variants(name_from_path(file))
    return next((videos_by_name[name] for name in names if name in videos_by_name), None)


def _names_with_folders(file: Path) -> list[str]:
    """Return the names that an import gives to files of one name, such as "day1/GOPR0001"."""
    name = name_from_path(file)
    folders = [unicodedata.normalize("NFC", part) for part in file.resolve().parent.parts[1:]]
    paths = ["/".join([*folders[start:], name]) for start in range(len(folders))]
    return [*paths, *(f"{path}_{file.suffix[1:].lower()}" for path in [*paths, name])]


def _warn_if_content_differs(video: Video, media: _Probed, warn: Callable[[str], None]) -> None:
    """Compare a file with the video's earlier file or, if it had none, with its stated duration."""
    if video.fingerprint:
        if video.fingerprint != media.fingerprint:
            warn(
                f"{media.path}: the file has changed. Its captions are kept; check that they still "
                "fit."
            )
    elif video.duration_us and abs(video.duration_us - media.duration_us) > DURATION_TOLERANCE_US:
        warn(
            f'{media.path}: it has the same name as "{video.name}" but a different duration, so it '
            "may be another version of the video. Check that the captions fit."
        )


def _linked_to(video: Video, media: _Probed) -> Video:
    return replace(
        video,
        duration_us=media.duration_us,
        fingerprint=media.fingerprint,
        path=media.path.resolve(),
    )
