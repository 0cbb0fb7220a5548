"""Read the files of one import, and check them as a whole before anything is planned."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.core.errors import UserError
from dvcapp.formats.context import ParseResult, ReadOptions
from dvcapp.formats.registry import get_format, read_path
from dvcapp.formats.tables.table import ColumnError
from dvcapp.formats.video_names import (
    MediaLocation,
    distinct_names,
    has_video_beside,
    strip_sidecar_tags,
)

_NAMESAKE_REMEDY = "Import them one at a time, with --video ID if they are of different videos."


def read_annotation_files(paths: Sequence[Path], options: ReadOptions) -> list[ParseResult]:
    """Read files and folders. Raises `UserError` if nothing is read from one of the paths.

    In a folder, a file without events gets a warning, since exports have one for an empty video.
    """
    results = []
    for path in paths:
        found = read_path(path, options)
        if all(map(_is_empty, found)):
            raise _empty_error(found[0])
        for result in found:
            if _is_empty(result):
                result = replace(result, videos=(), notes=(*result.notes, "It has no events."))
            results.append(result)
    return _separate_namesakes(results)


def _is_empty(result: ParseResult) -> bool:
    if result.predictions or any(video.captions for video in result.videos):
        return False
    # A dataset may list a video and say that nothing happens in it.
    lists_videos = any(video.name not in result.names_from_files for video in result.videos)
    return bool(result.skipped) or not lists_videos


def _empty_error(result: ParseResult) -> UserError:
    cause = f"no events were found in it as {get_format(result.format).title}"
    if not result.skipped:
        remedy = "Choose another file, or name its format with --format."
        return UserError(
            result.path, f"{cause}, since nothing in it has a start and an end", remedy
        )
    first, *others = result.skipped
    cause += f", since everything was skipped: {first}"
    if others:
        cause += f", and {len(others):,} more"
    remedy = "Correct it, or name its format with --format or its columns with --column."
    names = [name for report in result.columns for name in report.names]
    return ColumnError(result.path, cause, remedy, names)


def _separate_namesakes(results: list[ParseResult]) -> list[ParseResult]:
    """Keep apart the videos that have one name in several files, but are in different folders."""
    places: dict[str, dict[int, MediaLocation]] = defaultdict(dict)  # by name and index of the file
    for index, result in enumerate(results):
        for name, location in result.locations.items():
            # An absolute path differs between the machines of two annotators of one video.
            if location.folders and not location.is_absolute and ".." not in location.folders:
                places[location.name][index] = location._replace(name=name)
    _place_sidecars(results, places)
    _check_absolute_paths(results)
    renames: dict[int, dict[str, str]] = defaultdict(dict)
    for name, by_file in places.items():
        locations = list({MediaLocation(name, each.folders) for each in by_file.values()})
        if len(locations) > 1:
            folders = [location.folders for location in locations]
            new_names = dict(zip(folders, distinct_names(locations), strict=True))
            for index, location in by_file.items():
                renames[index][location.name] = new_names[location.folders]
    return [_renamed(result, renames[index]) for index, result in enumerate(results)]


def _place_sidecars(
    results: Sequence[ParseResult], places: dict[str, dict[int, MediaLocation]]
) -> None:
    """Locate files such as day1/clip.srt and day2/clip.srt by the videos that lie beside them.

    Without those, the folders could as well be two annotators or two languages, so this asks.
    """
    by_file_name = defaultdict(list)
    for index, result in enumerate(results):
        if result.own_name and any(video.captions for video in result.videos):
            by_file_name[result.path.name].append((index, result, result.own_name))
    for namesakes in by_file_name.values():
        if len({result.path.resolve() for _, result, _ in namesakes}) < 2:
            continue
        stem = strip_sidecar_tags(namesakes[0][2])
        if all(has_video_beside(result.path, stem) for _, result, _ in namesakes):
            for index, result, name in namesakes:
                places[stem][index] = MediaLocation(name, result.path.resolve().parent.parts[1:])
        elif len({result.videos for _, result, _ in namesakes}) > 1:
            first, second = (result.path for _, result, _ in namesakes[:2])
            cause = f"{second} has the same name, so it is unclear whether they are of one video"
            raise UserError(first, cause, _NAMESAKE_REMEDY)


def _check_absolute_paths(results: Sequence[ParseResult]) -> None:
    """Ask about one file name in differently named folders, which may be two machines or videos."""
    first_seen: dict[str, tuple[Path, MediaLocation]] = {}
    for result in results:
        for name, location in result.locations.items():
            if not location.is_absolute:
                continue
            path, other = first_seen.setdefault(name, (result.path, location))
            if other.folders[-1:] != location.folders[-1:]:
                cause = f'it and {path} both have a video "{name}", in different folders'
                raise UserError(result.path, cause, _NAMESAKE_REMEDY)


def _renamed(result: ParseResult, new_names: dict[str, str]) -> ParseResult:
    changes = {old: new for old, new in new_names.items() if old != new}
    if not changes:
        return result

    def rename(videos: Sequence[CaptionedVideo]) -> tuple[CaptionedVideo, ...]:
        return tuple(replace(video, name=changes.get(video.name, video.name)) for video in videos)

    notes = [
        f'Another file has a different "{old}", so this one is called "{new}".'
        for old, new in changes.items()
    ]
    return replace(
        result,
        videos=rename(result.videos),
        predictions=rename(result.predictions),
        locations={changes.get(name, name): each for name, each in result.locations.items()},
        names_from_files=result.names_from_files | set(changes.values()),
        notes=(*result.notes, *notes),
    )
