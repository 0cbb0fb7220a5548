"""Finding video files and entering them in a project."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from dvcapp import catalogue
from dvcapp.core.errors import UserError
from dvcapp.core.records import Video, new_id
from dvcapp.media.probe import Media, fingerprint
from dvcapp.store.project import SUFFIX, Project

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg"),
    *(".ts", ".mts", ".m2ts", ".wmv", ".flv", ".ogv", ".3gp", ".mxf"),
)


def video_files(path: Path) -> list[Path]:
    """Return the videos in a folder and below, without hidden ones; anything else as it is."""
    if not path.is_dir():
        return [path]
    files = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in VIDEO_SUFFIXES
        and not file.is_dir()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    if not files:
        remedy = f"Choose a folder with files that end in {', '.join(VIDEO_SUFFIXES)}."
        raise UserError(path, "the folder holds no videos", remedy)
    return files


def name_of(path: Path) -> str:
    """Return a video's id: its file name without the extension, however accents were stored."""
    return unicodedata.normalize("NFC", os.fsencode(path.stem).decode(errors="replace"))


def default_project(path: Path) -> Path:
    """Return the project for a video or folder: beside or in it, or else among the user's data."""
    path = path.resolve()
    folder, name = (path, path.name or "videos") if path.is_dir() else (path.parent, path.stem)
    beside = folder / f"{name}{SUFFIX}"
    writable = os.access(folder, os.W_OK) and folder.stat().st_mode & 0o222
    if beside.exists() or (writable and path != catalogue.sample_video().resolve()):
        return beside
    return catalogue.data_folder() / "projects" / beside.name


def register(project: Project, media: Media, name: str, warn: Callable[[str], None]) -> Video:
    """Return the project's record of `media`, adding or relinking it as needed.

    A different video with a name already in use gets a number, so that neither shows the
    other's captions. A renamed file is recognised by its content, and keeps its first name.
    """
    if media.warning:
        warn(media.warning)
    path = media.path.resolve()
    for candidate in (name if number == 1 else f"{name}-{number}" for number in count(1)):
        known = project.videos.named(candidate)
        if known is None or known.path == path or known.fingerprint in (None, media.fingerprint):
            break
    if known is None and name == name_of(media.path):  # and not a name that a dataset gave it
        twins = project.videos.with_fingerprint(media.fingerprint)
        known = next((v for v in twins if v.path == path), next(filter(is_lost, twins), None))
        if known is not None:
            candidate = known.name
            if known.path != path:
                warn(f'{media.path}: this is the video "{candidate}", so it keeps that id.')
    video = Video(
        known.id if known else new_id(), candidate, media.duration_us, media.fingerprint, path
    )
    if known is None and candidate != name:
        warn(f'{media.path}: another video is already called "{name}", so this is "{candidate}".')
    if known and known.fingerprint not in (None, media.fingerprint):
        warn(
            f"{media.path}: the file has changed. Its captions are kept; check that they still fit."
        )
    if video != known:
        project.videos.save(video)
    return video


def is_lost(video: Video) -> bool:
    return video.path is None or not os.path.exists(video.path)  # noqa: PTH110, which can raise


def find_lost(videos: Iterable[Video], files: Iterable[Path]) -> Iterator[Video]:
    """Yield each lost video whose content is among `files`, with its new path."""
    lost = [video for video in videos if is_lost(video)]
    for file in files:
        if not lost:
            return
        with suppress(OSError):
            content = fingerprint(file) if file.is_file() else ""
            yield from (replace(v, path=file.resolve()) for v in lost if v.fingerprint == content)
            lost = [video for video in lost if video.fingerprint != content]


def videos_beside(*paths: Path) -> Iterator[Path]:
    """Yield the videos in the same folders as `paths`, where a renamed file usually is."""
    for folder in dict.fromkeys(path.parent for path in paths):
        with suppress(OSError):
            yield from (f for f in sorted(folder.iterdir()) if f.suffix.lower() in VIDEO_SUFFIXES)
