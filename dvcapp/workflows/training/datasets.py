"""Gathering training data from a project, from label files or from a folder of clips."""

from collections.abc import Callable, Sequence
from pathlib import Path

from dvcapp.core.annotation.records import tidy
from dvcapp.core.annotation.video_annotations import CONSENSUS
from dvcapp.core.dataset import Dataset, Footage, Labelled, mark_of, name_of, spellings
from dvcapp.core.errors import UserError
from dvcapp.core.splits import among
from dvcapp.core.time import Span
from dvcapp.formats.annotations.clips import read_clips
from dvcapp.formats.registry import read_whole
from dvcapp.media.probe import probe
from dvcapp.store.project import Project
from dvcapp.workflows.videos import is_lost, video_files

_LEAST_TO_HOLD_OUT = 5  # videos


def from_clips(folder: Path) -> Dataset:
    """The `test` split is never read."""
    return _split(folder.resolve().name, clips(folder, "train"), clips(folder, "val"))


def clips(folder: Path, split: str) -> list[Labelled]:
    found = []
    for clip in read_clips(folder, split, required=split != "val"):
        duration_us = clip.duration_us or probe(clip.path).duration_us
        path = clip.path if clip.path.exists() else None
        footage = Footage(clip.name, path, duration_us, (Span(0, duration_us),))
        found.append(Labelled(footage, (clip.captions,)))
    return found


def from_labels(train: Path, validation: Path | None, videos: Path | None) -> Dataset:
    learnt = labelled(train, videos)
    checked = labelled(validation, videos) if validation else []
    if shared := {v.footage.name for v in learnt} & {v.footage.name for v in checked}:
        cause = f'"{min(shared)}" is a training video too, so validation would flatter the model'
        raise UserError(validation or train, cause, "Keep each video in one file only.")
    return _split(train.name, learnt, checked)


def labelled(path: Path, videos: Path | None) -> list[Labelled]:
    """Read labels, and find each video's file if there is a folder of them."""
    files = {name_of(file): file for file in video_files(videos)} if videos else {}
    found = []
    for video in read_whole(path):
        name, duration_us = video.name, video.duration_us
        file = next((files[each] for each in spellings(name) if each in files), None)
        if not (duration_us := duration_us or (probe(file).duration_us if file else 0)):
            raise UserError(path, f'"{name}" has no duration', "Add it, or name --videos.")
        footage = Footage(name, file, duration_us, tuple(c.span for c in video.captions))
        found.append(Labelled(footage, tuple((tidy(c.text),) for c in video.captions)))
    return found


def from_project(
    path: Path, annotator: str | None, warn: Callable[[str], None], *, whole: bool
) -> Dataset:
    with Project(path) as project:
        dataset = reviewed(project, reviewer(project, annotator, warn), whole=whole)
    if not dataset.train:
        lacking = "finished videos" if whole else "reviewed events"
        raise UserError(path, f"it has no {lacking} to learn from", "Review some videos first.")
    return _split(dataset.title, dataset.train, dataset.validation)


def reviewer(project: Project, annotator: str | None, warn: Callable[[str], None]) -> str:
    names = project.history.annotators()
    name = project.annotator(annotator) if annotator else next(iter(names), "")
    if annotator is None and len(names) > 1:
        name = CONSENSUS if CONSENSUS in names else name
        warn(f"Using the events of {name}. Choose another annotator with --annotator.")
    return name


def reviewed(project: Project, annotator: str, *, whole: bool) -> Dataset:
    """Return the reviewed events outside the test split; with `whole`, only of finished videos.

    A proposer needs that, because time that nobody has reviewed is not time without events.
    """
    events, verdicts = project.all_events(annotator), project.history.verdicts(annotator)
    train: list[Labelled] = []
    validation: list[Labelled] = []
    for video in project.videos.all():
        labels = [event for event in events.get(video.id, []) if event.is_label]
        state = verdicts[video.id].state if video.id in verdicts else None
        wanted = (state == "finished") if whole else (labels and state != "skipped")
        if wanted and not among("test", video.splits):
            file, spans = None if is_lost(video) else video.path, (e.span for e in labels)
            footage = Footage(video.name, file, video.duration_us, tuple(spans))
            found = Labelled(footage, tuple((event.text,) for event in labels))
            (validation if among("val", video.splits) else train).append(found)
    return Dataset(project.path.name, tuple(train), tuple(validation))


def _split(title: str, train: Sequence[Labelled], validation: Sequence[Labelled]) -> Dataset:
    """Without validation videos, a tenth is held out: the same ones whatever the seed."""
    validation = [video for video in validation if video.events]
    candidates = [video for video in train if video.events]
    if not validation and len(candidates) >= _LEAST_TO_HOLD_OUT:
        candidates.sort(key=lambda v: mark_of(v.footage.name))
        validation = candidates[: max(1, len(candidates) // 10)]
        held = {video.footage.name for video in validation}
        train = [video for video in train if video.footage.name not in held]
    return Dataset(title, tuple(train), tuple(validation))
