"""Making the job that learns from corrections."""

from collections.abc import Sequence
from pathlib import Path

from dvcapp.core.annotation.prompt_context import EMPTY_PROMPT_CONTEXT, PromptContext
from dvcapp.core.dataset import LabelledVideo, TrainingData, VideoSource, hash_video_name
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import FinetuneJob
from dvcapp.formats.models.checkpoints import ADAPTED, read_header
from dvcapp.store.project import Project
from dvcapp.workflows.model_history import next_model_path
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.training import datasets

_HELD_SHARE = 0.12  # of the events
_HELD_EVENTS = 4, 60  # CIDEr needs several; more only costs time


def finetune_job_from_project(
    project: Project,
    annotator: str,
    model: ModelSelection,
    output: Path | None = None,
    seed: int = 0,
) -> FinetuneJob:
    dataset, whole = (
        datasets.reviewed_data(project, annotator, finished_only=each) for each in (False, True)
    )
    finished = [video.source for video in (*whole.train, *whole.validation) if video.events]
    output = output or next_model_path(project)
    return build_finetune_job(
        project.path, dataset, model, output, seed, finished, project.settings.prompt_context
    )


def build_finetune_job(
    source: Path,
    dataset: TrainingData,
    model: ModelSelection,
    output: Path,
    seed: int,
    finished: Sequence[VideoSource] = (),
    hints: PromptContext = EMPTY_PROMPT_CONTEXT,
) -> FinetuneJob:
    """Hold out whole videos, which neither this model nor an ancestor has learnt from."""
    if model.info.architecture != ADAPTED:
        remedy = "Choose a built-in model, or train this kind with `dvcapp train --recipe`."
        raise ModelError(model.checkpoint, "only the default model learns from corrections", remedy)
    seen = set(read_header(model.checkpoint)["training"].get("videos", ()))
    train, spare = (
        sorted(filter(_is_usable, videos), key=lambda video: hash_video_name(video.source.name))
        for videos in (dataset.train, dataset.validation)
    )
    if len(train) + len(spare) < 2 or not train:
        cause = "learning needs reviewed events in two videos or more, so that one can be held out"
        raise UserError(source, cause, "Review more videos, and check that their files are there.")
    wanted = _HELD_SHARE * sum(len(video.events) for video in (*train, *spare))
    wanted = min(max(wanted, _HELD_EVENTS[0]), _HELD_EVENTS[1])
    held: list[LabelledVideo] = []
    for video in (*spare, *train):
        if video not in spare and (sum(len(v.events) for v in held) >= wanted or len(train) == 1):
            break
        if hash_video_name(video.source.name) not in seen:
            held.append(video)
            train = [other for other in train if other is not video]
    if not held:
        cause = f"{model.name} has learnt from all of its reviewed videos, so none can judge it"
        raise UserError(source, cause, "Review another video first.")
    split = TrainingData(dataset.title, tuple(train), tuple(held))
    whole = () if model.proposer else tuple(finished)  # a trained proposer is not changed
    return FinetuneJob(source, output, model.runtime, model.checkpoint, split, whole, hints, seed)


def _is_usable(video: LabelledVideo) -> bool:
    return bool(video.source.path and video.events)
