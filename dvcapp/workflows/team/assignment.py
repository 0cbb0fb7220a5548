"""Giving out work, as one small project for each annotator."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dvcapp.core.annotation.records import Fate, Video, id_from, tidy
from dvcapp.core.annotation.video_annotations import CONSENSUS, Work
from dvcapp.core.errors import UserError
from dvcapp.core.text import counted
from dvcapp.store.merge import read_bundle, write_bundle
from dvcapp.store.project import SUFFIX, Project
from dvcapp.system.files import file_name, replacing

CONTENTS = "A package is a small project. It has no videos, paths or splits, and no work of others."


@dataclass(frozen=True)
class Deal:
    names: tuple[str, ...]
    shared: float = 0.2  # of the videos, which everyone gets
    blind: float = 0.5  # of those, which go without drafts
    seed: int = 0
    sent_back: bool = False  # in place of the three above


@dataclass(frozen=True)
class Share:
    """One annotator's package."""

    videos: tuple[Video, ...]
    blind: frozenset[str] = frozenset()  # the ids of those that go out without drafts


def shares_of(project: Project, deal: Deal, folder: Path) -> dict[str, Share]:
    """Return each annotator's share. Raises `UserError` if the packages could not be written."""
    works, names = project.works(), list(dict.fromkeys(filter(None, map(tidy, deal.names))))
    if deal.sent_back:
        shares = _sent_back(works, names or sorted(project.history.annotators()))
    elif not names or CONSENSUS in names:
        cause = f'"{CONSENSUS}" is kept for settled events' if names else "none is named"
        raise UserError("The annotators", cause, "Name the people who get the packages.")
    else:
        shares = _dealt(works, names, deal.shared, deal.blind, deal.seed)
    if not any(share.videos for share in shares.values()):
        lacking = "notes that wait for an annotator" if deal.sent_back else "videos"
        raise UserError(project.path, f"it has no {lacking}", "Add some first.")
    for path in (_path_of(name, folder) for name in shares):
        if path.exists():
            raise UserError(
                path, "it exists, and may hold someone's work", "Choose another folder."
            )
    return shares


def described(shares: Mapping[str, Share], folder: Path) -> list[str]:
    return [
        f"{_path_of(name, folder)}: {counted(len(share.videos), 'video')}, "
        f"{len(share.blind):,} without drafts"
        for name, share in shares.items()
    ]


def _path_of(name: str, folder: Path) -> Path:
    return folder / f"{file_name(name)}{SUFFIX}"


def _dealt(
    works: Sequence[Work], names: Sequence[str], shared: float, blind: float, seed: int
) -> dict[str, Share]:
    # An order by hashes, unlike one by `random`, stays much the same when videos are added.
    order = sorted((work.video for work in works), key=lambda video: id_from(seed, video.name))
    count = math.ceil(round(shared * len(order), 6)) if len(names) > 1 else 0
    common, rest = order[:count], order[count:]
    unseen = {video.id for video in common[: math.ceil(round(blind * count, 6))]}
    return {
        name: Share(
            (*common, *rest[number :: len(names)]),
            frozenset(unseen - {work.video.id for work in works if name in work.revisions}),
        )
        for number, name in enumerate(names)
    }


def _sent_back(works: Sequence[Work], names: Sequence[str]) -> dict[str, Share]:
    """Give each annotator the videos in which a note still waits for them."""

    def waits(work: Work, name: str) -> bool:
        last = {revision.event_id: revision.fate for revision in work.revisions.get(name, ())}
        return Fate.NOTED in last.values()

    shares = {name: Share(tuple(w.video for w in works if waits(w, name))) for name in names}
    return {name: share for name, share in shares.items() if share.videos}


def write_packages(project: Project, shares: Mapping[str, Share], folder: Path) -> None:
    bundle, terms = read_bundle(project.database), project.terms
    for name, share in shares.items():
        videos = [replace(video, path=None, splits=()) for video in share.videos]
        with replacing(_path_of(name, folder)) as scratch, Project(scratch, create=True) as package:
            write_bundle(
                package.database, videos, bundle.share(name, {v.id for v in videos}, share.blind)
            )
            package.terms = replace(
                terms, models=(), annotator=name, blind=tuple(sorted(share.blind))
            )
