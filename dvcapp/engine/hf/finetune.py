"""Fine-tune an `hf:` model on reviewed events, and evaluate it on held-out videos.

As for the default model, the blocks and the proposer's granularity are tuned separately, and each
change is kept only if it scores better than what it would replace.
"""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, cast

import torch

from dvcapp.core.dataset import LabelledVideo, VideoSource, hash_video_name
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import FinetuneHfJob
from dvcapp.core.models.finetune_report import CaptionSample, FinetuneReport, ProposerMetrics
from dvcapp.core.models.hf_adapter import HfAdapterConfig
from dvcapp.core.progress import NestedReporter, ProgressReporter
from dvcapp.core.time import Span
from dvcapp.engine.captioners.base import EngineCaptionContext, EngineLoadContext
from dvcapp.engine.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from dvcapp.engine.devices import choose_device
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.hf.adapter import HfAdapter
from dvcapp.engine.hf.captioner import HfCaptioner
from dvcapp.engine.hf.prompts import PromptBatch
from dvcapp.engine.hf.training import HfExample, HfTrainingConfig, train_blocks
from dvcapp.engine.loading import load_captioner
from dvcapp.engine.smolvlm.finetune import caption_metrics
from dvcapp.engine.smolvlm.tune_proposer import Granularity, tune_proposer
from dvcapp.media.probe import MediaInfo, probe

LEARNING_RATE = 1e-3
TARGET_STEPS = 120  # the number of epochs is chosen to come near this
MIN_EPOCHS = 3
MAX_EPOCHS = 20  # beyond this, a few events would only be learnt by heart
NEW_BLOCK_DEPTHS = (6, 3)  # new blocks go this many layers below the top of the decoder
_PROPOSER_VIDEOS = range(2, 41)  # the fewest and the most finished videos that tune the proposer


@dataclass(frozen=True)
class _ReviewedEvent:
    video_name: str
    media: MediaInfo
    span: Span
    captions: Sequence[str]


class _Finetuning:
    """One job, with the model that it starts from."""

    def __init__(self, job: FinetuneHfJob, reporter: ProgressReporter) -> None:
        self._job = job
        self._reporter = reporter
        self._provider = FeatureProvider(job.runtime, choose_device(job.runtime.device))
        context = EngineLoadContext(job.captioner.location, self._provider, reporter)
        self.old = cast(HfCaptioner, load_captioner(job.captioner, context))

    def readable_events(self, videos: Sequence[LabelledVideo], stage: str) -> list[_ReviewedEvent]:
        """Return the events whose frames can be read, so that no video stops training halfway."""
        events = []
        for done, video in enumerate(videos):
            nested = NestedReporter(self._reporter).start_item(stage, done, len(videos))
            try:
                media = _probe(video.source)
                with closing(self._context(media, nested)) as context:
                    for span, texts in video.events:
                        captions = [text for text in texts if text.strip()]
                        if captions and span.start_us < media.duration_us:
                            self.old.read_event(context, span)
                            events.append(_ReviewedEvent(video.source.name, media, span, captions))
            except ModelError:
                raise  # the model is at fault, so every other video would fail too
            except UserError as error:
                self._reporter.notice(f"Left out: {error}")
        return events

    def train(
        self, settings: HfAdapterConfig, config: HfTrainingConfig, events: Sequence[_ReviewedEvent]
    ) -> tuple[HfAdapter, list[float]]:
        """Return blocks that are trained onwards from the old ones, and each epoch's loss."""
        torch.manual_seed(config.seed)
        adapter = HfAdapter(self.old.model, settings, config.dropout)
        if self.old.adapter is not None:
            adapter.load_state_dict(self.old.adapter.state_dict())
        reply_format = self.old.reply_format
        examples = [
            HfExample(
                build_prompt=partial(self._build_prompt, event),
                replies=[
                    [*reply_format.encode(caption), reply_format.end_ids[0]]
                    for caption in event.captions
                ],
            )
            for event in events
        ]
        return adapter, train_blocks(self.old.model, adapter, examples, config, self._reporter)

    def draft_with_both(
        self, adapter: HfAdapter, events: Sequence[_ReviewedEvent]
    ) -> list[CaptionSample]:
        """Caption each event as the model did before, and with the new blocks."""
        samples = []
        for done, event in enumerate(events):
            nested = NestedReporter(self._reporter)
            nested.start_item("Comparing the two models", done, len(events))
            old_generator = self.old.generator(self._build_prompt(event, nested), nested)
            before, after = (
                self.old.reply_format.answer(generator.search()[0].token_ids).text
                for generator in (old_generator, replace(old_generator, adapter=adapter))
            )
            samples.append(CaptionSample(reviewed=event.captions[0], before=before, after=after))
        return samples

    def choose_granularity(self) -> tuple[Granularity, ProposerMetrics | None]:
        """Return the granularity to keep, and its metrics if enough videos are finished."""
        settings = self.old.settings
        current = Granularity(settings.grain, settings.longer_events)
        finished = []
        for video in self._job.finished_videos[: _PROPOSER_VIDEOS[-1]]:
            try:
                finished.append((video, _probe(video)))
            except UserError:
                continue  # it has been reported with the training videos
        if len(finished) not in _PROPOSER_VIDEOS:
            return current, None
        tuned, metrics = tune_proposer(
            self._provider, finished, settings.proposer_version, current, self._reporter
        )
        return (tuned if metrics.improved else current), metrics

    def _build_prompt(self, event: _ReviewedEvent, reporter: ProgressReporter) -> PromptBatch:
        with closing(self._context(event.media, reporter)) as context:
            return self.old.prompts.build([self.old.read_event(context, event.span)])

    def _context(self, media: MediaInfo, reporter: ProgressReporter) -> EngineCaptionContext:
        return EngineCaptionContext(media, self._job.prompt_context, self._provider, reporter)


