"""Assigning videos to annotators, and writing a package (a small project) for each of them."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dvcapp.core.annotation.records import (
    EventStatus,
    RevisionKind,
    Video,
    normalize_whitespace,
    stable_id,
)
from dvcapp.core.annotation.video_annotations import CONSENSUS, VideoAnnotations
from dvcapp.core.errors import UserError
from dvcapp.core.text import pluralize
from dvcapp.store.merge import read_changeset, write_changeset
from dvcapp.store.project import PROJECT_SUFFIX, Project
from dvcapp.system.files import atomic_write, folded_file_name, safe_file_name
from dvcapp.workflows import editing

PACKAGE_DESCRIPTION = (
    "A package is a small project for one annotator. It contains no video files, file paths or "
    "splits, and none of the other annotators' work."
)


@dataclass(frozen=True)
class AssignmentOptions:
    """How to divide a project's videos between annotators."""

    annotators: tuple[str, ...]
    shared_fraction: float = 0.2  # of all videos; these go to everyone, to measure agreement
    blind_fraction: float = 0.5  # of the shared videos; these go out without drafts
    seed: int = 0
    # Give each annotator only the videos that were sent back to them with a note. The fractions
    # and the seed are then ignored.
    sent_back_only: bool = False


@dataclass(frozen=True)
class Assignment:
    """The videos in one annotator's package."""

    videos: tuple[Video, ...]
    blind_video_ids: frozenset[str] = frozenset()  # these videos go out without drafts


def plan_assignments(
    project: Project, options: AssignmentOptions, folder: Path, warn: Callable[[str], None]
) -> dict[str, Assignment]:
    """Return each annotator's assignment, by name, without writing anything.

    Raises `UserError` if there is nothing to assign, or if one of the packages already exists.
    """
    annotations = project.load_annotations()
    typed_names = [normalize_whitespace(name) for name in options.annotators]
    annotators = list(dict.fromkeys(name for name in typed_names if name))

    if options.sent_back_only:
        if not annotators:
            annotators = sorted(project.history.annotators())
        assignments = _assign_sent_back(annotations, annotators)
        if not assignments:
            cause = "it has no events that were sent back and are still waiting for their annotator"
            raise UserError(project.path, cause, "Send some back from a spot check first.")
    else:
        _check_annotator_names(annotators)
        if not annotations:
            raise UserError(project.path, "it has no videos", "Add some first.")
        assignments = _divide_videos(annotations, annotators, options)
        _warn_of_omitted_labels(annotations, assignments, warn)

    owners_by_file: dict[str, str] = {}
    for annotator in assignments:
        path = _package_path(annotator, folder)
        owner = owners_by_file.setdefault(folded_file_name(path.name), annotator)
        if owner != annotator:
            cause = f'"{owner}" and "{annotator}" would share this file on Windows and macOS'
            raise UserError(path, cause, "Give them names that differ in more than case.")
        if path.exists():
            cause = "it exists, and may hold someone's work"
            raise UserError(path, cause, "Choose another folder.")
    return assignments


def describe_assignments(assignments: Mapping[str, Assignment], folder: Path) -> list[str]:
    """Return a line about each package, for the user."""
    return [
        f"{_package_path(annotator, folder)}: {pluralize(len(assignment.videos), 'video')}, "
        f"{len(assignment.blind_video_ids):,} without drafts"
        for annotator, assignment in assignments.items()
    ]


def write_packages(project: Project, assignments: Mapping[str, Assignment], folder: Path) -> None:
    """Write each annotator's package into `folder`."""
    changeset = read_changeset(project.database)
    settings = project.settings
    for annotator, assignment in assignments.items():
        videos = [replace(video, path=None, splits=()) for video in assignment.videos]
        video_ids = {video.id for video in videos}
        blind_ids = assignment.blind_video_ids
        contents = changeset.for_package(annotator, video_ids, blind_ids)
        with (
            atomic_write(_package_path(annotator, folder)) as temporary_path,
            Project(temporary_path, create=True) as package,
        ):
            write_changeset(package.database, videos, contents)
            own_settings = replace(
                settings, models=(), annotator=annotator, blind=tuple(sorted(blind_ids))
            )
            editing.save_settings(package, own_settings)


