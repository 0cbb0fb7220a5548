"""Load training data from a project, from label files or from a folder of captioned clips."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from dvcapp.core.annotation.event_filter import main_captions
from dvcapp.core.annotation.records import DEFAULT_TRACK, Event, normalize_whitespace
from dvcapp.core.annotation.video_annotations import CONSENSUS
from dvcapp.core.dataset import (
    LabelledVideo,
    TrainingData,
    VideoSource,
    hash_video_name,
    name_from_path,
    name_variants,
)
from dvcapp.core.errors import UserError
from dvcapp.core.splits import contains_split
from dvcapp.core.time import Span
from dvcapp.formats.clips import read_clips
from dvcapp.formats.registry import read_videos
from dvcapp.media.probe import probe
from dvcapp.store.project import Project
from dvcapp.workflows.videos import find_video_files, is_missing

# Data without a validation split has one in ten of its videos held out, if it has at least five.
_HOLD_OUT_ONE_IN = 10
_MIN_VIDEOS_FOR_HOLD_OUT = 5


def from_clips(folder: Path) -> TrainingData:
    """Load the train and val splits of a folder of clips. The test split is never read."""
    train = load_clips(folder, "train")
    validation = load_clips(folder, "val")
    return _with_validation_split(folder.resolve().name, train, validation)


def load_clips(folder: Path, split: str) -> list[LabelledVideo]:
    """Load one split of a folder of clips. Each clip is one event, with one or more captions."""
    videos = []
    for clip in read_clips(folder, split, required=split != "val"):
        duration_us = clip.duration_us if clip.duration_us else probe(clip.path).duration_us
        source = VideoSource(
            name=clip.name,
            path=clip.path if clip.path.exists() else None,
            duration_us=duration_us,
            spans=(Span(0, duration_us),),
        )
        videos.append(LabelledVideo(source, captions=(clip.captions,)))
    return videos


def from_labels(train: Path, validation: Path | None, videos: Path | None) -> TrainingData:
    """Load training and validation label files, whose video files are in the folder `videos`."""
    train_videos = load_labelled_videos(train, videos)
    validation_videos = []
    if validation is not None:
        validation_videos = load_labelled_videos(validation, videos)
        train_names = {video.source.name for video in train_videos}
        leaked = train_names & {video.source.name for video in validation_videos}
        if leaked:
            cause = (
                f'"{min(leaked)}" is a training video too, which would inflate the validation '
                "scores"
            )
            raise UserError(validation, cause, "Keep each video in one file only.")
    return _with_validation_split(train.name, train_videos, validation_videos)


def load_labelled_videos(path: Path, video_folder: Path | None) -> list[LabelledVideo]:
    """Read a label file, and look for each video's file in `video_folder`, if that is given."""
    files_by_name = {}
    if video_folder is not None:
        files_by_name = {name_from_path(file): file for file in find_video_files(video_folder)}
    videos = []
    for video in main_captions(read_videos(path)):
        file = _find_file(video.name, files_by_name)
        duration_us = video.duration_us
        if not duration_us and file is not None:
            duration_us = probe(file).duration_us
        if not duration_us:
            remedy = "Add the duration, or name the folder of the videos with --videos."
            raise UserError(path, f'"{video.name}" has no duration', remedy)
        spans = tuple(caption.span for caption in video.captions)
        captions = tuple((normalize_whitespace(caption.text),) for caption in video.captions)
        source = VideoSource(name=video.name, path=file, duration_us=duration_us, spans=spans)
        videos.append(LabelledVideo(source, captions))
    return videos


def _find_file(video_name: str, files_by_name: Mapping[str, Path]) -> Path | None:
    for name in name_variants(video_name):
        if name in files_by_name:
            return files_by_name[name]
    return None


def from_project(
    path: Path, annotator: str | None, warn: Callable[[str], None], *, finished_only: bool
) -> TrainingData:
    """Load an annotator's reviewed events from a project file, with a validation split."""
    with Project(path) as project:
        annotator = choose_annotator(project, annotator, warn)
        data = reviewed_data(project, annotator, finished_only=finished_only)
    if not data.train:
        needed = "finished videos" if finished_only else "reviewed events"
        raise UserError(path, f"it has no {needed} to train on", "Review some videos first.")
    return _with_validation_split(data.title, data.train, data.validation)


def choose_annotator(project: Project, requested: str | None, warn: Callable[[str], None]) -> str:
    """Return the annotator whose events to train on, or "" if the project has no annotator.

    By default this is the consensus if there is one, and otherwise whoever edited most recently.
    """
    if requested:
        return project.require_annotator(requested)
    names = project.history.annotators()
    if not names:
        return ""
    if len(names) == 1:
        return names[0]
    name = CONSENSUS if CONSENSUS in names else names[0]
    warn(f"Using the events of {name}. Choose another annotator with --annotator.")
    return name


def _track_to_learn(events: Iterable[Event]) -> str:
    """Return the default track or, if it has no reviewed caption, the track that has the most."""
    counts = Counter(event.track for event in events if event.is_label and event.text)
    if DEFAULT_TRACK in counts:
        return DEFAULT_TRACK
    return max(sorted(counts), key=counts.__getitem__, default=DEFAULT_TRACK)


def reviewed_data(project: Project, annotator: str, *, finished_only: bool) -> TrainingData:
    """Return an annotator's reviewed events in the videos outside the test split.

    With `finished_only`, only the videos that are marked as finished are included. A proposer needs
    that, because it would learn that unreviewed parts of a video contain no events.
    """
    events_by_video = project.load_events_by_video(annotator)
    track = _track_to_learn(event for events in events_by_video.values() for event in events)
    decisions = project.history.decisions_by_video(annotator)
    train = []
    validation = []
    for video in project.videos.all():
        if contains_split("test", video.splits):
            continue
        labels = [
            event
            for event in events_by_video.get(video.id, [])
            if event.is_label and event.text and event.track == track
        ]
        state = decisions[video.id].state if video.id in decisions else None
        if finished_only:
            if state != "finished":
                continue
        elif not labels or state == "skipped":
            continue
        source = VideoSource(
            name=video.name,
            path=None if is_missing(video) else video.path,
            duration_us=video.duration_us,
            spans=tuple(event.span for event in labels),
        )
        labelled = LabelledVideo(source, captions=tuple((event.text,) for event in labels))
        if contains_split("val", video.splits):
            validation.append(labelled)
        else:
            train.append(labelled)
    return TrainingData(project.path.name, tuple(train), tuple(validation))


def _with_validation_split(
    title: str, train: Sequence[LabelledVideo], validation: Sequence[LabelledVideo]
) -> TrainingData:
    """Hold out some training videos if no validation video has events.

    They are chosen by the hash of their names, so they are the same whatever the seed.
    """
    validation = [video for video in validation if video.events]
    candidates = [video for video in train if video.events]
    if not validation and len(candidates) >= _MIN_VIDEOS_FOR_HOLD_OUT:
        candidates.sort(key=lambda video: hash_video_name(video.source.name))
        validation = candidates[: max(1, len(candidates) // _HOLD_OUT_ONE_IN)]
        held_out_names = {video.source.name for video in validation}
        train = [video for video in train if video.source.name not in held_out_names]
    return TrainingData(title, tuple(train), tuple(validation))
