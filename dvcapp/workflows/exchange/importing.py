"""Import annotation files in two steps: make a plan to preview, then apply it in one transaction.

Event and run ids are hashes of their content. Importing the same file into two copies of a project
therefore gives the same records, and merging the copies does not double them.
"""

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
    new_id,
    normalize_whitespace,
    stable_id,
)
from dvcapp.core.dataset import name_from_path
from dvcapp.core.errors import UserError
from dvcapp.core.quality.validation import validate_span
from dvcapp.core.time import Span, to_ms
from dvcapp.formats.context import ParseResult
from dvcapp.store.bulk_import import insert_batch
from dvcapp.store.project import Project
from dvcapp.workflows.exchange.import_plan import ImportPlan
from dvcapp.workflows.exchange.video_matching import VideoMatcher

DEFAULT_AUTHOR = "imported"  # the annotator or model, if neither the user nor the file names one
_FINISHED = VideoDecision("finished")

# The start and end in milliseconds, and the text. Event ids hash it, so it must stay a plain tuple.
_EventKey = tuple[int, int, str]


@dataclass(frozen=True)
class ImportOptions:
    """How the content of the files is added to the project."""

    annotator: str | None = None  # with `drafts`, the name of the model
    drafts: bool = False  # import the events as a model's run, to be reviewed
    split: str | None = None  # for every video, instead of the splits in the files
    replace: bool = False  # remove the annotator's other events in these videos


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
        if project.content_version() != plan.content_version:
            plan = plan.remake(project)
        if plan.batch:
            first_path = plan.files[0].path
            label = f"Import {name_from_path(first_path)}{first_path.suffix}"
            if len(plan.files) > 1:
                label += f" and {len(plan.files) - 1} more"
            insert_batch(project.database, actor, label, plan.batch)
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
        self._matcher = VideoMatcher(project, self._counts)
        # For each video id and annotator, one list of captions per file.
        self._labels: dict[tuple[str, str], list[list[Caption]]] = defaultdict(list)

    def make_plan(self) -> ImportPlan:
        for file in self._plan.files:
            for parsed in file.videos:
                self._add_video(file, parsed, as_drafts=self._options.drafts)
            for parsed in file.predictions:
                self._add_video(file, parsed, as_drafts=True)
        for (video_id, annotator), captions_by_file in self._labels.items():
            self._plan_labels(self._matcher.videos_by_id[video_id], annotator, captions_by_file)
        self._plan.batch.new_videos, self._plan.batch.updated_videos = self._matcher.changes()
        return self._plan

    def _add_video(self, file: ParseResult, parsed: CaptionedVideo, *, as_drafts: bool) -> None:
        named_after_file = parsed.name in file.names_from_files
        if named_after_file and not parsed.captions:
            return  # an empty subtitle file says nothing about any video
        options = self._options
        if parsed.name == file.own_name:
            parsed = replace(parsed, name=self._matcher.name_for_sidecar(parsed.name, file.path))
        video = self._matcher.match_or_add(parsed, options.split, named_after_file=named_after_file)
        if parsed.path is not None and not parsed.captions:
            return  # an episode without subtasks has yet to be labelled
        captions = self._usable_captions(parsed.captions, video, has_times=file.has_times)
        if as_drafts:
            # Without `drafts`, the name is that of a person and not of the file's predictions.
            model = options.annotator if options.drafts else None
            self._plan_run(video, captions, model or DEFAULT_AUTHOR)
            return
        by_annotator: dict[str, list[Caption]] = defaultdict(list)
        for caption in captions:
            by_annotator[options.annotator or caption.annotator or DEFAULT_AUTHOR].append(caption)
        if not by_annotator:  # a video without events is a label too
            by_annotator[options.annotator or DEFAULT_AUTHOR] = []
        for annotator, own_captions in by_annotator.items():
            self._labels[video.id, annotator].append(own_captions)

    def _usable_captions(
        self, captions: Sequence[Caption], video: Video, *, has_times: bool
    ) -> list[Caption]:
        """Drop rejected captions, and stretch those without times over the whole video."""
        kept = [caption for caption in captions if caption.status is not EventStatus.REJECTED]
        self._counts["rejected"] += len(captions) - len(kept)
        if has_times:
            return kept
        if not video.duration_us:
            self._counts["untimed"] += len(kept)
        return [replace(caption, span=Span(0, video.duration_us)) for caption in kept]

    def _plan_run(self, video: Video, captions: Sequence[Caption], model: str) -> None:
        """Add the captions as a model's run, unless the video already has that run."""
        content = [(each.span.rounded, normalize_whitespace(each.text)) for each in captions]
        run_id = stable_id(model, video.name, content)
        if run_id in self._plan.run_ids or self._has_run(video, model, content):
            self._counts["known"] += len(content)
            return
        drafts = tuple(
            Draft(span, text, score=None, trace=Trace(), id=stable_id(run_id, index))
            for index, (span, text) in enumerate(content)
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

    def _has_run(self, video: Video, model: str, content: list[tuple[Span, str]]) -> bool:
        """Return whether a run has the same drafts. An unnamed model matches any model's run."""
        annotations = self._matcher.annotations.get(video.id)
        if annotations is None:
            return False
        wanted = sorted(content)
        return any(
            sorted((draft.span.rounded, draft.text) for draft in run.drafts) == wanted
            for run in annotations.runs
            if model in (run.model, DEFAULT_AUTHOR)
        )

    def _plan_labels(
        self, video: Video, annotator: str, captions_by_file: Sequence[Sequence[Caption]]
    ) -> None:
        """Add the revisions that give one annotator these captions in one video."""
        annotations = self._matcher.annotations.get(video.id)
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
            versions = {(event.id, _event_key(event)) for event in labels}
        else:
            versions = {(revision.event_id, _event_key(revision)) for revision in history}
        revisions, keys_in_files = self._new_revisions(
            video,
            captions_by_file,
            known=Counter(key for _, key in versions),
            used_ids={revision.event_id for revision in history},
        )

        other_labels = [event for event in labels if _event_key(event) not in keys_in_files]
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
            batch.revisions[annotator] += [(video.id, revision) for revision in revisions]
        has_decided = annotations is not None and annotator in annotations.decisions
        if not history and not has_decided:
            batch.decisions[annotator].append((video.id, _FINISHED))

    def _new_revisions(
        self,
        video: Video,
        captions_by_file: Sequence[Sequence[Caption]],
        known: Counter[_EventKey],
        used_ids: set[str],
    ) -> tuple[list[Revision], Counter[_EventKey]]:
        """Return a revision for each caption that is not known, and the keys of all captions.

        A caption that several files share is added once. Repeats within one file are kept, for
        `dvcapp check` to find.
        """
        revisions = []
        in_earlier_files: Counter[_EventKey] = Counter()
        for captions in captions_by_file:
            in_this_file: Counter[_EventKey] = Counter()
            for caption in captions:
                key = _event_key(caption)
                in_this_file[key] += 1
                occurrence = in_this_file[key]
                if occurrence <= max(known[key], in_earlier_files[key]):
                    self._counts["known"] += 1
                    continue
                event_id = stable_id(video.name, key, occurrence)
                if event_id in used_ids:
                    event_id = new_id()
                revisions.append(self._imported_revision(event_id, caption))
            in_earlier_files |= in_this_file
        return revisions, in_earlier_files

    def _imported_revision(self, event_id: str, caption: Caption) -> Revision:
        """Return the first revision of an event, flagged if its span or caption is unusable."""
        span = caption.span.rounded
        flag = caption.flag
        problem = _describe_problem(span, caption.text)
        if problem is not None:
            self._counts["flagged"] += 1
            if flag is None:
                flag = problem
        if caption.status is EventStatus.DRAFT:
            self._counts["unreviewed"] += 1
        self._counts["events"] += 1
        return Revision(
            event_id, span, caption.text, draft_id=None, fate=RevisionKind.IMPORTED, flag=flag
        )


def _event_key(item: Caption | Event | Revision) -> _EventKey:
    return to_ms(item.span.start_us), to_ms(item.span.end_us), normalize_whitespace(item.text)


def _describe_problem(span: Span, text: str) -> str | None:
    issue = validate_span(span)
    if issue is not None:
        _, description = issue
        return description
    if not text.strip():
        return "it has no caption"
    return None


def _removal(event: Event) -> Revision:
    return Revision(event.id, event.span, event.text, draft_id=None, fate=RevisionKind.REPLACED)
