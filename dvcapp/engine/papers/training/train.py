"""Trains one of the papers' networks, or a plug-in's, from a dataset to a checkpoint."""

import hashlib
from dataclasses import asdict, replace
from pathlib import Path

import torch

from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import TrainPaperModelJob
from dvcapp.core.models.config import EpochMetrics, PaperModelConfig
from dvcapp.core.models.vocabulary import Vocabulary
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import to_seconds
from dvcapp.engine.checkpoint import (
    Checkpoint,
    load_checkpoint,
    load_weights_strict,
    save_checkpoint,
)
from dvcapp.engine.devices import choose_device, describe_device
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.papers.base import CaptionNetwork
from dvcapp.engine.papers.networks import caption_network_class
from dvcapp.engine.papers.proposal_generator import ProposalGenerator
from dvcapp.engine.papers.training.captioning import CaptionTask
from dvcapp.engine.papers.training.dataset import FeatureDataset
from dvcapp.engine.papers.training.distributed import DistributedContext, process_group
from dvcapp.engine.papers.training.proposing import ProposalTask, fit_anchors
from dvcapp.engine.papers.training.resume import ResumeFile
from dvcapp.engine.papers.training.trainer import Trainer, TrainingTask, best_epoch
from dvcapp.formats.models.checkpoints import PROPOSER
from dvcapp.formats.models.glove import read_glove
from dvcapp.system.files import file_sha256

# The settings that a proposal generator inherits from the captioner whose encoder it uses.
_ENCODER_FIELDS = (
    "audio",
    "visual",
    "audio_stride",
    "visual_stride",
    "layers",
    "heads",
    "width",
    "post_attention",
    "encoder_attention",
    "encoder_post_attention",
)


def train(job: TrainPaperModelJob, reporter: ProgressReporter) -> None:
    """Train the job's network, and write the weights of its best epoch to `job.output`.

    Repeating a job that was interrupted resumes it. Under `torchrun`, every process calls this.
    """
    config = job.design
    encoder_checkpoint = None
    if job.encoder is not None:
        encoder_checkpoint = _load_bmt_captioner(job.encoder)
        inherited = {name: getattr(encoder_checkpoint.settings, name) for name in _ENCODER_FIELDS}
        config = replace(config, **inherited)

    with process_group(choose_device(job.runtime.device)) as distributed:
        provider = FeatureProvider(job.runtime, distributed.device)
        dataset = FeatureDataset(job.dataset, config, provider, distributed, reporter)
        if not any(video.events for video in dataset.train):
            raise UserError(job.source, "it has no events to train on", "Choose other data.")

        torch.manual_seed(job.recipe.seed)
        task: CaptionTask | ProposalTask
        if config.architecture != PROPOSER:
            task = _build_caption_task(job, dataset, reporter)
        else:
            task = _build_proposal_task(job, dataset, encoder_checkpoint)
        task.network.to(distributed.device)
        reporter.notice(_describe_run(task, dataset, distributed))
        _fit_and_save(job, task, _provenance(job, dataset), distributed, reporter)


def _fit_and_save(
    job: TrainPaperModelJob,
    task: CaptionTask | ProposalTask,
    provenance: dict[str, object],
    distributed: DistributedContext,
    reporter: ProgressReporter,
) -> None:
    # Importing Matplotlib at the top would slow the start of drafting, which loads this module.
    from dvcapp.figures.curves import write_curves

    def report_epoch(history: list[EpochMetrics]) -> None:
        if distributed.is_main_process:
            write_curves(history, task.metric, job.output)
        reporter.notice(_describe_last_epoch(history, task.metric))

    config = task.network.config
    # Resume files store the hash of this text, so it must not change.
    identity = _sha256(f"({config.hashed_text}, {provenance!r})")
    resume_file = ResumeFile(job.output, identity)
    history = Trainer(task, job.recipe, distributed, resume_file, reporter).fit(report_epoch)

    if isinstance(task, ProposalTask) and task.validation_examples:
        # The threshold was last chosen for the final epoch's weights, and not for the best ones.
        task.network.eval()
        task.evaluate(distributed, reporter)
        config = replace(config, threshold=task.threshold)
    if not distributed.is_main_process:
        return

    kept_epoch = best_epoch(history).number
    results = {
        "metric": task.metric,
        "epoch": kept_epoch,
        "history": [asdict(epoch) for epoch in history],
    }
    if config.is_plugin and isinstance(task, CaptionTask):
        # The front ends describe a checkpoint from its header, and cannot import the plug-in.
        results["network"] = {
            "layers": list(task.network.post_attention_modules()),
            "is_recurrent": task.network.is_recurrent,
        }
    checkpoint = Checkpoint(
        settings=config,
        tensors=task.network.state_dict(),
        training=provenance | results,
        vocabulary=task.vocabulary.tokens if isinstance(task, CaptionTask) else (),
    )
    save_checkpoint(checkpoint, job.output)
    resume_file.path.unlink(missing_ok=True)
    reporter.notice(f"Saved the weights of epoch {kept_epoch}.")


