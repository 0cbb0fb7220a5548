"""Fine-tune the default model on reviewed events, and evaluate it on held-out videos.

The adapter and the proposer's granularity are tuned separately, and each change is kept only if it
scores better than what it would replace.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean

from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.dataset import LabelledVideo, hash_video_name
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import FinetuneJob
from dvcapp.core.models.finetune_report import (
    CaptionMetrics,
    CaptionSample,
    FinetuneReport,
    ProposerMetrics,
)
from dvcapp.core.progress import NestedReporter, ProgressReporter
from dvcapp.core.text import word_edit_distance
from dvcapp.core.traces.trials import Trial
from dvcapp.engine.captioners.base import EngineLoadContext
from dvcapp.engine.checkpoint import AdapterConfig, Checkpoint, load_checkpoint, save_checkpoint
from dvcapp.engine.devices import choose_device
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.loading import load_smolvlm_captioner
from dvcapp.engine.smolvlm.backbone import Backbone
from dvcapp.engine.smolvlm.captioner import SmolVLMCaptioner
from dvcapp.engine.smolvlm.data import CaptionedInputs, extract_captioned_inputs, prepare_examples
from dvcapp.engine.smolvlm.loop import AdapterTrainingConfig, fit_adapter
from dvcapp.engine.smolvlm.prefill import PrefilledBatch
from dvcapp.engine.smolvlm.tune_proposer import Granularity, tune_proposer
from dvcapp.media.probe import MediaInfo, probe
from dvcapp.scoring.metrics import cider_per_caption

_TARGET_STEPS = 90  # the number of epochs is chosen to come near this
_TARGET_STEPS_WITH_AUDIO = 150  # new audio blocks need about 50 steps before they have an effect
_MIN_EPOCHS = 3
_MIN_PROPOSER_VIDEOS = 2
_MAX_PROPOSER_VIDEOS = 40  # which is plenty for choosing two settings
# A base model that has no blocks yet gets them this many layers below the top of its decoder.
_NEW_BLOCK_DEPTHS = (6, 3)


@dataclass(frozen=True)
class _EncodedSplit:
    """The events of the training or the held-out videos, and the videos that they came from."""

    events: list[CaptionedInputs]
    video_names: set[str]


def finetune(job: FinetuneJob, reporter: ProgressReporter) -> FinetuneReport:
    """Fine-tune the job's checkpoint, and write `job.output` if the result is an improvement."""
    feature_provider = FeatureProvider(job.runtime, choose_device(job.runtime.device))
    old = load_smolvlm_captioner(EngineLoadContext(str(job.checkpoint), feature_provider, reporter))
    media_by_name = _probe_videos(job, reporter)
    settings = _settings_for_data(old, job.dataset.train, media_by_name)

    encoder = _SplitEncoder(old.backbone, settings, media_by_name, job.prompt_context, reporter)
    train = encoder.encode(job.dataset.train, "Encoding reviewed videos")
    held_out = encoder.encode(job.dataset.validation, "Encoding held-out videos")
    if not train.events or not held_out.events:
        raise UserError(job.source, "too few of its videos can be read", "Check their files.")

    config = _training_config(settings, len(train.events), job.seed)
    new, losses = _train(old, settings, config, train.events, reporter)
    samples = _draft_with_both(old, new, held_out.events, reporter)
    references = [event.captions for event in held_out.events]
    granularity, proposer_metrics = _choose_granularity(old, job, media_by_name, reporter)
    report = FinetuneReport(
        events=len(train.events),
        held_out_videos=len(held_out.video_names),
        before=caption_metrics([sample.before for sample in samples], references),
        after=caption_metrics([sample.after for sample in samples], references),
        samples=tuple(samples),
        proposer_metrics=proposer_metrics,
        uses_audio=settings.hears,
    )
    if not report.improved:
        return report

    parent_record = load_checkpoint(job.checkpoint).training
    if report.captions_improved:
        kept = new
        training_record = {
            "tuned_from": job.checkpoint.stem,
            "data": job.dataset.title,
            "events": len(train.events),
            "videos": _trained_video_hashes(parent_record, train.video_names),
            "recipe": asdict(config),
            "pretrained_sha256": old.backbone.weight_hashes,
            "cross_entropy_by_epoch": losses,
            "held_out": {"before": asdict(report.before), "after": asdict(report.after)},
        }
    else:
        kept = old
        training_record = {**parent_record, "tuned_from": job.checkpoint.stem}
    final_settings = replace(
        kept.settings, grain=granularity.level, longer_events=granularity.longer_events
    )
    checkpoint = Checkpoint(final_settings, kept.adapter.state_dict(), training_record)
    save_checkpoint(checkpoint, job.output)
    return report


