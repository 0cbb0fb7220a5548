"""Tuning the default model on reviewed events, and judging it on videos that were held out."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from statistics import fmean

from dvcapp.core.dataset import LabelledVideo, VideoSource, hash_video_name
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import FinetuneJob
from dvcapp.core.models.finetune_report import CaptionMetrics, CaptionSample, FinetuneReport
from dvcapp.core.progress import NestedReporter, ProgressReporter
from dvcapp.core.text import word_edit_distance
from dvcapp.core.traces.trials import Trial
from dvcapp.engine.checkpoint import AdapterConfig, Checkpoint, load_checkpoint, save_checkpoint
from dvcapp.engine.devices import choose_device
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.loading import load_captioner
from dvcapp.engine.smolvlm.captioner import PrefilledBatch, SmolVLMCaptioner
from dvcapp.engine.smolvlm.data import CaptionedInputs, extract_captioned_inputs, prepare_examples
from dvcapp.engine.smolvlm.loop import AdapterTrainingConfig, fit_adapter
from dvcapp.engine.smolvlm.tune_proposer import tune_proposer
from dvcapp.media.probe import MediaInfo, probe
from dvcapp.scoring.clips import cider_per_clip

_STEPS = 90  # which sets the number of epochs
_STEPS_WITH_SOUND = 150  # new audio blocks need about 50 to begin hearing
_LEAST_EPOCHS = 3
_MOST_FINISHED = 40  # videos, which is plenty for two numbers


def finetune(job: FinetuneJob, reporter: ProgressReporter) -> FinetuneReport:
    bank = FeatureProvider(job.runtime, choose_device(job.runtime.device))
    old = load_captioner(job.checkpoint, bank, reporter)
    assert isinstance(old, SmolVLMCaptioner)
    everything = (*job.dataset.train, *job.dataset.validation)
    media = dict(_opened([*(video.source for video in everything), *job.finished_videos], reporter))
    train = [video for video in job.dataset.train if video.source.name in media]
    settings = _suited(old, train, [media[video.source.name] for video in train])

    def seen(videos: Sequence[LabelledVideo], stage: str) -> Iterator[tuple[str, CaptionedInputs]]:
        for done, video in enumerate(videos):
            if (own := media.get(video.source.name)) is None:
                continue
            counted = NestedReporter(reporter).start_item(stage, done, len(videos))
            events = [event for event in video.events if event[0].start_us < own.duration_us]
            try:
                for event in extract_captioned_inputs(
                    old.backbone, settings, own, events, job.prompt_context, counted
                ):
                    yield video.source.name, event
            except ModelError:
                raise
            except UserError as error:
                reporter.notice(f"Left out: {error}")

    taught = list(seen(train, "Looking at reviewed videos"))
    held = list(seen(job.dataset.validation, "Looking at held-out videos"))
    if not taught or not held:
        raise UserError(job.source, "too few of its videos can be read", "Check their files.")
    events = [(scene, [_ended(text) for text in texts]) for _, (scene, texts) in taught]
    steps = _STEPS_WITH_SOUND if settings.hears else _STEPS
    epochs = max(
        round(steps / math.ceil(len(events) / AdapterTrainingConfig.clips_per_step)), _LEAST_EPOCHS
    )
    recipe = AdapterTrainingConfig(settings.frames, settings.max_rows, epochs=epochs, seed=job.seed)
    examples = prepare_examples(old.backbone, settings, events, reporter)
    adapter, losses = fit_adapter(
        old.backbone, settings, examples, recipe, reporter, old.adapter.state_dict()
    )
    del examples
    new = SmolVLMCaptioner(old.backbone, settings, adapter)
    before, after, samples = _judge(old, new, [event for _, event in held], reporter)

    grain, lengths = (old.settings.grain, old.settings.longer_events), None
    finished = [(each, media[each.name]) for each in job.finished_videos if each.name in media]
    if len(finished) > 1:
        found, lengths = tune_proposer(bank, finished[:_MOST_FINISHED], grain, reporter)
        grain = found if lengths.improved else grain
    held_videos = len({name for name, _ in held})
    lesson = FinetuneReport(
        len(events), held_videos, before, after, samples, lengths, settings.hears
    )
    if lesson.improved:
        parent = load_checkpoint(job.checkpoint)
        training = {**parent.training, "tuned_from": job.checkpoint.stem}
        if lesson.captions_improved:
            known = parent.training.get("videos")
            marks = {
                *(known if isinstance(known, list) else ()),
                *(hash_video_name(n) for n, _ in taught),
            }
            training = {
                "tuned_from": job.checkpoint.stem,
                "data": job.dataset.title,
                "events": len(events),
                "videos": sorted(marks),
                "recipe": asdict(recipe),
                "pretrained_sha256": old.backbone.weight_hashes,
                "cross_entropy_by_epoch": losses,
                "held_out": {"before": asdict(before), "after": asdict(after)},
            }
        kept = new if lesson.captions_improved else old
        final = replace(kept.settings, grain=grain[0], longer_events=grain[1])
        save_checkpoint(Checkpoint(final, kept.adapter.state_dict(), training), job.output)
    return lesson


def _opened(
    videos: Iterable[VideoSource], reporter: ProgressReporter
) -> Iterator[tuple[str, MediaInfo]]:
    for name, path in {each.name: each.path for each in videos if each.path}.items():
        try:
            yield name, probe(path)
        except UserError as error:
            reporter.notice(f"Left out: {error}")


def _suited(
    old: SmolVLMCaptioner, videos: Sequence[LabelledVideo], media: Sequence[MediaInfo]
) -> AdapterConfig:
    """Return settings that follow the style of most captions, and that hear if there is sound."""
    texts = [text for video in videos for _, captions in video.events for text in captions]
    depth = old.backbone.decoder.num_layers
    return replace(
        old.settings,
        layers=old.settings.layers or tuple(sorted({max(depth - 6, 0), max(depth - 3, 0)})),
        strength=AdapterTrainingConfig.strength,
        hears=old.settings.hears or any(each.has_audio for each in media),
        capital=2 * sum(text[:1].islower() for text in texts) <= len(texts),
        full_stop=2 * sum(text.endswith(".") for text in texts) >= len(texts),
    )


def _ended(text: str) -> str:
    """The model always ends on a full stop, which a style without one leaves out afterwards."""
    return re.sub(r"[.!?\s]*$", ".", text, count=1)


def _judge(
    old: SmolVLMCaptioner,
    new: SmolVLMCaptioner,
    events: Sequence[CaptionedInputs],
    reporter: ProgressReporter,
) -> tuple[CaptionMetrics, CaptionMetrics, tuple[CaptionSample, ...]]:
    counted, samples = NestedReporter(reporter), list[CaptionSample]()

    def work(some: Sequence[CaptionedInputs]) -> Iterator[CaptionSample]:
        counted.start_item("Comparing the two models", len(samples), len(events))
        batch = PrefilledBatch(
            new.backbone, [scene for scene, _ in some], new.settings.prompt, counted
        )
        drafts = (captioner.generate(batch, Trial(())) for captioner in (old, new))
        for (_, texts), first, second in zip(some, *drafts, strict=True):
            yield CaptionSample(texts[0], first.text, second.text)

    for sample in new.batcher.run(work, events, reporter):
        samples.append(sample)
    references = [texts for _, texts in events]
    before = caption_metrics([sample.before for sample in samples], references)
    return before, caption_metrics([sample.after for sample in samples], references), tuple(samples)


def caption_metrics(drafts: Sequence[str], references: Sequence[Sequence[str]]) -> CaptionMetrics:
    pairs = zip(drafts, references, strict=True)
    edits = (min(word_edit_distance(draft, text) for text in texts) for draft, texts in pairs)
    return CaptionMetrics(fmean(cider_per_clip(drafts, references)), fmean(edits))
