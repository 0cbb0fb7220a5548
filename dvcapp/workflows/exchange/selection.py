"""Select which of a project's captions to export or to score."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from dvcapp.core.annotation.event_filter import EventFilter, parse_event_filter
from dvcapp.core.annotation.events import latest_run
from dvcapp.core.annotation.intervals import without_rejected
from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import (
    NO_FIELDS,
    Caption,
    CaptionedVideo,
    Draft,
    Event,
    EventStatus,
    Run,
    SourceDraft,
    Video,
)
from dvcapp.core.annotation.video_annotations import CONSENSUS, VideoAnnotations
from dvcapp.core.errors import UserError
from dvcapp.core.models.model_info import UNTRAINED_SUFFIX
from dvcapp.core.quality.adjudication import open_cases
from dvcapp.core.text import pluralize
from dvcapp.core.time import Span
from dvcapp.core.traces.segments import comparison_segments
from dvcapp.core.traces.trials import InferenceOptions, TracedDraft, traced_drafts
from dvcapp.formats.registry import read_videos
from dvcapp.store.project import Project, is_project

_COUNT_WARNINGS = {
    "unreviewed": "Unreviewed drafts left out: {:,}. Accept them, or export drafts instead.",
    "no_caption": "Events left out because they have no caption: {:,}.",
    "unsettled": "Cases left out because they are not settled: {:,}. `dvcapp settle` lists them.",
    "flagged": "Flagged events included: {:,}.",
    "no_drafts": "Videos without drafts: {:,}.",
}


@dataclass(frozen=True)
class CaptionFilter:
    """Which captions to select.

    The default is every event that a person accepted, edited, wrote or imported. In a video that
    has a consensus, only the consensus is selected.
    """

    drafts: bool = False  # select each video's latest run instead
    annotator: str | None = None
    video: str | None = None
    split: str | None = None
    model: str | None = None  # with `drafts`; by default, the model that ran last
    track: str | None = None  # as people call it; by default every track
    where: tuple[str, ...] = ()  # conditions such as "camera=pan", which an event must all meet


@dataclass(frozen=True)
class SelectedCaptions:
    """The selected captions by video, and the model runs that they originate from."""

    videos: list[CaptionedVideo]
    runs: list[Run]  # one for each model and checkpoint, without its drafts
    rejected: list[CaptionedVideo] = field(default_factory=list)  # with only the rejected drafts
    settings: ProjectSettings = field(default_factory=ProjectSettings)

    @property
    def summary(self) -> str:
        event_count = sum(len(video.captions) for video in self.videos)
        return f"{pluralize(event_count, 'event')} in {pluralize(len(self.videos), 'video')}"

    def videos_with_rejected(self) -> list[CaptionedVideo]:
        """Return the videos, each with its rejected drafts after its events."""
        by_name = {video.name: video for video in self.videos}
        for video in self.rejected:
            kept = by_name[video.name].captions if video.name in by_name else ()
            by_name[video.name] = replace(video, captions=kept + video.captions)
        return list(by_name.values())


def select_captions(
    project: Project, selection: CaptionFilter, warn: Callable[[str], None]
) -> SelectedCaptions:
    """Return the selected captions, leaving out videos that have none.

    A video that was finished without events stays, because "nothing happens here" is a label.
    Imported videos keep their file's order, and the others follow by name.
    """
    videos = _candidate_videos(project, selection)
    selected = SelectedCaptions(videos=[], runs=[], settings=project.settings)
    counts: Counter[str] = Counter()
    if selection.drafts:
        for annotations in project.iter_annotations(videos, traces=False):
            _add_drafts(selected, annotations, selection.model, counts, warn)
    else:
        annotator = None
        if selection.annotator:
            annotator = project.require_annotator(selection.annotator)
        mixed_names: set[str] = set()
        videos = _in_import_order(project, videos, annotator)
        for annotations in project.iter_annotations(videos, traces=False):
            _add_labels(selected, annotations, annotator, counts)
            if annotator is None and len(annotations.label_authors) > 1:
                mixed_names.update(annotations.events_by_annotator)
        if mixed_names:
            warn(
                f"This joins the events of {', '.join(sorted(mixed_names))}. Choose one annotator "
                "with --annotator, or resolve their disagreements with `dvcapp settle`."
            )
    if selection.track is not None:
        selected = _only_track(project, selected, selection.track)
    if selection.where:
        event_filter = parse_event_filter(selected.settings.schema, conditions=selection.where)
        selected = _only_matching(selected, event_filter)
    untrained = sorted({run.model for run in selected.runs if UNTRAINED_SUFFIX in run.model})
    if untrained:
        warn(f"This holds drafts of {', '.join(untrained)}, whose weights may be random.")
    for key, template in _COUNT_WARNINGS.items():
        if counts[key]:
            warn(template.format(counts[key]))
    return selected


def load_captions(path: Path, warn: Callable[[str], None]) -> list[CaptionedVideo]:
    """Return the captions of an annotation file or folder, or those that a project would export."""
    if not is_project(path):
        return read_videos(path)
    with Project(path) as project:
        return select_captions(project, CaptionFilter(), warn).videos


def _candidate_videos(project: Project, selection: CaptionFilter) -> list[Video]:
    """Return the videos that pass the filter. Raises `UserError` if its split has none."""
    if selection.video:
        videos = [project.require_video(selection.video)]
    else:
        videos = [] if project.database.is_blank else project.videos.all()
    if selection.split is None:
        return videos
    return project.require_split(selection.split, videos)


def _in_import_order(
    project: Project, videos: Sequence[Video], annotator: str | None
) -> list[Video]:
    imported_ids = project.history.imported_video_ids(annotator)
    positions = {video_id: position for position, video_id in enumerate(imported_ids)}
    return sorted(videos, key=lambda video: positions.get(video.id, len(positions)))


def _only_track(project: Project, selected: SelectedCaptions, label: str) -> SelectedCaptions:
    """Keep the events of one track. Raises `UserError` if the project has no such track."""
    schema = selected.settings.schema
    tracks = {each.track: each.track for video in selected.videos for each in video.captions}
    tracks |= {track.label: track.name for track in schema.tracks}
    if label not in tracks:
        remedy = f"Choose one of: {', '.join(filter(None, tracks))}"
        raise UserError(project.path, f'it has no track "{label}"', remedy)

    def on_track(videos: Iterable[CaptionedVideo]) -> list[CaptionedVideo]:
        kept = []
        for video in videos:
            captions = tuple(each for each in video.captions if each.track == tracks[label])
            if captions or not video.captions:
                kept.append(replace(video, captions=captions))
        return kept

    return replace(selected, videos=on_track(selected.videos), rejected=on_track(selected.rejected))


def _only_matching(selected: SelectedCaptions, event_filter: EventFilter) -> SelectedCaptions:
    """Keep the events that pass a filter, and the videos that have such an event."""

    def matching(videos: Iterable[CaptionedVideo]) -> list[CaptionedVideo]:
        filtered = (
            replace(video, captions=tuple(filter(event_filter.matches, video.captions)))
            for video in videos
        )
        return [video for video in filtered if video.captions]

    return replace(selected, videos=matching(selected.videos), rejected=matching(selected.rejected))


def _add_run(selected: SelectedCaptions, run: Run) -> None:
    """Note a run's model and checkpoint, unless another run has the same."""

    def identity(each: Run) -> tuple[str, object]:
        return each.model, each.provenance.get("checkpoint_sha256")

    if identity(run) not in map(identity, selected.runs):
        selected.runs.append(replace(run, drafts=(), strength=()))


