"""The predictions and references that are to be scored, each from files or from a project."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.core.annotation.video_annotations import CONSENSUS
from dvcapp.core.errors import UserError
from dvcapp.formats.registry import read_path, strict_videos
from dvcapp.store.project import Project, is_project
from dvcapp.workflows.exchange.selection import CaptionFilter, select_captions


@dataclass(frozen=True)
class CaptionSet:
    """One set of predictions or references."""

    videos: dict[str, CaptionedVideo]
    has_times: bool = True
    models: frozenset[str] = frozenset()  # that wrote its drafts, or the drafts that it corrects


def _from_files(path: Path, warn: Callable[[str], None]) -> list[CaptionSet]:
    """Each annotator that a file names gives a set of their own."""
    readings = read_path(path)
    by_person = defaultdict[str | None, dict[str, CaptionedVideo]](dict)
    for video in strict_videos(path, readings):
        for person in dict.fromkeys(caption.annotator for caption in video.captions) or [None]:
            earlier = by_person[person].get(video.name, replace(video, captions=()))
            own = tuple(caption for caption in video.captions if caption.annotator == person)
            by_person[person][video.name] = replace(video, captions=earlier.captions + own)
    for reading in readings:
        for note in reading.notes:
            warn(f"{reading.path}: {note}")
    return [
        CaptionSet(videos, all(reading.has_times for reading in readings))
        for videos in by_person.values()
    ]


def _from_project(
    project: Project, selection: CaptionFilter, warn: Callable[[str], None]
) -> CaptionSet:
    gathered = select_captions(project, selection, warn)
    return CaptionSet(
        {v.name: v for v in gathered.videos}, models=frozenset(run.model for run in gathered.runs)
    )


def read_predictions(path: Path, model: str | None, warn: Callable[[str], None]) -> CaptionSet:
    if not is_project(path):
        first, *others = _from_files(path, warn)
        videos = dict(first.videos)
        for name, video in (item for other in others for item in other.videos.items()):
            videos[name] = replace(
                video, captions=(videos[name].captions if name in videos else ()) + video.captions
            )
        return replace(first, videos=videos)
    with Project(path) as project:
        side = _from_project(project, CaptionFilter(drafts=True, model=model), warn)
        if len(side.models) > 1:
            warn(
                "The latest drafts are by several models: "
                f"{', '.join(sorted(side.models))}. Choose with --model."
            )
        if not side.videos and model:
            known = sorted({run.model for runs in project.runs.by_video().values() for run in runs})
            raise UserError(
                path, f'it has no drafts by "{model}"', f"Choose among: {', '.join(known)}"
            )
        if side.videos:
            return side
        warn(f"{path} has no drafts, so its reviewed events are scored.")
        return _from_project(project, CaptionFilter(), warn)


def read_references(
    path: Path, annotators: Sequence[str], warn: Callable[[str], None]
) -> list[CaptionSet]:
    if not is_project(path):
        return _from_files(path, warn)
    with Project(path) as project:
        people = sorted(project.history.annotators())
        names: Sequence[str | None] = annotators or ([None] if CONSENSUS in people else people)
        sides = [
            _from_project(project, CaptionFilter(annotator=name), lambda _: None) for name in names
        ]
    if not any(side.videos for side in sides):
        raise UserError(
            path, "it has no reviewed events to score against", "Review or import some."
        )
    return sides
