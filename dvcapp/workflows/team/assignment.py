"""Assigning videos to annotators, and writing a package (a small project) for each of them."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, cycle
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
from dvcapp.store.packages import read_changeset, write_changeset
from dvcapp.store.project import PROJECT_SUFFIX, Project
from dvcapp.system.files import atomic_write, folded_file_name, safe_file_name
from dvcapp.workflows import editing
from dvcapp.workflows.team.video_filter import VideoCriteria, choose_videos
from dvcapp.workflows.team.video_list import read_video_list

PACKAGE_DESCRIPTION = (
    "A package is a small project for one annotator. It contains no video files, file paths or "
    "splits, and none of the other annotators' work."
)


@dataclass(frozen=True)
class AssignmentOptions:
    """Which of a project's videos to hand out, and how to divide them between annotators."""

    annotators: tuple[str, ...]
    shared_fraction: float = 0.2  # of all videos; these go to everyone, to measure agreement
    blind_fraction: float = 0.5  # of the shared videos; these go out without drafts
    seed: int = 0
    # Give each annotator only the videos that were sent back to them with a note. The fractions
    # and the seed are then ignored.
    sent_back_only: bool = False
    criteria: VideoCriteria = field(default_factory=VideoCriteria)
    list_file: Path | None = None  # names the videos to hand out, and perhaps who gets each
    batch_size: int = 0  # the most videos in one package, or 0 for no limit


@dataclass(frozen=True)
class Assignment:
    """The videos in one package."""

    annotator: str
    videos: tuple[Video, ...]
    blind_video_ids: frozenset[str] = frozenset()  # these videos go out without drafts
    batch: str = ""  # its number, if the annotator's videos come in batches

    def package_path(self, folder: Path) -> Path:
        stem = safe_file_name(self.annotator)
        if self.batch:
            stem += f"-{self.batch}"
        return folder / f"{stem}{PROJECT_SUFFIX}"


def plan_assignments(
    project: Project, options: AssignmentOptions, folder: Path, warn: Callable[[str], None]
) -> list[Assignment]:
    """Return what goes into each package, without writing anything.

    Raises `UserError` if there is nothing to assign, or if one of the packages already exists.
    """
    annotations = choose_videos(project, options.criteria)
    typed_names = [normalize_whitespace(name) for name in options.annotators]
    annotators = list(dict.fromkeys(name for name in typed_names if name))
    listed: dict[str, list[str]] = {}
    if options.list_file is not None:
        known_names = {video.name for video in project.videos.all()}
        listed = read_video_list(options.list_file, known_names, warn)
        annotations = [each for each in annotations if each.video.name in listed]

    if options.sent_back_only:
        if not annotators:
            annotators = sorted(project.history.annotators())
        assignments = _assign_sent_back(annotations, annotators)
        if not assignments:
            cause = "it has no events that were sent back and are still waiting for their annotator"
            raise UserError(project.path, cause, "Send some back from a spot check first.")
    else:
        _check_annotator_names([*annotators, *chain.from_iterable(listed.values())])
        if not project.videos.all():
            raise UserError(project.path, "it has no videos", "Add some first.")
        assignments = _divide_videos(annotations, annotators, listed, options, warn)
        if not any(assignment.videos for assignment in assignments):
            cause = "none of its videos meets all the conditions"
            raise UserError(project.path, cause, "Leave out a filter, the split or the list.")
        _warn_of_omitted_labels(annotations, assignments, warn)

    if options.batch_size:
        assignments = [part for each in assignments for part in _batches(each, options.batch_size)]
    _check_package_paths(assignments, folder)
    return assignments


def describe_assignments(assignments: Sequence[Assignment], folder: Path) -> list[str]:
    """Return a line about each package, for the user."""
    return [
        f"{assignment.package_path(folder)}: {pluralize(len(assignment.videos), 'video')}, "
        f"{len(assignment.blind_video_ids):,} without drafts"
        for assignment in assignments
    ]


def write_packages(project: Project, assignments: Sequence[Assignment], folder: Path) -> None:
    """Write each package into `folder`."""
    changeset = read_changeset(project.database)
    settings = project.settings
    for assignment in assignments:
        annotator = assignment.annotator
        videos = [replace(video, path=None, splits=()) for video in assignment.videos]
        video_ids = {video.id for video in videos}
        blind_ids = assignment.blind_video_ids
        contents = changeset.for_package(annotator, video_ids, blind_ids)
        with (
            atomic_write(assignment.package_path(folder)) as temporary_path,
            Project(temporary_path, create=True) as package,
        ):
            write_changeset(package.database, videos, contents)
            own_settings = replace(
                settings, models=(), annotator=annotator, blind=tuple(sorted(blind_ids))
            )
            editing.save_settings(package, own_settings)