def _with_captions(annotations: VideoAnnotations, captions: Iterable[Caption]) -> CaptionedVideo:
    video = annotations.video
    return CaptionedVideo(
        name=video.name,
        duration_us=video.duration_us,
        captions=tuple(captions),
        splits=video.splits,
        category=video.category,
        path=video.path,
    )


def _add_drafts(
    selected: SelectedCaptions,
    annotations: VideoAnnotations,
    model: str | None,
    counts: Counter[str],
    warn: Callable[[str], None],
) -> None:
    run = latest_run([run for run in annotations.runs if model is None or run.model == model])
    if run is None and model is not None:
        run = _run_from_trials(annotations, model)
    if run is None:
        counts["no_drafts"] += 1
        return
    if not run.finished:
        name = annotations.video.name
        warn(f"{name}: its drafts are incomplete. Draft it again to get them all.")
    captions = (
        Caption(
            draft.span,
            draft.text,
            status=EventStatus.DRAFT,
            track=draft.track,
            fields=draft.fields or NO_FIELDS,
            source=SourceDraft(draft.span, draft.text, run.model),
        )
        for draft in run.drafts
    )
    selected.videos.append(_with_captions(annotations, captions))
    _add_run(selected, run)


def _run_from_trials(annotations: VideoAnnotations, model: str) -> Run | None:
    """Combine the captions that a model wrote for the video during a comparison into one run."""
    model_runs = [run for run in annotations.runs if run.model == model]
    newest_first = [traced for traced in traced_drafts(model_runs) if _is_unmodified(traced)]
    by_span: dict[Span, TracedDraft] = {}
    for traced in newest_first:
        by_span.setdefault(traced.draft.span.rounded, traced)
    spans = [segment.span.rounded for segment in comparison_segments(annotations)]
    drafts = tuple(by_span[span].draft for span in spans if span in by_span)
    if not drafts:
        return None
    return replace(newest_first[0].run, drafts=drafts, finished=len(drafts) == len(spans))


