"""Select which of a project's captions to export or to score."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dvcapp.core.annotation.events import latest_run
from dvcapp.core.annotation.intervals import without_rejected
from dvcapp.core.annotation.records import Caption, CaptionedVideo, Event, EventStatus, Run
from dvcapp.core.annotation.video_annotations import CONSENSUS, VideoAnnotations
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


@dataclass(frozen=True)
class SelectedCaptions:
    """The selected captions by video, and the model runs that they originate from."""

    videos: list[CaptionedVideo]
    runs: list[Run]

    @property
    def summary(self) -> str:
        event_count = sum(len(video.captions) for video in self.videos)
        return f"{pluralize(event_count, 'event')} in {pluralize(len(self.videos), 'video')}"


def select_captions(
    project: Project, selection: CaptionFilter, warn: Callable[[str], None]
) -> SelectedCaptions:
    """Return the selected captions, leaving out videos that have none.

    A video that was finished without events stays, because "nothing happens here" is a label.
    Imported videos keep their file's order, and the others follow by name.
    """
    video = project.require_video(selection.video) if selection.video else None
    candidates = project.load_split_annotations(selection.split, video)
    selected = SelectedCaptions(videos=[], runs=[])
    counts: Counter[str] = Counter()
    if selection.drafts:
        for annotations in candidates:
            _add_drafts(selected, annotations, selection.model, counts, warn)
    else:
        annotator = None
        if selection.annotator:
            annotator = project.require_annotator(selection.annotator)
        for annotations in _in_import_order(project, candidates, annotator):
            _add_labels(selected, annotations, annotator, counts)
        if annotator is None:
            _warn_of_mixed_annotators(candidates, warn)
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


def _in_import_order(
    project: Project, candidates: Sequence[VideoAnnotations], annotator: str | None
) -> list[VideoAnnotations]:
    imported_ids = project.history.imported_video_ids(annotator)
    positions = {video_id: position for position, video_id in enumerate(imported_ids)}
    return sorted(candidates, key=lambda each: positions.get(each.video.id, len(positions)))


def _warn_of_mixed_annotators(
    candidates: Sequence[VideoAnnotations], warn: Callable[[str], None]
) -> None:
    names: set[str] = set()
    for annotations in candidates:
        if len(annotations.label_authors) > 1:
            names.update(annotations.events_by_annotator)
    if names:
        warn(
            f"This joins the events of {', '.join(sorted(names))}. Choose one annotator with "
            "--annotator, or resolve their disagreements with `dvcapp settle`."
        )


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
            draft.span, draft.text, status=EventStatus.DRAFT, track=draft.track, fields=draft.fields
        )
        for draft in run.drafts
    )
    selected.videos.append(_with_captions(annotations, captions))
    selected.runs.append(run)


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
    if labels or is_finished_empty:
        captions = (
            Caption(
                event.span,
                event.verbatim_text,
                event.status,
                annotator=name,
                flag=event.flag,
                track=event.track,
                fields=event.fields,
            )
            for name, event in labels
        )
        selected.videos.append(_with_captions(annotations, captions))
    if annotations.runs:
        draft_ids = {event.draft.id for _, event in labels if event.draft}
        for run in annotations.runs:
            if any(draft.id in draft_ids for draft in run.drafts):
                selected.runs.append(run)
        counts["unreviewed"] += len(annotations.undecided_drafts(annotator))
    counts["no_caption"] += sum(not event.text and not event.fields for event in events)
    counts["flagged"] += sum(event.flag is not None for _, event in labels)
    if authors == [CONSENSUS]:
        counts["unsettled"] += len(open_cases(annotations))


def _ordered_labels(annotations: VideoAnnotations, authors: list[str]) -> list[tuple[str, Event]]:
    """Return each label with its author: in file order if all come from a file, or by time."""
    labels = [(name, event) for name in authors for event in annotations.labels(name)]
    if not all(event.imported and not event.origins for _, event in labels):
        return sorted(labels, key=lambda label: (label[1].span, label[1].text))
    positions: dict[tuple[str, str], int] = {}
    for name in authors:
        for revision in annotations.revisions.get(name, ()):
            positions.setdefault((name, revision.event_id), len(positions))
    return sorted(labels, key=lambda label: positions[label[0], label[1].id])
