"""Finding video files and entering them in a project."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from dvcapp.core.annotation.records import Video, new_id
from dvcapp.core.dataset import VIDEO_SUFFIXES, name_from_path, name_variants
from dvcapp.core.errors import UserError
from dvcapp.media.probe import MediaInfo, fingerprint, probe
from dvcapp.store.project import PROJECT_SUFFIX, Project
from dvcapp.system import paths as catalogue

_SAME_LENGTH_US = 2_000_000  # datasets round lengths, and copies of a video differ a little


def find_video_files(path: Path) -> list[Path]:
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


def default_project_path(path: Path) -> Path:
    """Return the project for a video or folder: beside or in it, or else among the user's data."""
    path = path.resolve()
    folder, name = (path, path.name or "videos") if path.is_dir() else (path.parent, path.stem)
    beside = folder / f"{name}{PROJECT_SUFFIX}"
    writable = os.access(folder, os.W_OK) and folder.stat().st_mode & 0o222
    if beside.exists() or (writable and path != catalogue.sample_video().resolve()):
        return beside
    return catalogue.data_folder() / "projects" / beside.name


def register_video(
    project: Project, media: MediaInfo, name: str, warn: Callable[[str], None]
) -> Video:
    """Return the project's record of `media`, adding or relinking it as needed.

    A different video with a name already in use gets a number, so that neither shows the
    other's captions. A renamed file is recognised by its content, and keeps its first name.
    """
    if media.warning:
        warn(media.warning)
    path = media.path.resolve()
    for candidate in (name if number == 1 else f"{name}-{number}" for number in count(1)):
        known = project.videos.find_by_name(candidate)
        if known is None or known.path == path or known.fingerprint in (None, media.fingerprint):
            break
    if known is None and (listed := _awaiting(project, name)) is not None:
        known, candidate = listed, listed.name
    if known is None and name == name_from_path(
        media.path
    ):  # and not a name that a dataset gave it
        twins = project.videos.find_by_fingerprint(media.fingerprint)
        known = next((v for v in twins if v.path == path), next(filter(is_missing, twins), None))
        if known is not None:
            candidate = known.name
            if known.path != path:
                warn(f'{media.path}: this is the video "{candidate}", so it keeps that id.')
    video = _linked(known or Video(new_id(), candidate, 0, None, None), media)
    if known and not known.fingerprint and _is_other_length(known, media):
        warn(_other_cut(media.path, known))
    if known is None and candidate != name:
        warn(f'{media.path}: another video is already called "{name}", so this is "{candidate}".')
    if known and known.fingerprint not in (None, media.fingerprint):
        warn(
            f"{media.path}: the file has changed. Its captions are kept; check that they still fit."
        )
    if video != known:
        project.videos.save(video)
    return video


def _awaiting(project: Project, name: str) -> Video | None:
    """Return the imported video that has no file yet, and this name with or without "v_"."""
    videos = filter(None, map(project.videos.find_by_name, name_variants(name)))
    return next((video for video in videos if video.fingerprint is None), None)


def _linked(video: Video, media: MediaInfo) -> Video:
    return replace(
        video,
        duration_us=media.duration_us,
        fingerprint=media.fingerprint,
        path=media.path.resolve(),
    )


def _is_other_length(video: Video, media: MediaInfo) -> bool:
    return bool(video.duration_us) and abs(video.duration_us - media.duration_us) > _SAME_LENGTH_US


def _other_cut(file: Path, video: Video) -> str:
    return (
        f'{file}: it has the name of "{video.name}", but seems to be another cut. Check that '
        "the captions fit."
    )


def is_missing(video: Video) -> bool:
    return video.path is None or not os.path.exists(video.path)  # noqa: PTH110, which can raise


def find_missing(
    videos: Iterable[Video], files: Iterable[Path], warn: Callable[[str], None] = lambda _: None
) -> Iterator[Video]:
    """Yield each lost video that is among `files`, with its new path.

    A video is known by its content or, if it was imported and has never had a file, by its name.
    """
    lost = {video.name: video for video in videos if is_missing(video)}
    by_content = defaultdict(list)
    for video in lost.values():
        by_content[video.fingerprint].append(video)
    namesakes = {}
    for file in files:
        if not lost:
            return
        with suppress(OSError, UserError):
            found = [
                replace(v, path=file.resolve())
                for v in by_content.pop(fingerprint(file) if file.is_file() else "", ())
            ]
            named = next(
                (lost[name] for name in name_variants(name_from_path(file)) if name in lost), None
            )
            if named is not None and named.fingerprint is None:
                if _is_other_length(named, media := probe(file)):
                    warn(_other_cut(file, named))
                found.append(_linked(named, media))
            elif named is not None:
                namesakes[named.name] = file
            for video in found:
                yield video
                del lost[video.name]
    for name in sorted(namesakes.keys() & lost.keys()):
        warn(
            f'{namesakes[name]}: it has the name of "{name}", but is another cut, so it '
            "was not linked."
        )


def sibling_video_files(*paths: Path) -> Iterator[Path]:
    """Yield the videos in the same folders as `paths`, where a renamed file usually is."""
    for folder in dict.fromkeys(path.parent for path in paths):
        with suppress(OSError):
            yield from (f for f in sorted(folder.iterdir()) if f.suffix.lower() in VIDEO_SUFFIXES)