def _check_package_paths(assignments: Sequence[Assignment], folder: Path) -> None:
    owners_by_file: dict[str, str] = {}
    for assignment in assignments:
        annotator, path = assignment.annotator, assignment.package_path(folder)
        owner = owners_by_file.setdefault(folded_file_name(path.name), annotator)
        if owner != annotator:
            cause = f'"{owner}" and "{annotator}" would share this file on Windows and macOS'
            raise UserError(path, cause, "Give them names that differ in more than case.")
        if path.exists():
            cause = "it exists, and may hold someone's work"
            raise UserError(path, cause, "Choose another folder.")


def _check_annotator_names(annotators: Sequence[str]) -> None:
    remedy = "Name the people who get the packages."
    if not annotators:
        raise UserError("The annotators", "none is named", remedy)
    if CONSENSUS in annotators:
        cause = f'the name "{CONSENSUS}" is reserved for the events that a lead has settled'
        raise UserError("The annotators", cause, remedy)


def _divide_videos(
    annotations: Sequence[VideoAnnotations],
    annotators: Sequence[str],
    listed: Mapping[str, Sequence[str]],
    options: AssignmentOptions,
    warn: Callable[[str], None],
) -> list[Assignment]:
    """Give each video to those who are listed for it, or else divide it among `annotators`."""
    # Sorting by a hash, unlike `random.shuffle`, keeps much the same order when videos are added.
    videos = [each.video for each in annotations]
    videos.sort(key=lambda video: stable_id(options.seed, video.name))
    owners = {video.id: listed[video.name] for video in videos if listed.get(video.name)}
    unowned = [video for video in videos if video.id not in owners]
    if annotators:
        owners |= _deal(unowned, annotators, options.shared_fraction)
    elif unowned:
        warn(f"The list names no annotator for these videos, which are left out: {len(unowned):,}.")
        videos = [video for video in videos if video.id in owners]

    shared = [video for video in videos if len(owners[video.id]) > 1]
    unshared = [video for video in videos if len(owners[video.id]) == 1]
    blind_count = _round_up(options.blind_fraction * len(shared))
    blind, drafted = shared[:blind_count], shared[blind_count:]

    assignments = []
    for annotator in dict.fromkeys([*annotators, *sorted(chain.from_iterable(owners.values()))]):
        own_blind, *own_others = (
            [video for video in part if annotator in owners[video.id]]
            for part in (blind, drafted, unshared)
        )
        # A video cannot be blind for someone who has already worked on it.
        seen_ids = {each.video.id for each in annotations if annotator in each.revisions}
        blind_ids = frozenset(video.id for video in own_blind) - seen_ids
        assignments.append(Assignment(annotator, _interleave(own_blind, *own_others), blind_ids))
    return assignments


def _deal(
    videos: Sequence[Video], annotators: Sequence[str], shared_fraction: float
) -> dict[str, Sequence[str]]:
    """Give the first videos to everyone, and the rest to one annotator each, in turn."""
    shared_count = _round_up(shared_fraction * len(videos)) if len(annotators) > 1 else 0
    owners = {video.id: annotators for video in videos[:shared_count]}
    for video, annotator in zip(videos[shared_count:], cycle(annotators)):
        owners[video.id] = [annotator]
    return owners


def _interleave(*parts: Sequence[Video]) -> tuple[Video, ...]:
    """Spread each part evenly, so that everyone's first batches have shared videos in common."""
    positions = {video: index / len(part) for part in parts for index, video in enumerate(part)}
    return tuple(sorted(positions, key=positions.__getitem__))


def _batches(assignment: Assignment, size: int) -> list[Assignment]:
    starts = range(0, len(assignment.videos), size)
    digits = len(str(len(starts)))
    batches = []
    for number, start in enumerate(starts, start=1):
        videos = assignment.videos[start : start + size]
        blind_ids = assignment.blind_video_ids & {video.id for video in videos}
        batches.append(Assignment(assignment.annotator, videos, blind_ids, f"{number:0{digits}}"))
    return batches


def _warn_of_omitted_labels(
    annotations: Sequence[VideoAnnotations],
    assignments: Sequence[Assignment],
    warn: Callable[[str], None],
) -> None:
    """Count the labels that no package holds, since each holds only its own annotator's."""
    packaged = {(own.annotator, video.id) for own in assignments for video in own.videos}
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
) -> list[Assignment]:
    """Give annotators the videos in which they have a note to answer. Some may get no package."""
    assignments = []
    for annotator in annotators:
        videos = tuple(each.video for each in annotations if _has_open_note(each, annotator))
        if videos:
            assignments.append(Assignment(annotator, videos))
    return assignments


def _has_open_note(annotations: VideoAnnotations, annotator: str) -> bool:
    """Return whether an event was sent back to the annotator, who has not revised it since."""
    revisions = annotations.revisions.get(annotator, ())
    latest_kinds = {revision.event_id: revision.fate for revision in revisions}
    return RevisionKind.NOTED in latest_kinds.values()