def _load_bmt_captioner(path: Path) -> Checkpoint:
    checkpoint = load_checkpoint(path)
    config = checkpoint.settings
    if not isinstance(config, PaperModelConfig) or config.architecture != "bmt":
        raise ModelError(path, "it is not a BMT captioner", "Train one with --recipe bmt first.")
    return checkpoint


def _build_caption_task(
    job: TrainPaperModelJob, dataset: FeatureDataset, reporter: ProgressReporter
) -> CaptionTask:
    config = dataset.config
    if job.glove is None:
        config = replace(config, frozen_words=False)  # random word embeddings must be trained
    network_class = caption_network_class(config)
    special_tokens = network_class.special_tokens

    texts = (text for video in dataset.train for _, captions in video.events for text in captions)
    vocabulary = Vocabulary.from_texts(texts, special_tokens, job.recipe.min_count)
    if len(vocabulary.tokens) == len(special_tokens.tokens):
        cause = f"no word occurs {job.recipe.min_count} times"
        raise UserError("The captions", cause, "Lower min_count, as in --set min_count=1.")

    network = network_class(config, len(vocabulary.tokens))
    if job.glove is not None:
        _load_glove(network, vocabulary, job.glove, reporter)
    return CaptionTask(network, vocabulary, dataset, job.recipe)


def _load_glove(
    network: CaptionNetwork, vocabulary: Vocabulary, path: Path, reporter: ProgressReporter
) -> None:
    """Copy GloVe's vectors into the network's word embeddings."""
    vectors = read_glove(path, vocabulary.tokens, network.config.word_width)
    embeddings = next(
        tensor for key, tensor in network.state_dict().items() if key.endswith("words.weight")
    )
    if network.config.frozen_words:
        embeddings.zero_()  # BMT's code, unlike its paper, uses zeros for words that GloVe lacks
    for token_id, token in enumerate(vocabulary.tokens):
        if token in vectors:
            embeddings[token_id] = torch.from_numpy(vectors[token])
    reporter.notice(f"GloVe has {len(vectors):,} of the {len(vocabulary.tokens):,} tokens.")


def _build_proposal_task(
    job: TrainPaperModelJob, dataset: FeatureDataset, encoder_checkpoint: Checkpoint | None
) -> ProposalTask:
    """Build the proposal generator's task, with anchors from the data unless some are configured.

    An encoder that comes from a captioner is frozen, with its dropout still on. Otherwise a new
    encoder is trained.
    """
    lengths_s = [to_seconds(span.length_us) for video in dataset.train for span, _ in video.events]
    config = dataset.config
    if not config.audio_anchors:
        anchors = fit_anchors(lengths_s, job.recipe.audio_anchor_count, job.recipe.seed)
        config = replace(config, audio_anchors=anchors)
    if not config.visual_anchors:
        anchors = fit_anchors(lengths_s, job.recipe.visual_anchor_count, job.recipe.seed)
        config = replace(config, visual_anchors=anchors)

    network = ProposalGenerator(config)
    if encoder_checkpoint is not None and job.encoder is not None:
        encoder_weights = {
            key.removeprefix("encoder."): tensor
            for key, tensor in encoder_checkpoint.tensors.items()
            if key.startswith("encoder.")
        }
        load_weights_strict(network.encoder, encoder_weights, job.encoder)
        network.encoder.requires_grad_(False)
    return ProposalTask(network, dataset, job.recipe)


def _provenance(job: TrainPaperModelJob, dataset: FeatureDataset) -> dict[str, object]:
    """Return the record of the data and settings. Its keys, in order, enter the run's identity."""
    labels_by_split = [
        [(video.source.name, video.events) for video in split]
        for split in (dataset.train, dataset.validation)
    ]
    return {
        "data": job.dataset.title,
        "data_sha256": _sha256(repr(labels_by_split)),
        "videos": len(dataset.train),
        "validation_videos": len(dataset.validation),
        "features": dataset.origins,
        "recipe": job.recipe.to_provenance(),
        "glove": None if job.glove is None else job.glove.name,
        "encoder_sha256": None if job.encoder is None else file_sha256(job.encoder),
    }


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _describe_run(
    task: TrainingTask, dataset: FeatureDataset, distributed: DistributedContext
) -> str:
    parameter_count = sum(
        parameter.numel() for parameter in task.network.parameters() if parameter.requires_grad
    )
    hardware = describe_device(distributed.device)
    if distributed.world_size > 1:
        hardware += f" in {distributed.world_size} processes"
    return (
        f"Training {parameter_count:,} parameters on {len(dataset.train):,} videos, "
        f"validating on {len(dataset.validation):,}, on {hardware}."
    )


def _describe_last_epoch(history: list[EpochMetrics], metric: str) -> str:
    epoch = history[-1]
    text = f"Epoch {epoch.number}: loss {epoch.loss:.4f}"
    if epoch.score is not None:
        text += f", validation loss {epoch.validation_loss:.4f}, {metric} {100 * epoch.score:.1f}"
        if epoch is best_epoch(history):
            text += " (best so far)"
    return text