def finetune(job: FinetuneHfJob, reporter: ProgressReporter) -> FinetuneReport:
    """Fine-tune the job's model, and write `job.output` if the result is an improvement."""
    finetuning = _Finetuning(job, reporter)
    old = finetuning.old
    settings = _new_settings(old, job)
    train = finetuning.readable_events(job.dataset.train, "Reading reviewed videos")
    held_out = finetuning.readable_events(job.dataset.validation, "Reading held-out videos")
    if not train or not held_out:
        raise UserError(job.source, "too few of its videos can be read", "Check their files.")

    steps_per_epoch = math.ceil(len(train) / HfTrainingConfig.events_per_step)
    epochs = min(max(round(TARGET_STEPS / steps_per_epoch), MIN_EPOCHS), MAX_EPOCHS)
    config = HfTrainingConfig(epochs=epochs, learning_rate=LEARNING_RATE, seed=job.seed)
    adapter, losses = finetuning.train(settings, config, train)
    samples = finetuning.draft_with_both(adapter, held_out)
    references = [event.captions for event in held_out]
    granularity, proposer_metrics = finetuning.choose_granularity()
    report = FinetuneReport(
        events=len(train),
        held_out_videos=len({event.video_name for event in held_out}),
        before=caption_metrics([sample.before for sample in samples], references),
        after=caption_metrics([sample.after for sample in samples], references),
        samples=tuple(samples),
        proposer_metrics=proposer_metrics,
    )
    if not report.improved:
        return report

    record: dict[str, Any] = {"tuned_from": old.model.name}
    if job.checkpoint is not None:
        record = {**load_checkpoint(job.checkpoint).training, "tuned_from": job.checkpoint.stem}
    if report.captions_improved:
        tensors = adapter.state_dict()
        # Later fine-tuning never holds these videos out, because they would flatter the model.
        trained_on = {hash_video_name(event.video_name) for event in train}
        record |= {
            "data": job.dataset.title,
            "events": len(train),
            "videos": sorted(trained_on.union(record.get("videos", ()))),
            "recipe": asdict(config),
            "base_sha256": old.model.source.sha256,
            "cross_entropy_by_epoch": losses,
            "held_out": {"before": asdict(report.before), "after": asdict(report.after)},
        }
    else:
        settings = old.settings
        tensors = {} if old.adapter is None else old.adapter.state_dict()
    settings = replace(settings, grain=granularity.level, longer_events=granularity.longer_events)
    save_checkpoint(Checkpoint(settings, tensors, record), job.output)
    return report


def _new_settings(old: HfCaptioner, job: FinetuneHfJob) -> HfAdapterConfig:
    """Return settings with blocks, and with the prompt and the frame count of the training."""
    layer_count = len(old.model.layers)
    if layer_count == 0:
        cause = "the layers of its decoder cannot be found, so PAM blocks do not fit"
        raise ModelError(old.model.name, cause, "Fine-tune another model.")
    new_layers = tuple(sorted({max(layer_count - depth, 0) for depth in NEW_BLOCK_DEPTHS}))
    return replace(
        old.settings,
        layers=old.settings.layers or new_layers,
        prompt=job.prompt_context.prompt or old.settings.prompt,
        frames=job.prompt_context.frames_per_event or old.default_frames,
    )


def _probe(video: VideoSource) -> MediaInfo:
    if video.path is None:
        raise UserError(video.name, "the project has no file for it", "Add its video file.")
    return probe(video.path)
