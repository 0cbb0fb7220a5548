"""Gathering training data from a project, from label files or from a folder of clips."""

from collections.abc import Callable, Sequence
from pathlib import Path

from dvcapp.core.annotation.records import normalize_whitespace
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
from dvcapp.formats.annotations.clips import read_clips
from dvcapp.formats.registry import read_videos
from dvcapp.media.probe import probe
from dvcapp.store.project import Project
from dvcapp.workflows.videos import find_video_files, is_missing

_LEAST_TO_HOLD_OUT = 5  # videos


def from_clips(folder: Path) -> TrainingData:
    """The `test` split is never read."""
    return _split(folder.resolve().name, load_clips(folder, "train"), load_clips(folder, "val"))


def load_clips(folder: Path, split: str) -> list[LabelledVideo]:
    found = []
    for clip in read_clips(folder, split, required=split != "val"):
        duration_us = clip.duration_us or probe(clip.path).duration_us
        path = clip.path if clip.path.exists() else None
        footage = VideoSource(clip.name, path, duration_us, (Span(0, duration_us),))
        found.append(LabelledVideo(footage, (clip.captions,)))
    return found


def from_labels(train: Path, validation: Path | None, videos: Path | None) -> TrainingData:
    learnt = load_labelled_videos(train, videos)
    checked = load_labelled_videos(validation, videos) if validation else []
    if shared := {v.source.name for v in learnt} & {v.source.name for v in checked}:
        cause = f'"{min(shared)}" is a training video too, so validation would flatter the model'
        raise UserError(validation or train, cause, "Keep each video in one file only.")
    return _split(train.name, learnt, checked)


def load_labelled_videos(path: Path, videos: Path | None) -> list[LabelledVideo]:
    """Read labels, and find each video's file if there is a folder of them."""
    files = {name_from_path(file): file for file in find_video_files(videos)} if videos else {}
    found = []
    for video in read_videos(path):
        name, duration_us = video.name, video.duration_us
        file = next((files[each] for each in name_variants(name) if each in files), None)
        if not (duration_us := duration_us or (probe(file).duration_us if file else 0)):
            raise UserError(path, f'"{name}" has no duration', "Add it, or name --videos.")
        footage = VideoSource(name, file, duration_us, tuple(c.span for c in video.captions))
        found.append(
            LabelledVideo(footage, tuple((normalize_whitespace(c.text),) for c in video.captions))
        )
    return found


def from_project(
    path: Path, annotator: str | None, warn: Callable[[str], None], *, finished_only: bool
) -> TrainingData:
    with Project(path) as project:
        dataset = reviewed_data(
            project, choose_annotator(project, annotator, warn), finished_only=finished_only
        )
    if not dataset.train:
        lacking = "finished videos" if finished_only else "reviewed events"
        raise UserError(path, f"it has no {lacking} to learn from", "Review some videos first.")
    return _split(dataset.title, dataset.train, dataset.validation)


def choose_annotator(project: Project, annotator: str | None, warn: Callable[[str], None]) -> str:
    names = project.history.annotators()
    name = project.require_annotator(annotator) if annotator else next(iter(names), "")
    if annotator is None and len(names) > 1:
        name = CONSENSUS if CONSENSUS in names else name
        warn(f"Using the events of {name}. Choose another annotator with --annotator.")
    return name


def reviewed_data(project: Project, annotator: str, *, finished_only: bool) -> TrainingData:
    """Return the reviewed events outside the test split; with `finished_only`, only of finished videos.

    A proposer needs that, because time that nobody has reviewed is not time without events.
    """
    events, verdicts = (
        project.load_events_by_video(annotator),
        project.history.decisions_by_video(annotator),
    )
    train: list[LabelledVideo] = []
    validation: list[LabelledVideo] = []
    for video in project.videos.all():
        labels = [event for event in events.get(video.id, []) if event.is_label]
        state = verdicts[video.id].state if video.id in verdicts else None
        wanted = (state == "finished") if finished_only else (labels and state != "skipped")
        if wanted and not contains_split("test", video.splits):
            file, spans = None if is_missing(video) else video.path, (e.span for e in labels)
            footage = VideoSource(video.name, file, video.duration_us, tuple(spans))
            found = LabelledVideo(footage, tuple((event.text,) for event in labels))
            (validation if contains_split("val", video.splits) else train).append(found)
    return TrainingData(project.path.name, tuple(train), tuple(validation))


def _split(
    title: str, train: Sequence[LabelledVideo], validation: Sequence[LabelledVideo]
) -> TrainingData:
    """Without validation videos, a tenth is held out: the same ones whatever the seed."""
    validation = [video for video in validation if video.events]
    candidates = [video for video in train if video.events]
    if not validation and len(candidates) >= _LEAST_TO_HOLD_OUT:
        candidates.sort(key=lambda v: hash_video_name(v.source.name))
        validation = candidates[: max(1, len(candidates) // 10)]
        held = {video.source.name for video in validation}
        train = [video for video in train if video.source.name not in held]
    return TrainingData(title, tuple(train), tuple(validation))
