"""Merging other projects' work into a project: a plan to preview, and then one transaction."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from dvcapp.core import limits, splits
from dvcapp.core.annotation.records import Draft, Event, Video, stable_id
from dvcapp.core.annotation.schema import DEFAULT_SCHEMA, Schema
from dvcapp.core.annotation.schema_changes import describe_additions, merge_schemas
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.dataset import durations_differ, name_from_path, name_with_duration
from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.excerpts import file_of
from dvcapp.core.text import pluralize
from dvcapp.media.probe import fingerprint
from dvcapp.store.merge import IncomingRows
from dvcapp.store.project import Project
from dvcapp.workflows import editing

_NAME_SUFFIX_LENGTH = 6  # hex digits added to the name of a different video that has a name in use


@dataclass
class MergePlan:
    """What a merge would add to a project. It is false when nothing is new."""

    sources: Sequence[Path]
    rows: IncomingRows  # everything that the sources hold
    renames: Mapping[str, str] = field(default_factory=dict)  # of annotators, as old: new
    content_version: int | None = None  # of the project, before the plan was made
    # What the project lacks. The edits and the events that they revise are counted by annotator.
    has_new_rows: bool = False
    run_count: int = 0
    edit_counts: Counter[str] = field(default_factory=Counter)
    event_counts: Counter[str] = field(default_factory=Counter)
    videos: dict[str, Video] = field(default_factory=dict)  # the sources', by id in the project
    new_videos: list[Video] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # warnings for the user
    source_summaries: list[str] = field(default_factory=list)
    old_schema: Schema = DEFAULT_SCHEMA  # the project's
    new_schema: Schema = DEFAULT_SCHEMA  # with what only the sources have

    def __bool__(self) -> bool:
        return self.has_new_rows or bool(self.new_videos) or self.new_schema != self.old_schema

    @property
    def summary(self) -> str:
        """One sentence about what is new."""
        if not self:
            return "Nothing is new."
        # Edits alone would mislead, because an import of any number of events is a single edit.
        parts = []
        for annotator in sorted(self.event_counts.keys() | self.edit_counts.keys()):
            events = pluralize(self.event_counts[annotator], "event")
            edits = pluralize(self.edit_counts[annotator], "edit")
            parts.append(f"{events} from {annotator} ({edits})")
        parts.append(pluralize(self.run_count, "model run"))
        parts.append(pluralize(len(self.new_videos), "video"))
        if additions := describe_additions(self.old_schema, self.new_schema):
            parts.append(additions)
        return f"New: {', '.join(parts)}."

    def contents(self) -> Iterator[str]:
        return iter(self.source_summaries)

    def warnings(self) -> Iterator[str]:
        return iter(self.notes)


def parse_annotator_renames(texts: Iterable[str]) -> dict[str, str]:
    """Parse texts of the form OLD=NEW into new names by old name. Blank texts are ignored."""
    renames = {}
    for text in texts:
        if not text.strip():
            continue
        old_name, _, new_name = (part.strip() for part in text.partition("="))
        if not old_name or not new_name:
            raise UserError(text, "this does not rename an annotator", "Write it as OLD=NEW.")
        renames[old_name] = new_name
    return renames


def plan_merge(
    project: Project, sources: Sequence[Path], renames: Mapping[str, str] | None = None
) -> MergePlan:
    """Work out what the source projects would add, without writing anything.

    `renames` gives the sources' annotators new names. Raises `UserError` if a source is damaged
    or exceeds a limit.
    """
    content_version = project.content_version()
    plan = MergePlan(sources, IncomingRows(project.database), renames or {}, content_version)
    plan.old_schema = plan.new_schema = project.settings.schema
    visible_ids: set[str] = set()
    videos_by_id: dict[str, Video] = {}
    if not project.database.is_blank:
        videos_by_id = {video.id: video for video in project.videos.all(include_withdrawn=True)}
        visible_ids = videos_by_id.keys() - project.videos.withdrawn_ids()

    merged_video_ids: list[str] = []
    for source in sources:
        with Project(source) as other:
            merged_video_ids += _add_source(plan, source, other, videos_by_id)

    plan.videos = {video_id: videos_by_id[video_id] for video_id in merged_video_ids}
    plan.new_videos = [video for video in plan.videos.values() if video.id not in visible_ids]
    plan.has_new_rows = plan.rows.has_new_rows()
    plan.run_count = plan.rows.count_new_runs()
    plan.edit_counts = plan.rows.count_new_edits()
    plan.event_counts = plan.rows.count_newly_revised_events()
    return plan


def apply_merge(project: Project, plan: MergePlan, actor: str) -> None:
    """Carry out a merge, as one step that `actor` can undo.

    If another program has changed the project since the plan was made, it is made again.

    The drafts' attention maps are large, so they are copied afterwards, in transactions of their
    own. If that is interrupted, repeating the merge completes it.
    """
    if plan or project.database.is_blank:
        label = "Merge " + ", ".join(name_from_path(source) for source in plan.sources)
        with project.database.begin_write():
            has_new_content = project.content_version() != plan.content_version
            if has_new_content or project.settings.schema != plan.old_schema:
                plan = plan_merge(project, plan.sources, plan.renames)
            if plan.new_schema != plan.old_schema:
                editing.save_schema(project, plan.new_schema)
            videos = list(plan.videos.values())
            plan.rows.merge_into(project.database, videos, actor=actor, label=label)
    if not plan.rows.has_runs():
        return
    for source in plan.sources:
        with Project(source) as other:
            if not other.database.is_blank and not source.samefile(project.path):
                project.runs.copy_details(other.database)


def _add_source(
    plan: MergePlan, source: Path, other: Project, videos_by_id: dict[str, Video]
) -> Iterable[str]:
    """Add one open source to a plan, and return the ids that its videos have in the project."""
    videos = _checked_videos(source, other)
    with editing.reporting_schema_errors(source):
        merged_schema, conflicts = merge_schemas(plan.new_schema, other.settings.schema)
        plan.new_schema = editing.checked_successor(plan.new_schema, merged_schema)
    plan.notes += [f"{source}: {conflict}" for conflict in conflicts]
    video_ids = _match_videos(source, videos, videos_by_id, plan.notes)
    authors, conflicting = plan.rows.add_source(other.database, video_ids, plan.renames)
    plan.notes += [_conflict_warning(source, name) for name in conflicting]
    annotators = ", ".join(authors) or "nobody"
    plan.source_summaries.append(
        f"{source.name}: {pluralize(len(videos), 'video')}, with edits by {annotators}."
    )
    return video_ids.values()


def _checked_videos(source: Path, other: Project) -> list[Video]:
    """Return a source's videos. Raises `UserError` if it is damaged or exceeds a limit."""
    try:
        problems = other.database.check_integrity()
        if problems:
            raise ValueError(problems[0])
        videos = other.videos.all()
        # Loading decodes every row, so that nothing unreadable gets into another project.
        for annotations in other.iter_annotations(videos):
            _check_limits(source, annotations)
    except (ValueError, KeyError, TypeError) as error:
        cause = f"it is damaged ({error_summary(error)}), so nothing was merged"
        raise UserError(source, cause, "Ask for another copy.") from error
    return videos