def _package_path(annotator: str, folder: Path) -> Path:
    return folder / f"{safe_file_name(annotator)}{PROJECT_SUFFIX}"


def _check_annotator_names(annotators: Sequence[str]) -> None:
    remedy = "Name the people who get the packages."
    if not annotators:
        raise UserError("The annotators", "none is named", remedy)
    if CONSENSUS in annotators:
        cause = f'the name "{CONSENSUS}" is reserved for the events that a lead has settled'
        raise UserError("The annotators", cause, remedy)


def _divide_videos(
    annotations: Sequence[VideoAnnotations], annotators: Sequence[str], options: AssignmentOptions
) -> dict[str, Assignment]:
    """Give the shared videos to everyone, and the rest to one annotator each, in turn."""
    # Sorting by a hash, unlike `random.shuffle`, keeps much the same order when videos are added.
    videos = [each.video for each in annotations]
    videos.sort(key=lambda video: stable_id(options.seed, video.name))
    shared_count = 0
    if len(annotators) > 1:
        shared_count = _round_up(options.shared_fraction * len(videos))
    shared = videos[:shared_count]
    unshared = videos[shared_count:]
    blind_count = _round_up(options.blind_fraction * shared_count)
    blind_ids = frozenset(video.id for video in shared[:blind_count])

    assignments = {}
    for position, annotator in enumerate(annotators):
        own = unshared[position :: len(annotators)]
        # A video cannot be blind for someone who has already worked on it.
        seen_ids = {each.video.id for each in annotations if annotator in each.revisions}
        assignments[annotator] = Assignment((*shared, *own), blind_video_ids=blind_ids - seen_ids)
    return assignments


def _warn_of_omitted_labels(
    annotations: Sequence[VideoAnnotations],
    assignments: Mapping[str, Assignment],
    warn: Callable[[str], None],
) -> None:
    """Count the labels that no package holds, since each holds only its own annotator's."""
    packaged = {(name, video.id) for name, own in assignments.items() for video in own.videos}
    counts: Counter[str] = Counter()
    any_imported = False
    for each in annotations:
        for author in each.events_by_annotator:
            if (author, each.video.id) in packaged:
                continue
            for event in each.labels(author):
                counts[author] += 1
                any_imported |= event.status is EventStatus.IMPORTED
    if not counts:
        return
    parts = [f'{pluralize(count, "label")} by "{name}"' for name, count in sorted(counts.items())]
    omitted = ", ".join(parts)
    message = f"A package holds no labels by other annotators, so these are left out: {omitted}."
    if any_imported:
        message += " To have imported labels reviewed, import their file again with --drafts."
    warn(message)


def _round_up(count: float) -> int:
    """Round up, ignoring floating-point error: 0.07 * 100 is a little over 7, but must give 7."""
    return math.ceil(round(count, 6))


def _assign_sent_back(
    annotations: Sequence[VideoAnnotations], annotators: Sequence[str]
) -> dict[str, Assignment]:
    """Give annotators the videos in which they have a note to answer. Some may get no package."""
    assignments = {}
    for annotator in annotators:
        videos = tuple(each.video for each in annotations if _has_open_note(each, annotator))
        if videos:
            assignments[annotator] = Assignment(videos)
    return assignments


def _has_open_note(annotations: VideoAnnotations, annotator: str) -> bool:
    """Return whether an event was sent back to the annotator, who has not revised it since."""
    revisions = annotations.revisions.get(annotator, ())
    latest_kinds = {revision.event_id: revision.fate for revision in revisions}
    return RevisionKind.NOTED in latest_kinds.values()