def _probe_videos(job: FinetuneJob, reporter: ProgressReporter) -> dict[str, MediaInfo]:
    """Probe every video of the job, by name. One that cannot be read is left out with a notice."""
    videos = [video.source for video in (*job.dataset.train, *job.dataset.validation)]
    videos += job.finished_videos
    path_by_name = {video.name: video.path for video in videos if video.path is not None}
    media_by_name = {}
    for name, path in path_by_name.items():
        try:
            media_by_name[name] = probe(path)
        except UserError as error:
            reporter.notice(f"Left out: {error}")
    return media_by_name


def _settings_for_data(
    old: SmolVLMCaptioner, videos: Sequence[LabelledVideo], media_by_name: Mapping[str, MediaInfo]
) -> AdapterConfig:
    """Return the new model's settings.

    It follows the capitals and full stops of most captions, and gets audio blocks if any training
    video has sound.
    """
    readable = [video for video in videos if video.source.name in media_by_name]
    has_audio = any(media_by_name[video.source.name].has_audio for video in readable)
    texts = [text for video in readable for _, captions in video.events for text in captions]
    lower_case_count = sum(text[:1].islower() for text in texts)
    full_stop_count = sum(text.endswith(".") for text in texts)

    layers = old.settings.layers
    if not layers:
        num_layers = old.backbone.decoder.num_layers
        layers = tuple(sorted({max(num_layers - depth, 0) for depth in _NEW_BLOCK_DEPTHS}))
    return replace(
        old.settings,
        layers=layers,
        strength=AdapterTrainingConfig.strength,
        hears=old.settings.hears or has_audio,
        capital=lower_case_count <= len(texts) / 2,
        full_stop=full_stop_count >= len(texts) / 2,
    )


@dataclass(frozen=True)
class _SplitEncoder:
    """Extracts the model's inputs for the events of labelled videos."""

    backbone: Backbone
    settings: AdapterConfig
    media_by_name: Mapping[str, MediaInfo]
    prompt_context: PromptContext
    reporter: ProgressReporter

    def encode(self, videos: Sequence[LabelledVideo], stage: str) -> _EncodedSplit:
        """Encode the readable videos. One that fails partway gives the events before that point."""
        readable = [video for video in videos if video.source.name in self.media_by_name]
        split = _EncodedSplit(events=[], video_names=set())
        for done, video in enumerate(readable):
            nested = NestedReporter(self.reporter).start_item(stage, done, len(readable))
            try:
                for event in self._encode_video(video, nested):
                    split.events.append(event)
                    split.video_names.add(video.source.name)
            except ModelError:
                raise  # the model is at fault, so every other video would fail too
            except UserError as error:
                self.reporter.notice(f"Left out: {error}")
        return split

    def _encode_video(
        self, video: LabelledVideo, reporter: ProgressReporter
    ) -> Iterator[CaptionedInputs]:
        media = self.media_by_name[video.source.name]
        events = [
            (span, texts) for span, texts in video.events if span.start_us < media.duration_us
        ]
        return extract_captioned_inputs(
            self.backbone, self.settings, media, events, self.prompt_context, reporter
        )


def _training_config(settings: AdapterConfig, event_count: int, seed: int) -> AdapterTrainingConfig:
    target_steps = _TARGET_STEPS_WITH_AUDIO if settings.hears else _TARGET_STEPS
    steps_per_epoch = math.ceil(event_count / AdapterTrainingConfig.clips_per_step)
    epochs = max(round(target_steps / steps_per_epoch), _MIN_EPOCHS)
    return AdapterTrainingConfig(
        frames=settings.frames, max_rows=settings.max_rows, epochs=epochs, seed=seed
    )


