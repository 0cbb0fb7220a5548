"""Bringing annotation files into a project: first a plan to look at, then one transaction."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from dvcapp.core import limits
from dvcapp.core.annotation.records import (
    Caption,
    Draft,
    Event,
    EventStatus,
    Revision,
    RevisionKind,
    Run,
    Trace,
    Video,
    VideoDecision,
    new_id,
    normalize_whitespace,
    stable_id,
)
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.dataset import name_from_path
from dvcapp.core.errors import UserError
from dvcapp.core.quality.validation import validate_span
from dvcapp.core.text import pluralize
from dvcapp.core.time import Span, to_ms
from dvcapp.formats.context import ParseResult
from dvcapp.formats.registry import FORMATS
from dvcapp.store.bulk_import import ImportBatch, insert_batch
from dvcapp.store.project import Project
from dvcapp.workflows.exchange.video_matching import VideoMatcher

DEFAULT_AUTHOR = "imported"  # the annotator, or the model, where none is named
_EXAMPLES = 3
_FINISHED = VideoDecision("finished")
_Key = tuple[int, int, str]
_WARNINGS = {
    "flagged": "Events that are reversed, empty or without a caption, kept as they are and flagged",
    "rejected": "Events left out because the file marks them as rejected",
    "unreviewed": (
        "Events that the file marks as drafts, taken as labels (--drafts keeps them drafts)"
    ),
    "untimed": "Captions without times, of videos of unknown length, placed at 0",
    "beside": (
        "Videos in which the annotator already has other events, which stay (--annotator "
        "keeps people apart, and --replace ends the old events)"
    ),
    "replaced": "Events ended because the file no longer has them",
    "renamed": "Videos that now go by the file's id, with or without v_",
    "length": (
        "Videos whose length in the file is over a second off the project's, so perhaps another cut"
    ),
    "two splits": "Videos that are now in two splits (`dvcapp check` lists them)",
}


@dataclass(frozen=True)
class ImportOptions:
    annotator: str | None = None  # or with `drafts`, the model
    drafts: bool = False
    split: str | None = None  # for every video, in place of the file's
    replace: bool = False


@dataclass
class ImportPlan:
    files: Sequence[ParseResult]
    batch: ImportBatch = field(default_factory=ImportBatch)
    counts: Counter[str] = field(default_factory=Counter)
    run_ids: set[str] = field(default_factory=set)

    @property
    def summary(self) -> str:
        counts, people = self.counts, ", ".join(self.batch.revisions)
        events = pluralize(counts["events"], "event") + f" of {people}" * bool(people)
        parts = [events] * bool(people or not counts["drafts"])
        parts += [pluralize(counts["drafts"], "draft")] * bool(counts["drafts"])
        known = f" Already there: {counts['known']:,}." * bool(counts["known"])
        return f"New: {', '.join(parts)}, {pluralize(len(self.batch.new_videos), 'video')}.{known}"

    def contents(self) -> Iterator[str]:
        for reading in self.files:
            videos = *reading.videos, *reading.predictions
            events, names = sum(len(v.captions) for v in videos), {v.name for v in videos}
            yield (
                f"{reading.path.name}: {FORMATS[reading.format].title}, with "
                f"{pluralize(events, 'event')} of {pluralize(len(names), 'video')}."
            )
            if len(self.files) <= _EXAMPLES:
                examples = (
                    f"  {v.name}  {c.span}  {normalize_whitespace(c.text)[:80]}"
                    for v in videos
                    for c in v.captions
                )
                yield from islice(examples, _EXAMPLES)

    def warnings(self) -> Iterator[str]:
        for reading in self.files:
            yield from (f"{reading.path}: skipped {skip}." for skip in reading.skipped)
            yield from (f"{reading.path}: {note}" for note in reading.notes)
            if not reading.predictions and not any(video.captions for video in reading.videos):
                why = (
                    "all that it has was skipped"
                    if reading.skipped
                    else "it has nothing with a start and an end"
                )
                yield f"{reading.path}: no events were found, since {why}."
        yield from (
            f"{text}: {self.counts[key]:,}." for key, text in _WARNINGS.items() if self.counts[key]
        )


def plan_import(
    project: Project, readings: Sequence[ParseResult], choices: ImportOptions
) -> ImportPlan:
    """Work out what is new, without writing anything."""
    plan = ImportPlan(readings)
    shelf = VideoMatcher(project, plan.counts)
    labels = defaultdict[tuple[str, str], list[list[Caption]]](
        list
    )  # by video and annotator, a list a file
    for reading in readings:
        for found, as_drafts in [(v, choices.drafts) for v in reading.videos] + [
            (v, True) for v in reading.predictions
        ]:
            if not found.captions and found.name in reading.names_from_files:
                continue  # an empty subtitle file says nothing about any video
            video = shelf.match_or_add(
                found, choices.split, after_file=found.name in reading.names_from_files
            )
            captions = _usable(found.captions, video, plan.counts, timed=reading.has_times)
            if as_drafts:
                _plan_run(
                    plan,
                    video,
                    shelf.annotations.get(video.id),
                    captions,
                    (choices.drafts and choices.annotator) or DEFAULT_AUTHOR,
                )
                continue
            people = defaultdict[str, list[Caption]](list)
            for caption in captions:
                people[choices.annotator or caption.annotator or DEFAULT_AUTHOR].append(caption)
            for name, own in (people or {choices.annotator or DEFAULT_AUTHOR: []}).items():
                labels[video.id, name].append(own)
    for (video_id, name), files in labels.items():
        work = shelf.annotations.get(video_id)
        _plan_labels(
            plan, shelf.videos_by_id[video_id], work, name, files, replacing=choices.replace
        )
    plan.batch.new_videos, plan.batch.updated_videos = shelf.changes()
    return plan


def apply_import(project: Project, plan: ImportPlan, actor: str) -> None:
    if plan.batch:
        more = f" and {len(plan.files) - 1} more" * (len(plan.files) > 1)
        name = name_from_path(plan.files[0].path) + plan.files[0].path.suffix
        insert_batch(project.database, actor, f"Import {name}{more}", plan.batch)
    elif project.database.is_blank:
        project.videos.save()  # an import makes its project even when it finds nothing


def _usable(
    captions: Sequence[Caption], video: Video, counts: Counter[str], *, timed: bool
) -> list[Caption]:
    kept = [caption for caption in captions if caption.status is not EventStatus.REJECTED]
    counts["rejected"] += len(captions) - len(kept)
    if timed:
        return kept
    counts["untimed"] += 0 if video.duration_us else len(kept)
    return [replace(caption, span=Span(0, video.duration_us)) for caption in kept]


def _plan_run(
    plan: ImportPlan,
    video: Video,
    work: VideoAnnotations | None,
    captions: Sequence[Caption],
    model: str,
) -> None:
    said = [(caption.span.rounded, normalize_whitespace(caption.text)) for caption in captions]
    run_id = stable_id(model, video.name, said)
    runs = work.runs if work else ()
    alike = (
        sorted((d.span.rounded, d.text) for d in run.drafts) == sorted(said)
        for run in runs
        if model in (run.model, DEFAULT_AUTHOR)
    )
    if any(alike) or run_id in plan.run_ids:
        plan.counts["known"] += len(said)
        return
    drafts = tuple(
        Draft(span, text, None, Trace(), stable_id(run_id, n))
        for n, (span, text) in enumerate(said)
    )
    plan.batch.runs.append((video.id, Run(run_id, model, "", {"imported": True}, True, drafts)))
    plan.run_ids.add(run_id)
    plan.counts["drafts"] += len(drafts)


def _plan_labels(
    plan: ImportPlan,
    video: Video,
    work: VideoAnnotations | None,
    name: str,
    files: Sequence[Sequence[Caption]],
    *,
    replacing: bool,
) -> None:
    """An event is known if the annotator has ever had it, so a correction is never undone."""
    history = work.revisions.get(name, ()) if work else ()
    labels = work.labels(name) if work and history else []
    versions: Iterable[Event | Revision] = labels if replacing else history
    ids = [event.id for event in labels] if replacing else [r.event_id for r in history]
    had = Counter(
        key for _, key in {(i, _key(v.span, v.text)) for i, v in zip(ids, versions, strict=True)}
    )
    taken, listed, fresh = {r.event_id for r in history}, Counter[_Key](), []
    for captions in files:
        seen = Counter[_Key]()  # repeats within a file are kept, for the checks to find
        for caption in captions:
            key = _key(caption.span, caption.text)
            seen[key] += 1
            if seen[key] <= max(had[key], listed[key]):
                plan.counts["known"] += 1
            else:
                event_id = stable_id(video.name, key, seen[key])
                fresh.append(
                    _revision(new_id() if event_id in taken else event_id, caption, plan.counts)
                )
        listed |= seen
    others = [event for event in labels if _key(event.span, event.text) not in listed]
    if replacing:
        fresh += [Revision(e.id, e.span, e.text, None, RevisionKind.REPLACED) for e in others]
        plan.counts["replaced"] += len(others)
    else:
        plan.counts["beside"] += bool(fresh) and (bool(others) or len(files) > 1)
    if fresh and not replacing:
        standing = len(work.events_by_annotator.get(name, ())) if work and history else 0
        if cause := limits.event_count_error(video.name, standing + len(fresh)):
            raise UserError(plan.files[0].path, f"with it, {cause}", "Import with --replace.")
    if fresh:
        plan.batch.revisions[name] += [(video.id, revision) for revision in fresh]
    if not (work and (history or name in work.decisions)):
        plan.batch.decisions[name].append((video.id, _FINISHED))


def _key(span: Span, text: str) -> _Key:
    return to_ms(span.start_us), to_ms(span.end_us), normalize_whitespace(text)


def _revision(event_id: str, caption: Caption, counts: Counter[str]) -> Revision:
    span = caption.span.rounded
    fault = validate_span(span) or (
        None if caption.text.strip() else ("empty", "it has no caption")
    )
    counts["events"] += 1
    counts["flagged"] += fault is not None
    counts["unreviewed"] += caption.status is EventStatus.DRAFT
    flag = caption.flag if caption.flag is not None or fault is None else fault[1]
    return Revision(event_id, span, caption.text, None, RevisionKind.IMPORTED, flag)
