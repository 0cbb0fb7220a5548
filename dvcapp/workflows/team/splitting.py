"""Divide videos into training, validation and test splits at random, keeping copies together."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from dvcapp.core.annotation.records import Video, stable_id
from dvcapp.core.errors import UserError
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.splits import STANDARD_SPLITS, canonical_split
from dvcapp.core.text import pluralize
from dvcapp.store.project import Project
from dvcapp.workflows import editing
from dvcapp.workflows.team.copies import group_copies

DEFAULT_SHARES = "80/10/10"

_DEFAULT_NAMES = {2: ("train", "test"), 3: STANDARD_SPLITS}  # by the number of shares
_MAX_NAMES_SHOWN = 5


@dataclass(frozen=True)
class SplitOptions:
    """How to divide a project's videos."""

    shares: Mapping[str, float]  # by the split's name; they need not add up to anything
    seed: int = 0
    reassign: bool = False  # also move the videos that are in a split already
    compare_pictures: bool = True  # to find copies in another encoding


@dataclass
class SplitPlan:
    """The split that each video would be put in. Implements `ChangePreview`."""

    splits_by_id: dict[str, str] = field(default_factory=dict)  # only of the videos that move
    sizes: Counter[str] = field(default_factory=Counter)  # of the splits, afterwards
    kept_count: int = 0  # of the videos that stay in the split that they have
    copies: list[list[Video]] = field(default_factory=list)  # the groups of two or more
    notes: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        total = self.sizes.total()
        sizes = [f"{name} {size:,} ({size / total:.0%})" for name, size in self.sizes.items()]
        summary = f"Videos that get a split: {len(self.splits_by_id):,}."
        if self.kept_count:
            summary += f" Videos that keep theirs: {self.kept_count:,}."
        return f"{summary} In all: {', '.join(sizes)}."

    def contents(self) -> Iterator[str]:
        for group in self.copies:
            yield f"Copies of one video: {_names(group)}."

    def warnings(self) -> Iterator[str]:
        return iter(self.notes)


def parse_shares(text: str) -> dict[str, float]:
    """Parse "80/10/10", "0.9/0.1" or "train=70/dev=30" into a share for each split's name."""
    remedy = f"Write them as in {DEFAULT_SHARES}, or with names as in train=90/test=10."
    parts = [part.rpartition("=") for part in re.split(r"[/:,;]", text)]
    names = [name.strip() for name, _, _ in parts]
    if not any(names):
        names = list(_DEFAULT_NAMES.get(len(parts), ()))
    try:
        shares = [float(share.strip().removesuffix("%")) for _, _, share in parts]
    except ValueError as error:
        raise UserError(text, "these are not the shares of splits", remedy) from error
    if len(set(map(canonical_split, names)) - {""}) != len(shares):
        raise UserError(text, "each share needs a split of its own", remedy)
    if not math.isfinite(sum(shares)) or min(shares) < 0 or max(shares) == 0:
        raise UserError(text, "the shares must not be negative, or all zero", remedy)
    return dict(zip(names, shares, strict=True))


def plan_split(project: Project, options: SplitOptions, reporter: ProgressReporter) -> SplitPlan:
    """Work out a split for each video that has none, without writing anything.

    The result depends only on the videos' names, their copies, their splits and the options.
    """
    videos = project.videos.all()
    if not videos:
        raise UserError(project.path, "it has no videos", "Add some first.")
    groups = group_copies(videos, reporter, compare_pictures=options.compare_pictures)
    plan = SplitPlan(copies=[group for group in groups if len(group) > 1])
    shares = {name: share for name, share in options.shares.items() if share > 0}
    plan.sizes.update(dict.fromkeys(shares, 0))
    spellings = {canonical_split(name): name for name in shares}

    free_groups = []
    for group in groups:
        splits = sorted({canonical_split(split) for video in group for split in video.splits})
        if options.reassign or not splits:
            free_groups.append(group)
            continue
        if len(splits) > 1:
            plan.notes.append(
                f"Already in several splits ({', '.join(splits)}), and left so: {_names(group)}. "
                "Move them with `dvcapp split`."
            )
        split = spellings.get(splits[0], splits[0])
        plan.splits_by_id |= {video.id: split for video in group if not video.splits}
        plan.kept_count += sum(bool(video.splits) for video in group)
        plan.sizes[split] += len(group)

    total = sum(map(len, free_groups)) + sum(plan.sizes[name] for name in shares)
    targets = _target_sizes(shares, total)
    # Large groups go first, so that single videos are left to fill each split exactly.
    free_groups.sort(key=lambda group: (-len(group), _random_key(group, options.seed)))
    for group in free_groups:
        split = _neediest_split(targets, plan.sizes, len(group))
        plan.splits_by_id |= {video.id: split for video in group}
        plan.sizes[split] += len(group)
    return plan


def apply_split(project: Project, plan: SplitPlan) -> None:
    """Save a plan in one transaction."""
    with project.database.begin_write():  # a video may have been relinked since the plan was made
        moved = [
            replace(video, splits=(plan.splits_by_id[video.id],))
            for video in project.videos.all()
            if video.id in plan.splits_by_id
        ]
        editing.save_videos(project, *moved)


def _random_key(group: Sequence[Video], seed: int) -> str:
    return stable_id("split", seed, min(video.name for video in group))


def _target_sizes(shares: Mapping[str, float], total: int) -> dict[str, int]:
    """Round the shares to whole videos. No split stays empty while another can spare one."""
    exact = {name: total * share / sum(shares.values()) for name, share in shares.items()}
    sizes = {name: math.floor(size) for name, size in exact.items()}
    by_remainder = sorted(exact, key=lambda name: sizes[name] - exact[name])
    for name in by_remainder[: total - sum(sizes.values())]:
        sizes[name] += 1
    for name in sizes:
        largest = max(sizes, key=sizes.__getitem__)
        if sizes[name] == 0 and sizes[largest] > 1:
            sizes[largest] -= 1
            sizes[name] = 1
    return sizes


def _neediest_split(targets: Mapping[str, int], sizes: Mapping[str, int], count: int) -> str:
    """Return the least full split that has room for `count` videos, or else the roomiest."""
    room = {name: target - sizes[name] for name, target in targets.items()}
    with_room = [name for name in targets if room[name] >= count]
    if not with_room:
        return max(room, key=room.__getitem__)
    return max(with_room, key=lambda name: room[name] / targets[name])


def _names(videos: Sequence[Video]) -> str:
    names = sorted(video.name for video in videos)
    text = ", ".join(f'"{name}"' for name in names[:_MAX_NAMES_SHOWN])
    if len(names) > _MAX_NAMES_SHOWN:
        text += f" and {pluralize(len(names) - _MAX_NAMES_SHOWN, 'other')}"
    return text