def _train(
    old: SmolVLMCaptioner,
    settings: AdapterConfig,
    config: AdapterTrainingConfig,
    events: Sequence[CaptionedInputs],
    reporter: ProgressReporter,
) -> tuple[SmolVLMCaptioner, list[float]]:
    """Return a captioner trained onwards from the old one's weights, and each epoch's loss."""
    ended_events = [
        CaptionedInputs(event.inputs, [_with_full_stop(caption) for caption in event.captions])
        for event in events
    ]
    examples = prepare_examples(old.backbone, settings, ended_events, reporter)
    adapter, losses = fit_adapter(
        old.backbone, settings, examples, config, reporter, old.adapter.state_dict()
    )
    return SmolVLMCaptioner(old.backbone, settings, adapter), losses


def _with_full_stop(caption: str) -> str:
    """End a caption with exactly one full stop.

    Decoding always stops at a full stop. For a style that has none, it is removed afterwards.
    """
    return re.sub(r"[.!?\s]*$", ".", caption, count=1)


def _draft_with_both(
    old: SmolVLMCaptioner,
    new: SmolVLMCaptioner,
    events: Sequence[CaptionedInputs],
    reporter: ProgressReporter,
) -> list[CaptionSample]:
    """Caption each event with both models, which share one prefill of its prompt."""
    nested = NestedReporter(reporter)
    samples: list[CaptionSample] = []
    plain_decoding = Trial(spans=())

    def draft_batch(batch_events: Sequence[CaptionedInputs]) -> Iterator[CaptionSample]:
        nested.start_item("Comparing the two models", len(samples), len(events))
        inputs = [event.inputs for event in batch_events]
        batch = PrefilledBatch(new.backbone, inputs, new.settings, nested)
        old_drafts = old.generate(batch, plain_decoding)
        new_drafts = new.generate(batch, plain_decoding)
        for event, old_draft, new_draft in zip(batch_events, old_drafts, new_drafts, strict=True):
            yield CaptionSample(
                reviewed=event.captions[0], before=old_draft.text, after=new_draft.text
            )

    for sample in new.batcher.run(draft_batch, events, reporter):
        samples.append(sample)  # one at a time, since the progress report counts them
    return samples


def caption_metrics(drafts: Sequence[str], references: Sequence[Sequence[str]]) -> CaptionMetrics:
    """Return the drafts' mean CIDEr, and their mean word edit distance to the nearest reference."""
    edit_distances = [
        min(word_edit_distance(draft, caption) for caption in captions)
        for draft, captions in zip(drafts, references, strict=True)
    ]
    cider = fmean(cider_per_caption(drafts, references))
    return CaptionMetrics(cider=cider, edits=fmean(edit_distances))


def _choose_granularity(
    old: SmolVLMCaptioner,
    job: FinetuneJob,
    media_by_name: Mapping[str, MediaInfo],
    reporter: ProgressReporter,
) -> tuple[Granularity, ProposerMetrics | None]:
    """Return the granularity to keep, and its metrics if enough videos are finished to tune it."""
    current = Granularity(old.settings.grain, old.settings.longer_events)
    finished = [
        (video, media_by_name[video.name])
        for video in job.finished_videos
        if video.name in media_by_name
    ]
    if len(finished) < _MIN_PROPOSER_VIDEOS:
        return current, None
    tuned, metrics = tune_proposer(
        old.backbone.feature_provider,
        finished[:_MAX_PROPOSER_VIDEOS],
        old.settings.proposer_version,
        current,
        reporter,
    )
    if metrics.improved:
        return tuned, metrics
    return current, metrics


def _trained_video_hashes(
    parent_record: Mapping[str, object], video_names: Iterable[str]
) -> list[str]:
    """Return the hashed names of all the videos that this model or an ancestor was trained on.

    Later fine-tuning never holds these out, because they would flatter the model.
    """
    hashes = {hash_video_name(name) for name in video_names}
    inherited = parent_record.get("videos")
    if isinstance(inherited, list):
        hashes.update(inherited)
    return sorted(hashes)
