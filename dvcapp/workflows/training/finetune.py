"""Prepare the job that fine-tunes the default model or an `hf:` model on corrected captions."""

from collections.abc import Collection, Sequence
from pathlib import Path

from dvcapp.captioners import hf
from dvcapp.core.annotation.prompt_context import EMPTY_PROMPT_CONTEXT, PromptContext
from dvcapp.core.dataset import LabelledVideo, TrainingData, VideoSource, hash_video_name
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import FinetuneHfJob, FinetuneJob
from dvcapp.formats.models.checkpoints import read_header
from dvcapp.store.project import Project
from dvcapp.workflows.model_history import next_model_path
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.training import datasets

_HELD_OUT_FRACTION = 0.12  # of the events
_MIN_HELD_OUT_EVENTS = 4  # CIDEr needs several.
_MAX_HELD_OUT_EVENTS = 60  # More would only cost time.


def finetune_job_from_project(
    project: Project,
    annotator: str,
    model: ModelSelection,
    output: Path | None = None,
    seed: int = 0,
) -> FinetuneJob | FinetuneHfJob:
    """Return a job that fine-tunes `model` on an annotator's reviewed events.

    Without `output`, the checkpoint gets the next path in the project's history of models.
    """
    reviewed = datasets.reviewed_data(project, annotator, finished_only=False)
    finished = datasets.reviewed_data(project, annotator, finished_only=True)
    finished_videos = [
        video.source for video in (*finished.train, *finished.validation) if video.events
    ]
    if output is None:
        output = next_model_path(project)
    return build_finetune_job(
        project.path,
        reviewed,
        model,
        output,
        seed,
        finished_videos=finished_videos,
        prompt_context=project.settings.prompt_context,
    )


def build_finetune_job(
    source: Path,
    dataset: TrainingData,
    model: ModelSelection,
    output: Path,
    seed: int,
    finished_videos: Sequence[VideoSource] = (),
    prompt_context: PromptContext = EMPTY_PROMPT_CONTEXT,
) -> FinetuneJob | FinetuneHfJob:
    """Return a job that fine-tunes `model` on `dataset`, which was read from `source`.

    Whole videos are held out to compare the new model with the old. Neither the model nor any model
    that it was fine-tuned from may have been trained on them. `finished_videos` have all their
    events labelled, and are used to tune the event proposer.
    """
    checkpoint = model.checkpoint
    is_hf = model.backend in (hf.BACKEND, hf.ADAPTED_BACKEND)
    if (checkpoint is None and not is_hf) or not model.backend.supports_finetuning:
        cause = "this model cannot be fine-tuned on corrections"
        remedy = "Choose a built-in model, or train a paper's model with `dvcapp train --recipe`."
        raise ModelError(model.info.name, cause, remedy)
    trained_on = set(read_header(checkpoint)["training"].get("videos", ()) if checkpoint else ())

    train = _usable_videos(dataset.train)
    validation = _usable_videos(dataset.validation)
    if not train or len(train) + len(validation) < 2:
        cause = (
            "fine-tuning needs reviewed events in two videos or more, so that one can be held out"
        )
        raise UserError(source, cause, "Review more videos, and check that their files are there.")
    train, held_out = _hold_out(train, validation, trained_on)
    if not held_out:
        cause = (
            f"{model.name} was trained on all of its reviewed videos, so none is left to "
            "validate on"
        )
        raise UserError(source, cause, "Review another video first.")

    if model.proposer:
        finished_videos = ()  # A trained proposer is left as it is.
    data = TrainingData(dataset.title, tuple(train), tuple(held_out))
    if is_hf or checkpoint is None:
        return FinetuneHfJob(
            source=source,
            output=output,
            runtime=model.runtime,
            captioner=model.captioner,
            checkpoint=checkpoint,
            dataset=data,
            finished_videos=tuple(finished_videos),
            prompt_context=prompt_context,
            seed=seed,
        )
    return FinetuneJob(
        source=source,
        output=output,
        runtime=model.runtime,
        checkpoint=checkpoint,
        dataset=data,
        finished_videos=tuple(finished_videos),
        prompt_context=prompt_context,
        seed=seed,
    )


def _usable_videos(videos: Sequence[LabelledVideo]) -> list[LabelledVideo]:
    """Return the videos that have a file and events, in an order that only their names decide."""
    usable = [video for video in videos if video.source.path and video.events]
    return sorted(usable, key=_name_hash)


def _name_hash(video: LabelledVideo) -> str:
    return hash_video_name(video.source.name)


def _hold_out(
    train: Sequence[LabelledVideo], validation: Sequence[LabelledVideo], trained_on: Collection[str]
) -> tuple[list[LabelledVideo], list[LabelledVideo]]:
    """Return the videos to train on and the videos to hold out.

    All validation videos are held out, and then training videos until there are enough events. One
    training video always remains. A video whose name hash is in `trained_on` is never held out.
    """
    event_count = sum(len(video.events) for video in (*train, *validation))
    target = min(max(_HELD_OUT_FRACTION * event_count, _MIN_HELD_OUT_EVENTS), _MAX_HELD_OUT_EVENTS)
    held_out = [video for video in validation if _name_hash(video) not in trained_on]
    held_out_events = sum(len(video.events) for video in held_out)
    remaining = list(train)
    for video in train:
        if held_out_events >= target or len(remaining) == 1:
            break
        if _name_hash(video) not in trained_on:
            remaining.remove(video)
            held_out.append(video)
            held_out_events += len(video.events)
    return remaining, held_out
