"""Choosing which of a project's captions to export or to score."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dvcapp.core.annotation.events import latest_run
from dvcapp.core.annotation.intervals import without_rejected
from dvcapp.core.annotation.records import Caption, CaptionedVideo, EventStatus, Run
from dvcapp.core.annotation.video_annotations import CONSENSUS, VideoAnnotations
from dvcapp.core.models.model_info import UNTRAINED_SUFFIX
from dvcapp.core.quality.adjudication import open_cases
from dvcapp.core.text import pluralize
from dvcapp.core.traces.segments import comparison_segments
from dvcapp.core.traces.trials import InferenceOptions, traced_drafts
from dvcapp.formats.registry import read_videos
from dvcapp.store.project import Project, is_project

_LEFT_OUT = {
    "undecided": "Unreviewed drafts left out: {:,}. Accept them, or export drafts instead.",
    "blank": "Events left out because they have no caption: {:,}.",
    "open": "Cases left out because they are not settled: {:,}. `dvcapp settle` lists them.",
    "flagged": "Flagged events included: {:,}.",
    "undrafted": "Videos without drafts: {:,}.",
}


@dataclass(frozen=True)
class CaptionFilter:
    """By default, everything that a person vouches for; where there is a consensus, that alone."""

    drafts: bool = False  # each video's latest run instead
    annotator: str | None = None
    video: str | None = None
    split: str | None = None
    model: str | None = None  # whose drafts, by default whichever ran last


@dataclass(frozen=True)
class SelectedCaptions:
    videos: list[CaptionedVideo]
    runs: list[Run]  # that their drafts came from

    @property
    def summary(self) -> str:
        events = sum(len(video.captions) for video in self.videos)
        return f"{pluralize(events, 'event')} of {pluralize(len(self.videos), 'video')}"


def select_captions(
    project: Project, selection: CaptionFilter, warn: Callable[[str], None]
) -> SelectedCaptions:
    """Return the chosen captions, leaving out videos that have none.

    A video that was finished without events stays, because "nothing happens here" is a label.
    Imported videos keep their file's order, and the others follow by name.
    """
    video = project.require_video(selection.video) if selection.video else None
    works = project.load_split_annotations(selection.split, video)
    counts, gathered = Counter[str](), SelectedCaptions([], [])
    if selection.drafts:
        for work in works:
            _add_drafts(gathered, work, selection.model, counts, warn)
    else:
        only = selection.annotator and project.require_annotator(selection.annotator)
        places = {key: n for n, key in enumerate(project.history.imported_video_ids(only))}
        for work in sorted(works, key=lambda work: places.get(work.video.id, len(places))):
            _add_labels(gathered, work, only, counts)
        if joined := sorted(
            {
                n
                for w in works
                if not only and len(w.label_authors) > 1
                for n in w.events_by_annotator
            }
        ):
            warn(
                f"This joins the events of {', '.join(joined)}. Choose one with "
                "--annotator, or settle them."
            )
    if untrained := sorted({run.model for run in gathered.runs if UNTRAINED_SUFFIX in run.model}):
        warn(f"This holds drafts of {', '.join(untrained)}, whose weights may be random.")
    for key, text in _LEFT_OUT.items():
        if counts[key]:
            warn(text.format(counts[key]))
    return gathered


def load_captions(path: Path, warn: Callable[[str], None]) -> list[CaptionedVideo]:
    """Return what a file or a folder holds, or what a project would export."""
    if not is_project(path):
        return read_videos(path)
    with Project(path) as project:
        return select_captions(project, CaptionFilter(), warn).videos


def _add(gathered: SelectedCaptions, work: VideoAnnotations, captions: Sequence[Caption]) -> None:
    video = work.video
    facts = video.splits, video.category, video.path
    gathered.videos.append(CaptionedVideo(video.name, video.duration_us, tuple(captions), *facts))


def _add_drafts(
    gathered: SelectedCaptions,
    work: VideoAnnotations,
    model: str | None,
    counts: Counter[str],
    warn: Callable[[str], None],
) -> None:
    run = latest_run([run for run in work.runs if model in (None, run.model)])
    if run is None and model is not None:
        run = _from_trials(work, model)
    if run is None:
        counts["undrafted"] += 1
        return
    if not run.finished:
        warn(f"{work.video.name}: its drafts are incomplete. Draft it again to get them all.")
    _add(
        gathered, work, [Caption(draft.span, draft.text, EventStatus.DRAFT) for draft in run.drafts]
    )
    gathered.runs.append(run)


def _from_trials(work: VideoAnnotations, model: str) -> Run | None:
    """Return a compared model's own captions of the video's segments, as one run."""
    plain = [
        result
        for result in traced_drafts([run for run in work.runs if run.model == model])
        if result.matches_model(
            result.model_info, InferenceOptions(beams=result.options.beams), None
        )
    ]
    latest = {result.draft.span.rounded: result.draft for result in reversed(plain)}
    spans = [segment.span.rounded for segment in comparison_segments(work)]
    drafts = tuple(latest[span] for span in spans if span in latest)
    return (
        replace(plain[0].run, drafts=drafts, finished=len(drafts) == len(spans)) if drafts else None
    )


def _add_labels(
    gathered: SelectedCaptions, work: VideoAnnotations, only: str | None, counts: Counter[str]
) -> None:
    names = [only] if only else work.label_authors
    labels = [(name, event) for name in names for event in work.labels(name)]
    if all(event.imported for _, event in labels):
        order = {(n, r.event_id): 0 for n in names for r in work.revisions.get(n, ())}
        places = {key: place for place, key in enumerate(order)}
        labels.sort(key=lambda label: places[label[0], label[1].id])
    else:
        labels.sort(key=lambda label: (label[1].span, label[1].text))
    kept = [
        event
        for name in names
        for event in without_rejected(work.events_by_annotator.get(name, ()))
    ]
    if labels or (not kept and any(map(work.is_finished_by, names))):
        _add(
            gathered,
            work,
            [Caption(e.span, e.verbatim_text, e.status, n, e.flag) for n, e in labels],
        )
    if work.runs:
        sources = {event.draft.id for _, event in labels if event.draft}
        gathered.runs.extend(run for run in work.runs if any(d.id in sources for d in run.drafts))
        counts["undecided"] += len(
            work.undecided_drafts([only] if only else list(work.events_by_annotator))
        )
    counts["blank"] += sum(not event.text for event in kept)
    counts["flagged"] += sum(event.flag is not None for _, event in labels)
    if names == [CONSENSUS]:
        counts["open"] += len(open_cases(work))
