"""Giving out work, as one small project for each annotator."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dvcapp.core.annotation.records import RevisionKind, Video, normalize_whitespace, stable_id
from dvcapp.core.annotation.video_annotations import CONSENSUS, VideoAnnotations
from dvcapp.core.errors import UserError
from dvcapp.core.text import pluralize
from dvcapp.store.merge import read_changeset, write_changeset
from dvcapp.store.project import PROJECT_SUFFIX, Project
from dvcapp.system.files import atomic_write, safe_file_name

PACKAGE_DESCRIPTION = (
    "A package is a small project. It has no videos, paths or splits, and no work of others."
)


@dataclass(frozen=True)
class AssignmentOptions:
    annotators: tuple[str, ...]
    shared_fraction: float = 0.2  # of the videos, which everyone gets
    blind_fraction: float = 0.5  # of those, which go without drafts
    seed: int = 0
    sent_back_only: bool = False  # in place of the three above


@dataclass(frozen=True)
class Assignment:
    """One annotator's package."""

    videos: tuple[Video, ...]
    blind_video_ids: frozenset[str] = frozenset()  # the ids of those that go out without drafts


def plan_assignments(
    project: Project, deal: AssignmentOptions, folder: Path
) -> dict[str, Assignment]:
    """Return each annotator's share. Raises `UserError` if the packages could not be written."""
    works, names = (
        project.load_annotations(),
        list(dict.fromkeys(filter(None, map(normalize_whitespace, deal.annotators)))),
    )
    if deal.sent_back_only:
        shares = _sent_back(works, names or sorted(project.history.annotators()))
    elif not names or CONSENSUS in names:
        cause = f'"{CONSENSUS}" is kept for settled events' if names else "none is named"
        raise UserError("The annotators", cause, "Name the people who get the packages.")
    else:
        shares = _dealt(works, names, deal.shared_fraction, deal.blind_fraction, deal.seed)
    if not any(share.videos for share in shares.values()):
        lacking = "notes that wait for an annotator" if deal.sent_back_only else "videos"
        raise UserError(project.path, f"it has no {lacking}", "Add some first.")
    for path in (_path_of(name, folder) for name in shares):
        if path.exists():
            raise UserError(
                path, "it exists, and may hold someone's work", "Choose another folder."
            )
    return shares


def describe_assignments(shares: Mapping[str, Assignment], folder: Path) -> list[str]:
    return [
        f"{_path_of(name, folder)}: {pluralize(len(share.videos), 'video')}, "
        f"{len(share.blind_video_ids):,} without drafts"
        for name, share in shares.items()
    ]


def _path_of(name: str, folder: Path) -> Path:
    return folder / f"{safe_file_name(name)}{PROJECT_SUFFIX}"


def _dealt(
    works: Sequence[VideoAnnotations], names: Sequence[str], shared: float, blind: float, seed: int
) -> dict[str, Assignment]:
    # An order by hashes, unlike one by `random`, stays much the same when videos are added.
    order = sorted((work.video for work in works), key=lambda video: stable_id(seed, video.name))
    count = math.ceil(round(shared * len(order), 6)) if len(names) > 1 else 0
    common, rest = order[:count], order[count:]
    unseen = {video.id for video in common[: math.ceil(round(blind * count, 6))]}
    return {
        name: Assignment(
            (*common, *rest[number :: len(names)]),
            frozenset(unseen - {work.video.id for work in works if name in work.revisions}),
        )
        for number, name in enumerate(names)
    }


def _sent_back(works: Sequence[VideoAnnotations], names: Sequence[str]) -> dict[str, Assignment]:
    """Give each annotator the videos in which a note still waits for them."""

    def waits(work: VideoAnnotations, name: str) -> bool:
        last = {revision.event_id: revision.fate for revision in work.revisions.get(name, ())}
        return RevisionKind.NOTED in last.values()

    shares = {name: Assignment(tuple(w.video for w in works if waits(w, name))) for name in names}
    return {name: share for name, share in shares.items() if share.videos}


def write_packages(project: Project, shares: Mapping[str, Assignment], folder: Path) -> None:
    bundle, terms = read_changeset(project.database), project.settings
    for name, share in shares.items():
        videos = [replace(video, path=None, splits=()) for video in share.videos]
        with (
            atomic_write(_path_of(name, folder)) as scratch,
            Project(scratch, create=True) as package,
        ):
            write_changeset(
                package.database,
                videos,
                bundle.for_package(name, {v.id for v in videos}, share.blind_video_ids),
            )
            package.settings = replace(
                terms, models=(), annotator=name, blind=tuple(sorted(share.blind_video_ids))
            )
