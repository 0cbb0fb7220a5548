"""Making the job that learns from corrections."""

from collections.abc import Sequence
from pathlib import Path

from dvcapp.core.annotation.prompt_context import NO_HINTS, Hints
from dvcapp.core.dataset import Dataset, Footage, Labelled, mark_of
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import LearnJob
from dvcapp.formats.models.checkpoints import ADAPTED, read_header
from dvcapp.store.project import Project
from dvcapp.workflows.model_history import next_path
from dvcapp.workflows.models import Model
from dvcapp.workflows.training import datasets

_HELD_SHARE = 0.12  # of the events
_HELD_EVENTS = 4, 60  # CIDEr needs several; more only costs time


def from_corrections(
    project: Project, annotator: str, model: Model, output: Path | None = None, seed: int = 0
) -> LearnJob:
    dataset, whole = (datasets.reviewed(project, annotator, whole=each) for each in (False, True))
    finished = [video.footage for video in (*whole.train, *whole.validation) if video.events]
    output = output or next_path(project)
    return job_for(project.path, dataset, model, output, seed, finished, project.terms.hints)


def job_for(
    source: Path,
    dataset: Dataset,
    model: Model,
    output: Path,
    seed: int,
    finished: Sequence[Footage] = (),
    hints: Hints = NO_HINTS,
) -> LearnJob:
    """Hold out whole videos, which neither this model nor an ancestor has learnt from."""
    if model.card.architecture != ADAPTED:
        remedy = "Choose a built-in model, or train this kind with `dvcapp train --recipe`."
        raise ModelError(model.checkpoint, "only the default model learns from corrections", remedy)
    seen = set(read_header(model.checkpoint)["training"].get("videos", ()))
    train, spare = (
        sorted(filter(_is_usable, videos), key=lambda video: mark_of(video.footage.name))
        for videos in (dataset.train, dataset.validation)
    )
    if len(train) + len(spare) < 2 or not train:
        cause = "learning needs reviewed events in two videos or more, so that one can be held out"
        raise UserError(source, cause, "Review more videos, and check that their files are there.")
    wanted = _HELD_SHARE * sum(len(video.events) for video in (*train, *spare))
    wanted = min(max(wanted, _HELD_EVENTS[0]), _HELD_EVENTS[1])
    held: list[Labelled] = []
    for video in (*spare, *train):
        if video not in spare and (sum(len(v.events) for v in held) >= wanted or len(train) == 1):
            break
        if mark_of(video.footage.name) not in seen:
            held.append(video)
            train = [other for other in train if other is not video]
    if not held:
        cause = f"{model.name} has learnt from all of its reviewed videos, so none can judge it"
        raise UserError(source, cause, "Review another video first.")
    split = Dataset(dataset.title, tuple(train), tuple(held))
    whole = () if model.proposer else tuple(finished)  # a trained proposer is not changed
    return LearnJob(source, output, model.machine, model.checkpoint, split, whole, hints, seed)


def _is_usable(video: Labelled) -> bool:
    return bool(video.footage.path and video.events)