def _check_limits(source: Path, annotations: VideoAnnotations) -> None:
    event_lists: list[Sequence[Event | Draft]] = list(annotations.events_by_annotator.values())
    event_lists += [run.drafts for run in annotations.runs]
    for events in event_lists:
        cause = limits.event_count_error(annotations.video.name, len(events))
        if not cause:
            cause = limits.caption_length_error(
                *(text for event in events for text in _texts(event))
            )
        if cause:
            raise UserError(source, f"{cause}, so nothing was merged", "Ask for another copy.")


def _texts(event: Event | Draft) -> list[str]:
    return [value for value in (event.text, *event.fields.values()) if isinstance(value, str)]


def _conflict_warning(source: Path, name: str) -> str:
    return (
        f'{source}: "{name}" has changed the same events in this file and in another copy of the '
        "project, and the later change wins. If these are two different people, undo the merge "
        f"and repeat it with --rename {name}=OTHER."
    )


def _match_videos(
    source: Path, videos: Sequence[Video], videos_by_id: dict[str, Video], notes: list[str]
) -> dict[str, str]:
    """Match a source's videos with the project's, by id or else by name, but never by path.

    Returns each video's id in the project, by its id in the source. New and updated videos are
    put into `videos_by_id`, and warnings are appended to `notes`.
    """
    videos_by_name = {video.name: video for video in videos_by_id.values()}
    project_ids = {}
    for video in videos:
        existing = videos_by_id.get(video.id) or videos_by_name.get(video.name)
        if existing is not None and _have_different_content(existing, video):
            mismatch = f'{source}: its video "{video.name}" is not the same file as in this project'
            if existing.id == video.id:
                notes.append(f"{mismatch}. Check that the times of its events fit.")
            else:
                video = replace(video, name=_separate_name(video))
                existing = videos_by_name.get(video.name)
                notes.append(f'{mismatch}, so it is kept as a separate video, "{video.name}".')

        if existing is None:
            merged = replace(video, path=_verified_path(video))
        else:
            merged = _combine_videos(existing, video)
        videos_by_id[merged.id] = merged
        videos_by_name[merged.name] = merged
        project_ids[video.id] = merged.id
    return project_ids


def _have_different_content(first: Video, second: Video) -> bool:
    if first.fingerprint is None or second.fingerprint is None:
        # One of them has never had a file. If neither has, their stated durations can be compared.
        are_both_stated = first.fingerprint == second.fingerprint
        return are_both_stated and durations_differ(first.duration_us, second.duration_us)
    return first.fingerprint != second.fingerprint


def _separate_name(video: Video) -> str:
    if video.fingerprint is None:
        return name_with_duration(video.name, video.duration_us)
    return f"{video.name}-{stable_id(video.fingerprint)[:_NAME_SUFFIX_LENGTH]}"


def _verified_path(video: Video) -> Path | None:
    """Return the path of a source's video only if the file there has the stated fingerprint.

    Otherwise someone's project could point at any video on this machine, and an export would then
    cut clips from it.
    """
    path = video.path
    with suppress(OSError):
        if path and file_of(path).is_file() and fingerprint(path) == video.fingerprint:
            return path
    return None


def _combine_videos(existing: Video, incoming: Video) -> Video:
    """Return the project's record of a video, with what only the source knows added to it."""
    # A duration that was measured on the file is preferred to one that a dataset stated.
    if existing.fingerprint:
        duration_us = existing.duration_us
    elif incoming.fingerprint:
        duration_us = incoming.duration_us
    else:
        duration_us = max(existing.duration_us, incoming.duration_us)
    categories = [video.category for video in (existing, incoming) if video.category]
    combined = replace(
        existing,
        duration_us=duration_us,
        fingerprint=existing.fingerprint or incoming.fingerprint,
        path=existing.path or _verified_path(incoming),
        splits=splits.distinct_splits([*existing.splits, *incoming.splits]),
        category=min(categories, default=""),  # the same whichever project is merged first
    )
    return existing if combined == existing else combined  # one record takes less room
