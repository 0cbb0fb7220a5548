"""Read the predictions and references for an evaluation from annotation files or from projects."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from dvcapp.core.annotation.event_filter import main_captions
from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.core.annotation.video_annotations import CONSENSUS
from dvcapp.core.dataset import name_from_path
from dvcapp.core.errors import UserError
from dvcapp.formats.registry import read_path, read_videos, strict_videos
from dvcapp.formats.text_io import read_text
from dvcapp.store.project import Project, is_project
from dvcapp.workflows.exchange.selection import CaptionFilter, select_captions
from dvcapp.workflows.videos import find_video_files


@dataclass(frozen=True)
class CaptionSet:
    """One set of predictions, or one annotator's set of references."""

    videos: dict[str, CaptionedVideo]  # by name
    has_times: bool = True
    # The models that wrote these drafts, or the drafts that these captions were corrected from.
    models: frozenset[str] = frozenset()

    def captions_by_video(self) -> dict[str, Sequence[Caption]]:
        return {name: video.captions for name, video in self.videos.items()}

    def restricted_to(self, video_names: Collection[str]) -> Self:
        videos = {name: video for name, video in self.videos.items() if name in video_names}
        return replace(self, videos=videos)


@dataclass(frozen=True)
class References:
    """The sets of references in some files, folders or projects."""

    first_path: Path  # which errors name
    sets: Sequence[CaptionSet]
    warnings: Sequence[str]

    @classmethod
    def read(cls, paths: Sequence[Path], annotators: Sequence[str] = ()) -> Self:
        warnings: list[str] = []
        sets = [
            caption_set
            for path in paths
            for caption_set in read_references(path, annotators, warnings.append)
        ]
        return cls(paths[0], sets, warnings)


def read_predictions(path: Path, model: str | None, warn: Callable[[str], None]) -> CaptionSet:
    """Read all the captions of a file or folder, or the latest drafts of a project.

    `model` selects one model's drafts in a project. A project without drafts gives its reviewed
    events instead, with a warning.
    """
    if not is_project(path):
        return _merge_sets(_read_files(path, warn))
    with Project(path) as project:
        drafts = _read_project(project, CaptionFilter(drafts=True, model=model), warn)
        if len(drafts.models) > 1:
            warn(
                f"The latest drafts are by several models: {', '.join(sorted(drafts.models))}. "
                "Choose one with --model."
            )
        if drafts.videos:
            return drafts
        if model:
            known = sorted({run.model for runs in project.runs.by_video().values() for run in runs})
            remedy = f"Choose among: {', '.join(known)}"
            raise UserError(path, f'it has no drafts by "{model}"', remedy)
        warn(f"{path} has no drafts, so its reviewed events are scored.")
        return _read_project(project, CaptionFilter(), warn)


def read_references(
    path: Path, annotators: Sequence[str], warn: Callable[[str], None]
) -> list[CaptionSet]:
    """Read one set of references for each annotator of a file, a folder or a project.

    `annotators` selects the sets of a project. By default, a project that has consensus events
    gives one set, the same as an export of it, and any other project gives a set for everyone.
    """
    if not is_project(path):
        return _read_files(path, warn)
    with Project(path) as project:
        everyone = sorted(project.history.annotators())
        if annotators:
            filters = [CaptionFilter(annotator=name) for name in annotators]
        elif CONSENSUS in everyone:
            filters = [CaptionFilter()]
        else:
            filters = [CaptionFilter(annotator=name) for name in everyone]
        references = [
            _read_project(project, caption_filter, warn=lambda _: None)
            for caption_filter in filters
        ]
    if not any(reference.videos for reference in references):
        cause = "it has no reviewed events to score against"
        raise UserError(path, cause, "Review some drafts, or import reference captions.")
    return references


def read_video_ids(path: Path) -> list[str]:
    """Read video ids from a folder of videos, a .txt file of ids, or an annotation file."""
    if path.is_dir():
        return [name_from_path(file) for file in find_video_files(path)]
    if path.suffix.lower() == ".txt":
        return [line.strip() for line in read_text(path).splitlines()]
    return [video.name for video in read_videos(path)]


def _read_files(path: Path, warn: Callable[[str], None]) -> list[CaptionSet]:
    """Read a file or folder as one set for each annotator that it names."""
    parsed_files = read_path(path)
    videos_by_annotator: dict[str | None, dict[str, CaptionedVideo]] = defaultdict(dict)
    for video in main_captions(strict_videos(path, parsed_files)):
        annotators = list(dict.fromkeys(caption.annotator for caption in video.captions))
        if not annotators:
            annotators = [None]  # A video without captions is still part of the dataset.
        for annotator in annotators:
            captions = tuple(
                caption for caption in video.captions if caption.annotator == annotator
            )
            _add_video(videos_by_annotator[annotator], replace(video, captions=captions))
    for parsed in parsed_files:
        for note in parsed.notes:
            warn(f"{parsed.path}: {note}")
    has_times = all(parsed.has_times for parsed in parsed_files)
    return [CaptionSet(videos, has_times) for videos in videos_by_annotator.values()]


def _read_project(
    project: Project, caption_filter: CaptionFilter, warn: Callable[[str], None]
) -> CaptionSet:
    selected = select_captions(project, caption_filter, warn)
    return CaptionSet(
        videos={video.name: video for video in main_captions(selected.videos)},
        models=frozenset(run.model for run in selected.runs),
    )


def _merge_sets(caption_sets: Sequence[CaptionSet]) -> CaptionSet:
    first, *others = caption_sets
    videos = dict(first.videos)
    for other in others:
        for video in other.videos.values():
            _add_video(videos, video)
    return replace(first, videos=videos)


def _add_video(videos: dict[str, CaptionedVideo], video: CaptionedVideo) -> None:
    """Add a video by its name, after any captions that are already stored under that name."""
    if video.name in videos:
        video = replace(video, captions=videos[video.name].captions + video.captions)
    videos[video.name] = video