def _is_unmodified(traced: TracedDraft) -> bool:
    """Return whether the model ran with no ablation and no forced caption."""
    default_options = InferenceOptions(beams=traced.options.beams)
    return traced.matches_model(traced.model_info, default_options, None)


def _add_labels(
    selected: SelectedCaptions,
    annotations: VideoAnnotations,
    annotator: str | None,
    counts: Counter[str],
) -> None:
    authors = [annotator] if annotator else annotations.label_authors
    labels = _ordered_labels(annotations, authors)
    events = [
        event
        for name in authors
        for event in without_rejected(annotations.events_by_annotator.get(name, ()))
    ]
    is_finished_empty = not events and any(map(annotations.is_finished_by, authors))
    drafts = {draft.id: (draft, run.model) for run in annotations.runs for draft in run.drafts}
    if labels or is_finished_empty:
        captions = (_as_caption(event, name, drafts) for name, event in labels)
        selected.videos.append(_with_captions(annotations, captions))
    rejected = [
        _as_caption(event, name, drafts)
        for name in authors
        for event in annotations.events_by_annotator.get(name, ())
        if event.status is EventStatus.REJECTED and (event.draft or event.imported)
    ]
    if rejected:
        rejected.sort(key=lambda caption: (caption.span, caption.text))
        selected.rejected.append(_with_captions(annotations, rejected))
    if annotations.runs:
        draft_ids = {event.draft.id for _, event in labels if event.draft}
        for run in annotations.runs:
            if any(draft.id in draft_ids for draft in run.drafts):
                _add_run(selected, run)
        counts["unreviewed"] += len(annotations.undecided_drafts(annotator))
    counts["no_caption"] += sum(not event.text and not event.fields for event in events)
    counts["flagged"] += sum(event.flag is not None for _, event in labels)
    if authors == [CONSENSUS]:
        counts["unsettled"] += len(open_cases(annotations))


def _as_caption(event: Event, annotator: str, drafts: Mapping[str, tuple[Draft, str]]) -> Caption:
    """Return an event as it is exported. `drafts` has each draft and its model, by its id."""
    source = None
    if event.draft is not None:
        draft, model = drafts[event.draft.id]
        # An event that took a suggestion still has the id of the draft that this replaced.
        first_draft, first_model = drafts.get(event.id, (draft, model))
        if event.text == draft.text and first_draft.span == draft.span:
            draft, model = first_draft, first_model
        text = event.text if draft.text == event.text else draft.text  # one string takes less room
        source = SourceDraft(draft.span, text, model, is_split_or_merged=bool(event.origins))
    return Caption(
        event.span,
        event.verbatim_text,
        event.status,
        annotator=annotator,
        flag=event.flag,
        track=event.track,
        fields=event.fields or NO_FIELDS,
        source=source,
    )


def _ordered_labels(annotations: VideoAnnotations, authors: list[str]) -> list[tuple[str, Event]]:
    """Return each label with its author: in file order if all come from a file, or by time."""
    labels = [(name, event) for name in authors for event in annotations.labels(name)]
    if not all(event.imported and event.origins in ((), (event.id,)) for _, event in labels):
        return sorted(labels, key=lambda label: (label[1].span, label[1].text))
    positions: dict[tuple[str, str], int] = {}
    for name in authors:
        for revision in annotations.revisions.get(name, ()):
            positions.setdefault((name, revision.event_id), len(positions))
    return sorted(labels, key=lambda label: positions[label[0], label[1].id])
