"""Adding other people's work to a project: first a plan to look at, then one transaction."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from dvcapp.core import limits, splits
from dvcapp.core.annotation.records import Draft, Event, Video, stable_id
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.dataset import name_from_path
from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.text import pluralize
from dvcapp.media.probe import fingerprint
from dvcapp.store.history import MERGE_LABEL_PREFIX
from dvcapp.store.merge import EMPTY_CHANGESET, Changeset, merge_changeset, read_changeset
from dvcapp.store.project import Project


@dataclass
class MergePlan:
    sources: Sequence[Path]
    changeset: Changeset = EMPTY_CHANGESET  # all that the sources hold
    new_changes: Changeset = EMPTY_CHANGESET  # what of it is new
    videos: dict[str, Video] = field(default_factory=dict)  # the sources', by their id here
    new_videos: list[Video] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    source_summaries: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.new_changes or self.new_videos)

    @property
    def summary(self) -> str:
        if not self:
            return "Nothing is new."
        edits = [
            f"{pluralize(n, 'edit')} of {name}"
            for name, n in sorted(self.new_changes.edit_counts.items())
        ]
        rest = (
            pluralize(self.new_changes.run_count, "run"),
            pluralize(len(self.new_videos), "video"),
        )
        return f"New: {', '.join([*edits, *rest])}."

    def contents(self) -> Iterator[str]:
        return iter(self.source_summaries)

    def warnings(self) -> Iterator[str]:
        return iter(self.notes)


def parse_annotator_renames(texts: Iterable[str]) -> dict[str, str]:
    """Read other names for annotators, each written as OLD=NEW."""
    names = {}
    for text in filter(str.strip, texts):
        old, _, new = map(str.strip, text.partition("="))
        if not (old and new):
            raise UserError(text, "this does not rename an annotator", "Write it as OLD=NEW.")
        names[old] = new
    return names


def plan_merge(
    project: Project, sources: Sequence[Path], names: Mapping[str, str] | None = None
) -> MergePlan:
    """Work out what is new, without writing anything. `names` gives annotators other names."""
    plan, own = MergePlan(sources), read_changeset(project.database)
    blank = project.database.is_blank
    shown = set() if blank else {video.id for video in project.videos.all()}
    by_id = (
        {} if blank else {video.id: video for video in project.videos.all(include_withdrawn=True)}
    )
    for source in sources:
        videos, bundle = _read(source)
        ids = _place(source, videos, by_id, plan.notes)
        bundle = bundle.remapped(ids, names or {})
        so_far = own.union(plan.changeset)
        for name in bundle.difference(so_far).conflicting_annotators(so_far.difference(bundle)):
            plan.notes.append(
                f'{source}: "{name}" has changed the same events here and there, '
                f"and the later change stands. If these are two people, undo this and merge "
                f"with --rename {name}=OTHER."
            )
        people = ", ".join(sorted(bundle.edit_counts)) or "nobody"
        plan.source_summaries.append(
            f"{source.name}: {pluralize(len(videos), 'video')}, with edits by {people}."
        )
        plan.changeset = plan.changeset.union(bundle)
        plan.videos |= {key: by_id[key] for key in ids.values()}
    plan.videos = {key: by_id[key] for key in plan.videos}
    plan.new_changes = plan.changeset.difference(own)
    plan.new_videos = [video for key, video in plan.videos.items() if key not in shown]
    return plan


def apply_merge(project: Project, plan: MergePlan, actor: str) -> None:
    """Attention follows in a step of its own, which a repeat makes up for if it was cut off."""
    if plan or project.database.is_blank:
        label = MERGE_LABEL_PREFIX + ", ".join(name_from_path(source) for source in plan.sources)
        merge_changeset(
            project.database, list(plan.videos.values()), plan.changeset, actor=actor, label=label
        )
    for source in plan.sources if plan.changeset.run_count else ():
        with Project(source) as other:
            if not other.database.is_blank and not source.samefile(project.path):
                project.runs.copy_details(other.database)


def _read(source: Path) -> tuple[list[Video], Changeset]:
    with Project(source) as other:
        try:
            if damage := other.database.check_integrity():
                raise ValueError(damage[0])
            for (
                work
            ) in other.load_annotations():  # what cannot be read must not get into another project
                _check_limits(source, work)
            return other.videos.all(), read_changeset(other.database)
        except (ValueError, KeyError, TypeError) as error:
            cause = f"it is damaged ({error_summary(error)}), so nothing was merged"
            raise UserError(source, cause, "Ask for another copy.") from error


def _check_limits(source: Path, work: VideoAnnotations) -> None:
    lists: list[Sequence[Event | Draft]] = [
        *work.events_by_annotator.values(),
        *(r.drafts for r in work.runs),
    ]
    for events in lists:
        texts = (event.text for event in events)
        if cause := limits.event_count_error(
            work.video.name, len(events)
        ) or limits.caption_length_error(*texts):
            raise UserError(source, f"{cause}, so nothing was merged", "Ask for another copy.")


def _own_file(video: Video) -> Path | None:
    """Another's project could point at any video here, of which an export would then cut clips."""
    with suppress(OSError):
        if video.path and video.path.is_file() and fingerprint(video.path) == video.fingerprint:
            return video.path
    return None


def _place(
    source: Path, videos: Sequence[Video], by_id: dict[str, Video], notes: list[str]
) -> dict[str, str]:
    """Enter videos in `by_id`, and return the id that each has there. Paths need not agree."""
    by_name, ids = {video.name: video for video in by_id.values()}, {}
    for video in videos:
        known = by_id.get(video.id) or by_name.get(video.name)
        if known is not None and len({known.fingerprint, video.fingerprint} - {None}) > 1:
            cause = f'{source}: its "{video.name}" is another cut than the one here'
            if known.id == video.id:
                notes.append(f"{cause}. Check that its times fit.")
            else:
                video = replace(video, name=f"{video.name}-{stable_id(video.fingerprint)[:6]}")
                known = by_name.get(video.name)
                notes.append(f'{cause}, so it is kept apart, as "{video.name}".')
        path = None if known and known.path else _own_file(video)
        joined = replace(video, path=path) if known is None else _joined(known, video, path)
        by_id[joined.id] = by_name[joined.name] = joined
        ids[video.id] = joined.id
    return ids


def _joined(known: Video, other: Video, path: Path | None) -> Video:
    """A length that was measured on the file outranks one that a dataset gave."""
    measured = [video for video in (known, other) if video.fingerprint]
    return replace(
        known,
        duration_us=measured[0].duration_us
        if measured
        else max(known.duration_us, other.duration_us),
        fingerprint=known.fingerprint or other.fingerprint,
        path=known.path or path,
        splits=splits.distinct_splits([*known.splits, *other.splits]),
        category=min(filter(None, (known.category, other.category)), default=""),
    )
