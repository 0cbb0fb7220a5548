"""Import annotation files in two steps: make a plan to preview, and apply it in one transaction."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from dvcapp.core import limits
from dvcapp.core.annotation.records import (
    Caption,
    CaptionedVideo,
    Draft,
    Event,
    EventStatus,
    Revision,
    RevisionKind,
    Run,
    Trace,
    Video,
    VideoDecision,
    normalize_whitespace,
    stable_id,
)
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.dataset import name_from_path
from dvcapp.core.errors import UserError
from dvcapp.core.quality.validation import validate_span
from dvcapp.core.time import Span
from dvcapp.formats.context import ParseResult
from dvcapp.store.bulk_import import insert_batch
from dvcapp.store.project import Project
from dvcapp.store.sightings import add_sightings
from dvcapp.workflows import editing
from dvcapp.workflows.exchange.event_keys import (
    DraftKey,
    EventKey,
    PartialMatcher,
    draft_key,
    event_key,
    new_event_id,
)
from dvcapp.workflows.exchange.import_plan import ImportPlan
from dvcapp.workflows.exchange.namesakes import sight_video
from dvcapp.workflows.exchange.schema_fitting import SchemaFitter
from dvcapp.workflows.exchange.video_matching import NamesakeChoice, VideoMatcher

DEFAULT_AUTHOR = "imported"  # the annotator or model, if neither the user nor the file names one
_FINISHED = VideoDecision("finished")


@dataclass(frozen=True)
class ImportOptions:
    """How the content of the files is added to the project."""

    annotator: str | None = None  # with `drafts`, the name of the model
    drafts: bool = False  # import the events as a model's run, to be reviewed
    split: str | None = None  # for every video, instead of the splits in the files
    replace: bool = False  # remove the annotator's other events in these videos
    track: str | None = None  # for every event, instead of the tracks in the files
    # What a video is whose name the project has, with another folder or duration. By default, a
    # clear difference keeps it apart, and a doubt stops the import.
    namesakes: NamesakeChoice | None = None
    fallback_annotator: str = DEFAULT_AUTHOR  # for labels, if nothing else names their annotator


def plan_import(
    project: Project, files: Sequence[ParseResult], options: ImportOptions
) -> ImportPlan:
    """Work out what the files would add to the project, without writing anything."""
    return _Planner(project, files, options).make_plan()


def apply_import(project: Project, plan: ImportPlan, actor: str) -> ImportPlan:
    """Write a plan as one step that `actor` can undo, and return the plan that was carried out.

    If another program has changed the project since the plan was made, it is made again.
    """
    if not plan.batch and not project.database.is_blank:
        return plan
    with project.database.begin_write():  # this creates the project, even if nothing is added
        has_new_content = project.content_version() != plan.content_version
        if has_new_content or project.settings.schema != plan.old_schema:
            plan = plan.remake(project)
        if plan.batch:
            if plan.new_schema != plan.old_schema:
                editing.save_schema(project, plan.new_schema)
            first_path = plan.files[0].path
            label = f"Import {name_from_path(first_path)}{first_path.suffix}"
            if len(plan.files) > 1:
                label += f" and {len(plan.files) - 1} more"
            insert_batch(project.database, actor, label, plan.batch)
            if plan.sightings:
                add_sightings(project.database, plan.sightings)
    return plan


class _Planner:
    """Fills one `ImportPlan`."""

    def __init__(
        self, project: Project, files: Sequence[ParseResult], options: ImportOptions
    ) -> None:
        remake = partial(plan_import, files=files, options=options)
        self._plan = ImportPlan(files, project.content_version(), remake)
        self._counts = self._plan.counts
        self._options = options
        self._matcher = VideoMatcher(project, self._counts, options.namesakes)
        self._plan.old_schema = self._plan.new_schema = schema = project.settings.schema
        self._fitter = SchemaFitter(schema, files, options.track, self._counts)
        # For each video id and annotator, one list of captions per file.
        self._labels: dict[tuple[str, str], list[list[Caption]]] = defaultdict(list)
        self._runs: list[tuple[Video, str, list[Caption]]] = []  # each with its model's name

    def make_plan(self) -> ImportPlan:
        for file in self._plan.files:
            for parsed in file.videos:
                self._add_video(file, parsed, as_drafts=self._options.drafts)
            for parsed in file.predictions:
                self._add_video(file, parsed, as_drafts=True)
        stored = self._matcher.stored_annotations([video.id for video, _, _ in self._runs])
        for (video, model, captions), annotations in zip(self._runs, stored, strict=True):
            self._plan_run(video, annotations, captions, model)
        stored = self._matcher.stored_annotations([video_id for video_id, _ in self._labels])
        for (video_id, annotator), annotations in zip(self._labels, stored, strict=True):
            video = self._matcher.videos_by_id[video_id]
            self._plan_labels(video, annotations, annotator, self._labels[video_id, annotator])
        self._plan.batch.new_videos, self._plan.batch.updated_videos = self._matcher.changes()
        self._plan.sightings, self._plan.notes = self._matcher.new_sightings, self._matcher.notes
        if self._plan.batch:
            self._plan.new_schema = self._fitter.schema
        return self._plan

    def _add_video(self, file: ParseResult, parsed: CaptionedVideo, *, as_drafts: bool) -> None:
        if parsed.name in file.names_from_files and not parsed.captions:
            return  # an empty subtitle file says nothing about any video
        options = self._options
        video = self._match_video(file, parsed, as_drafts=as_drafts)
        if parsed.path is not None and not parsed.captions:
            return  # an episode without subtasks has yet to be labelled
        captions = self._usable_captions(parsed.captions, video, has_times=file.has_times)
        if as_drafts:
            # Without `drafts`, the name is that of a person and not of the file's predictions.
            model = options.annotator if options.drafts else None
            self._runs.append((video, model or DEFAULT_AUTHOR, captions))
            return
        fallback = options.fallback_annotator
        by_annotator: dict[str, list[Caption]] = defaultdict(list)
        for caption in captions:
            by_annotator[options.annotator or caption.annotator or fallback].append(caption)
        if not by_annotator:  # a video without events is a label too
            by_annotator[options.annotator or fallback] = []
        for annotator, own_captions in by_annotator.items():
            self._labels[video.id, annotator].append(own_captions)

    def _match_video(self, file: ParseResult, parsed: CaptionedVideo, *, as_drafts: bool) -> Video:
        named_after_file = parsed.name in file.names_from_files
        if parsed.name == file.own_name:
            parsed = replace(parsed, name=self._matcher.name_for_sidecar(parsed.name, file.path))
        sighting = sight_video(file, parsed, named_after_file=named_after_file)
        if parsed.path is None and not file.is_video_named:  # episodes have a rule of their own
            name = self._matcher.name_among_namesakes(
                file.path,
                parsed.name,
                sighting,
                named_after_file=named_after_file,
                would_mix=partial(self._would_mix, parsed.captions, as_drafts),
            )
            parsed = replace(parsed, name=name)
        split = self._options.split
        video = self._matcher.match_or_add(parsed, split, named_after_file=named_after_file)
        self._matcher.add_sighting(video.id, sighting)
        return video

    def _would_mix(
        self, captions: Sequence[Caption], as_drafts: bool, annotations: VideoAnnotations
    ) -> bool:
        """Return whether the captions' author has events on their tracks, and mostly other ones."""
        options = self._options
        if options.replace:
            return False
        earlier: list[Draft | Revision] = []
        if as_drafts:
            model = (options.annotator if options.drafts else None) or DEFAULT_AUTHOR
            earlier += [
                each for run in annotations.runs if run.model == model for each in run.drafts
            ]
        else:
            for name in {options.annotator or caption.annotator for caption in captions}:
                earlier += annotations.revisions.get(name or options.fallback_annotator, ())
        tracks = {options.track or caption.track for caption in captions}
        texts = {normalize_whitespace(each.text) for each in earlier if each.track in tracks}
        known_count = sum(normalize_whitespace(caption.text) in texts for caption in captions)
        return bool(texts) and 2 * known_count <= len(captions)

    def _usable_captions(
        self, captions: Sequence[Caption], video: Video, *, has_times: bool
    ) -> list[Caption]:
        """Drop rejected captions, and stretch those without times over the whole video."""
        kept = [
            self._fitter.fit(each) for each in captions if each.status is not EventStatus.REJECTED
        ]
        self._counts["rejected"] += len(captions) - len(kept)
        if has_times:
            return kept
        if not video.duration_us:
            self._counts["untimed"] += len(kept)
        return [replace(caption, span=Span(0, video.duration_us)) for caption in kept]

    def _plan_run(
        self,
        video: Video,
        annotations: VideoAnnotations | None,
        captions: Sequence[Caption],
        model: str,
    ) -> None:
        """Add the captions as a model's run, unless the video already has that run."""
        content = [draft_key(each) for each in captions]
        run_id = stable_id(model, video.name, content)
        if run_id in self._plan.run_ids or _has_run(annotations, model, content):
            self._counts["known"] += len(content)
            return
        drafts = tuple(
            Draft(
                span=each.span.rounded,
                text=normalize_whitespace(each.text),
                score=None,
                trace=Trace(),
                id=stable_id(run_id, index),
                track=each.track,
                fields=each.fields,
            )
            for index, each in enumerate(captions)
        )
        run = Run(
            id=run_id,
            model=model,
            device="",
            provenance={"imported": True},
            finished=True,
            drafts=drafts,
        )
        self._plan.batch.runs.append((video.id, run))
        self._plan.run_ids.add(run_id)
        self._counts["drafts"] += len(drafts)

    def _plan_labels(
        self,
        video: Video,
        annotations: VideoAnnotations | None,
        annotator: str,
        captions_by_file: Sequence[Sequence[Caption]],
    ) -> None:
        """Add the revisions that give one annotator these captions in one video."""
        history: Sequence[Revision] = ()
        labels: Sequence[Event] = ()
        event_count = 0
        if annotations is not None and annotations.revisions.get(annotator):
            history = annotations.revisions[annotator]
            labels = annotations.labels(annotator)
            event_count = len(annotations.events_by_annotator.get(annotator, ()))

        # A caption is known if the annotator has ever had it, so that importing a file again never
        # undoes a correction. When replacing, only the current labels count.
        if self._options.replace:
            versions = {(event.id, event_key(event)) for event in labels}
        else:
            versions = {(revision.event_id, event_key(revision)) for revision in history}
        new_captions, keys_in_files = self._new_captions(
            captions_by_file, known=Counter(key for _, key in versions)
        )
        matcher = PartialMatcher(versions, labels, keys_in_files)
        used_ids = {revision.event_id for revision in history}
        revisions = []
        for caption, occurrence in new_captions:
            completions = matcher.match(caption)
            if completions is None:
                event_id = new_event_id(video, caption, occurrence, used_ids)
                revisions.append(self._imported_revision(event_id, caption))
            else:
                self._counts["completed" if completions else "known"] += 1
                revisions += completions

        other_labels = [
            event
            for event in labels
            if event_key(event) not in keys_in_files and event.id not in matcher.matched_ids
        ]
        if self._options.replace:
            revisions += [_removal(event) for event in other_labels]
            self._counts["replaced"] += len(other_labels)
        elif revisions:
            if other_labels or len(captions_by_file) > 1:
                self._counts["mixed"] += 1
            if cause := limits.event_count_error(video.name, event_count + len(revisions)):
                path = self._plan.files[0].path
                raise UserError(path, f"with it, {cause}", "Import with --replace.")

        batch = self._plan.batch
        if revisions:
            batch.revisions[annotator].extend((video.id, revision) for revision in revisions)
        has_decided = annotations is not None and annotator in annotations.decisions
        if not history and not has_decided:
            batch.decisions[annotator].append((video.id, _FINISHED))

    def _new_captions(
        self, captions_by_file: Sequence[Sequence[Caption]], known: Counter[EventKey]
    ) -> tuple[list[tuple[Caption, int]], Counter[EventKey]]:
        """Return the unknown captions with their numbers among repeats, and all captions' keys.

        A caption that several files share is added once. Repeats within one file are kept, for
        `dvcapp check` to find.
        """
        new_captions = []
        in_earlier_files: Counter[EventKey] = Counter()
        for captions in captions_by_file:
            in_this_file: Counter[EventKey] = Counter()
            for caption in captions:
                key = event_key(caption)
                in_this_file[key] += 1
                occurrence = in_this_file[key]
                if occurrence <= max(known[key], in_earlier_files[key]):
                    self._counts["known"] += 1
                    continue
                new_captions.append((caption, occurrence))
            in_earlier_files |= in_this_file
        return new_captions, in_earlier_files

    def _imported_revision(self, event_id: str, caption: Caption) -> Revision:
        """Return the first revision of an event, flagged if its span or caption is unusable."""
        span = caption.span.rounded
        flag = caption.flag
        problem = _describe_problem(span, caption)
        if problem is not None:
            self._counts["flagged"] += 1
            if flag is None:
                flag = problem
        if caption.status is EventStatus.DRAFT:
            self._counts["unreviewed"] += 1
        self._counts["events"] += 1
        return Revision(
            event_id,
            span,
            caption.text,
            draft_id=None,
            fate=RevisionKind.IMPORTED,
            flag=flag,
            track=caption.track,
            fields=caption.fields,
        )


def _has_run(annotations: VideoAnnotations | None, model: str, content: list[DraftKey]) -> bool:
    """Return whether a run has the same drafts. An unnamed model matches any model's run."""
    if annotations is None:
        return False
    wanted = sorted(content)
    return any(
        sorted(map(draft_key, run.drafts)) == wanted
        for run in annotations.runs
        if model in (run.model, DEFAULT_AUTHOR)
    )


def _describe_problem(span: Span, caption: Caption) -> str | None:
    issue = validate_span(span)
    if issue is not None:
        _, description = issue
        return description
    if not caption.text.strip() and not caption.fields:
        return "it has no caption"
    return None


def _removal(event: Event) -> Revision:
    return Revision(event.id, event.span, event.text, draft_id=None, fate=RevisionKind.REPLACED)
