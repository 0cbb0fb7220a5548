"""Training BMT, its proposal generator, VTransformer or MART, from a dataset to a checkpoint."""

import hashlib
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import torch

from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import TrainPaperModelJob
from dvcapp.core.models.config import EpochMetrics, PaperModelConfig, PaperTrainingConfig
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
from dvcapp.engine.papers.networks import CAPTION_NETWORKS
from dvcapp.engine.papers.proposal_generator import ProposalGenerator
from dvcapp.engine.papers.training.captioning import CaptionTask
from dvcapp.engine.papers.training.dataset import FeatureDataset
from dvcapp.engine.papers.training.distributed import process_group
from dvcapp.engine.papers.training.proposing import ProposalTask, fit_anchors
from dvcapp.engine.papers.training.resume import ResumeFile
from dvcapp.engine.papers.training.trainer import Trainer, best_epoch
from dvcapp.formats.models.glove import read_glove
from dvcapp.system.files import file_sha256

# What a proposer takes from the captioner whose encoder it uses.
_ENCODER_FIELDS = (
    *("audio", "visual", "layers", "heads", "width"),
    *("post_attention", "encoder_attention", "encoder_post_attention"),
)


def train(job: TrainPaperModelJob, reporter: ProgressReporter) -> None:
    encoder = _captioner(job.encoder) if job.encoder else None
    design, recipe = job.design, job.recipe
    if encoder:
        design = replace(design, **{k: getattr(encoder.settings, k) for k in _ENCODER_FIELDS})
    with process_group(choose_device(job.runtime.device)) as team:
        corpus = FeatureDataset(
            job.dataset, design, FeatureProvider(job.runtime, team.device), team, reporter
        )
        if not any(video.events for video in corpus.train):
            raise UserError(job.source, "it has no events to learn from", "Choose other data.")
        torch.manual_seed(recipe.seed)
        task: CaptionTask | ProposalTask
        if design.architecture in CAPTION_NETWORKS:
            task = _caption_task(corpus, recipe, job.glove, reporter)
        else:
            task = _proposal_task(corpus, recipe, encoder, job.encoder)
        network = task.network.to(team.device)
        count = sum(p.numel() for p in network.parameters() if p.requires_grad)
        reporter.notice(
            f"Training {count:,} parameters on {len(corpus.train):,} videos, validating on "
            f"{len(corpus.validation):,}, on {describe_device(team.device)}"
            + f" in {team.world_size} processes" * (team.world_size > 1)
            + "."
        )
        training = _provenance(job, corpus)
        description = f"({network.config.hashed_text}, {training!r})"
        identity = hashlib.sha256(description.encode()).hexdigest()
        resume = ResumeFile(job.output, identity)
        show = partial(_show, task.metric, None if team.rank else job.output, reporter)
        history = Trainer(task, recipe, team, resume, reporter).fit(show)
        design = network.config
        if isinstance(task, ProposalTask) and task.validation_examples:
            network.eval()
            task.evaluate(team, reporter)
            design = replace(design, threshold=task.threshold)
        if not team.rank:
            kept = best_epoch(history).number
            training |= {"metric": task.metric, "epoch": kept, "history": [*map(asdict, history)]}
            words = task.vocabulary.tokens if isinstance(task, CaptionTask) else ()
            save_checkpoint(Checkpoint(design, network.state_dict(), training, words), job.output)
            resume.path.unlink(missing_ok=True)
            reporter.notice(f"Kept epoch {kept}.")


def _captioner(path: Path) -> Checkpoint:
    checkpoint = load_checkpoint(path)
    if (
        not isinstance(checkpoint.settings, PaperModelConfig)
        or checkpoint.settings.architecture != "bmt"
    ):
        raise ModelError(path, "it is not a BMT captioner", "Train one with --recipe bmt first.")
    return checkpoint


def _caption_task(
    corpus: FeatureDataset,
    recipe: PaperTrainingConfig,
    glove: Path | None,
    reporter: ProgressReporter,
) -> CaptionTask:
    """Without GloVe, BMT's word vectors are trained too."""
    design = replace(corpus.design, frozen_words=corpus.design.frozen_words and glove is not None)
    kind = CAPTION_NETWORKS[design.architecture]
    texts = (text for video in corpus.train for _, captions in video.events for text in captions)
    vocabulary = Vocabulary.from_texts(texts, kind.special_tokens, recipe.min_count)
    if len(vocabulary.tokens) == len(kind.special_tokens.tokens):
        cause = f"no word occurs {recipe.min_count} times"
        raise UserError("The captions", cause, "Lower min_count, as in --set min_count=1.")
    network = kind(design, len(vocabulary.tokens))
    if glove is not None:
        vectors = read_glove(glove, vocabulary.tokens, design.word_width)
        table = next(p for n, p in network.state_dict().items() if n.endswith("words.weight"))
        if design.frozen_words:
            table.zero_()  # BMT's code, unlike its paper, gives the other words zeros
        for n, token in enumerate(vocabulary.tokens):
            if token in vectors:
                table[n] = torch.from_numpy(vectors[token])
        reporter.notice(f"GloVe has {len(vectors):,} of the {len(vocabulary.tokens):,} tokens.")
    return CaptionTask(network, vocabulary, corpus, recipe)


def _proposal_task(
    corpus: FeatureDataset,
    recipe: PaperTrainingConfig,
    encoder: Checkpoint | None,
    path: Path | None,
) -> ProposalTask:
    """A captioner's encoder is frozen, with its dropout still on. Without one, a new one learns."""
    lengths_s = [to_seconds(span.length_us) for video in corpus.train for span, _ in video.events]
    design, fit = corpus.design, partial(fit_anchors, lengths_s, seed=recipe.seed)
    design = replace(
        design,
        audio_anchors=design.audio_anchors or fit(recipe.audio_anchor_count),
        visual_anchors=design.visual_anchors or fit(recipe.visual_anchor_count),
    )
    network = ProposalGenerator(design)
    if encoder and path:
        theirs = (pair for pair in encoder.tensors.items() if pair[0].startswith("encoder."))
        load_weights_strict(
            network.encoder, {k.removeprefix("encoder."): v for k, v in theirs}, path
        )
        network.encoder.requires_grad_(False)
    return ProposalTask(network, corpus, recipe)


def _provenance(job: TrainPaperModelJob, corpus: FeatureDataset) -> dict[str, object]:
    videos = [
        [(v.source.name, v.events) for v in part] for part in (corpus.train, corpus.validation)
    ]
    return {
        "data": job.dataset.title,
        "data_sha256": hashlib.sha256(repr(videos).encode()).hexdigest(),
        "videos": len(corpus.train),
        "validation_videos": len(corpus.validation),
        "features": corpus.origins,
        "recipe": asdict(job.recipe),
        "glove": job.glove and job.glove.name,
        "encoder_sha256": job.encoder and file_sha256(job.encoder),
    }


def _show(
    metric: str, output: Path | None, reporter: ProgressReporter, history: list[EpochMetrics]
) -> None:
    from dvcapp.figures.curves import write_curves  # Matplotlib would slow the start of drafting

    epoch = history[-1]
    text = f"Epoch {epoch.number}: loss {epoch.loss:.4f}"
    if epoch.score is not None:
        text += f", validation loss {epoch.validation_loss:.4f}, {metric} {100 * epoch.score:.1f}"
    if output is not None:
        write_curves(history, metric, output)
    reporter.notice(
        text + " (best so far)" * (epoch.score is not None and epoch is best_epoch(history))
    )
