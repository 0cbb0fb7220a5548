"""Decide whether a video that a file names is the project's video of that name, or another."""

import os
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from dvcapp.core.annotation.records import CaptionedVideo, Video
from dvcapp.core.dataset import VIDEO_SUFFIXES, durations_differ, name_with_duration
from dvcapp.core.time import format_timestamp, to_ms
from dvcapp.formats.context import ParseResult
from dvcapp.formats.video_names import MediaLocation, distinct_names
from dvcapp.media.probe import fingerprint
from dvcapp.store.sightings import Sighting


class Likeness(Enum):
    """What the evidence says about two videos of one name, from the surest match down."""

    SAME = auto()  # by their files or their folders
    SAME_LENGTH = auto()
    UNKNOWN = auto()
    ELSEWHERE = auto()  # in other folders, as two annotators' files of one video often are
    UNCLEAR = auto()
    DIFFERENT = auto()


class Finding(NamedTuple):
    """A likeness, and for a doubt or a difference its reason, as in "lasts 0:10, not 0:20"."""

    likeness: Likeness
    reason: str = ""


_NO_EVIDENCE = Finding(Likeness.UNKNOWN)


def sight_video(file: ParseResult, parsed: CaptionedVideo, *, named_after_file: bool) -> Sighting:
    """Return what a file says about one of its videos, and look for the video's file."""
    last_end_us = max((caption.span.end_us for caption in parsed.captions), default=0)
    # An export has to give a duration even if it is unknown, and then gives the last end.
    may_be_longer = 0 < to_ms(parsed.duration_us) == to_ms(last_end_us)
    sighting = Sighting(parsed.name, parsed.duration_us, may_be_longer)
    location = file.locations.get(parsed.name)
    if location is not None:
        found = ""
        if location.suffix and not location.is_absolute and ".." not in location.folders:
            folder = file.path.parent.joinpath(*location.folders)
            found = _find_file(folder, location.name, [location.suffix])
        return sighting._replace(
            name=location.name,
            folders=location.folders,
            suffix=location.suffix,
            is_absolute=location.is_absolute,
            file=found,
        )
    if file.own_name is not None and named_after_file:
        _, _, name = parsed.name.rpartition("/")
        folder = file.path.parent.resolve()
        found = _find_file(folder, name, VIDEO_SUFFIXES)
        folders = _folder_names(folder)
        return sighting._replace(name=name, folders=folders, is_sidecar=True, file=found)
    return sighting


def compare_videos(new: Sighting, video: Video, earlier: Sequence[Sighting]) -> Finding:
    """Compare what a file says with a video of the project, and with what earlier files said."""
    if not earlier:
        # A duration that was measured on the video's own file is left out. Datasets often state
        # that of another cut, and the import has a warning for that.
        earlier = [Sighting(video.name, 0 if video.fingerprint else video.duration_us)]
    findings = [_compare_sightings(new, old, video) for old in earlier]
    # One sighting that matches is enough, since the user may have declared the others the same.
    evidence = [finding for finding in findings if finding.likeness is not Likeness.UNKNOWN]
    return min(evidence, key=lambda finding: finding.likeness.value, default=_NO_EVIDENCE)


def distinct_name(new: Sighting, others: Sequence[tuple[Video, Sequence[Sighting]]]) -> str:
    """Return a name that tells a video from its namesakes, and by which its file can be found."""
    folders = _folder_names(Path(new.file).parent) if new.file and not new.folders else new.folders
    other_folders = {old.folders for _, sightings in others for old in sightings}
    other_folders |= {_folder_names(video.path.parent) for video, _ in others if video.path}
    is_place_of_video = bool(new.file) or not new.is_sidecar or not new.duration_us
    if folders and folders not in other_folders and is_place_of_video:
        locations = [MediaLocation(new.name, each) for each in (folders, (), *other_folders)]
        return distinct_names(locations)[0]
    return name_with_duration(new.name, new.duration_us) if new.duration_us else new.name


def _compare_sightings(new: Sighting, old: Sighting, video: Video) -> Finding:
    by_folder = _compare_folders(new, old)
    if by_folder.likeness is Likeness.DIFFERENT:
        return by_folder
    by_file = _compare_files(new, old, video)
    if by_file.likeness is not Likeness.UNKNOWN:
        return by_file
    by_duration = _compare_durations(new, old)
    if by_duration.reason or by_folder.likeness is Likeness.UNKNOWN:
        return by_duration
    return by_folder


def _compare_folders(new: Sighting, old: Sighting) -> Finding:
    if not new.folders or not old.folders or new.is_sidecar != old.is_sidecar:
        return _NO_EVIDENCE
    short, long = sorted((new.folders, old.folders), key=len)
    if long[-len(short) :] == short:
        has_other_suffix = new.suffix and old.suffix and new.suffix != old.suffix
        return _NO_EVIDENCE if has_other_suffix else Finding(Likeness.SAME)
    reason = f"is in {'/'.join(new.folders)}, not in {'/'.join(old.folders)}"
    if new.is_sidecar:
        return Finding(Likeness.ELSEWHERE, f"comes from a file that {reason}")
    if not any(each.is_absolute or ".." in each.folders for each in (new, old)):
        return Finding(Likeness.DIFFERENT, reason)
    # An absolute path differs between the machines of two annotators of one video.
    has_same_parent = new.folders[-1] == old.folders[-1]
    return Finding(Likeness.ELSEWHERE if has_same_parent else Likeness.UNCLEAR, reason)


def _compare_files(new: Sighting, old: Sighting, video: Video) -> Finding:
    if not new.file:
        return _NO_EVIDENCE
    if new.file in (old.file, str(video.path)):
        return Finding(Likeness.SAME)
    new_content = _fingerprint(new.file)
    old_content = video.fingerprint or _fingerprint(old.file)
    if new_content is None or old_content is None:
        return _NO_EVIDENCE
    if new_content == old_content:
        return Finding(Likeness.SAME)
    return Finding(Likeness.DIFFERENT, f"is {new.file}, which has other content")


def _compare_durations(new: Sighting, old: Sighting) -> Finding:
    if not new.duration_us or not old.duration_us:
        return _NO_EVIDENCE
    if not durations_differ(new.duration_us, old.duration_us):
        return Finding(Likeness.SAME_LENGTH)
    shorter = min(new, old, key=lambda sighting: sighting.duration_us)
    reason = f"lasts {format_timestamp(new.duration_us)}, not {format_timestamp(old.duration_us)}"
    return Finding(Likeness.UNCLEAR if shorter.may_be_longer else Likeness.DIFFERENT, reason)


def _folder_names(folder: Path) -> tuple[str, ...]:
    """Return the names in an absolute path, spelt as `name_from_path` spells a video's."""
    names = (os.fsencode(part).decode(errors="replace") for part in folder.parts[1:])
    return tuple(unicodedata.normalize("NFC", name) for name in names)


def _find_file(folder: Path, name: str, suffixes: Sequence[str]) -> str:
    candidates = (
        f"{folder / name}{each}" for suffix in suffixes for each in (suffix, suffix.upper())
    )
    found = next(filter(os.path.isfile, candidates), "")  # `Path.is_file` can raise
    return os.path.realpath(found) if found else ""


def _fingerprint(path: str) -> str | None:
    """Return the fingerprint of a file, or None if it is missing, unreadable or empty."""
    with suppress(OSError, ValueError):
        file = Path(path)
        if file.is_file() and file.stat().st_size:
            return fingerprint(file)
    return None
