"""Training a preset of the default model on a folder of captioned clips."""

from dataclasses import asdict, replace

from dvcapp.core.annotation.prompt_context import EMPTY_PROMPT_CONTEXT
from dvcapp.core.jobs import TrainAdapterJob
from dvcapp.core.progress import NestedReporter, ProgressReporter
from dvcapp.core.time import Span
from dvcapp.engine.checkpoint import AdapterConfig, Checkpoint, save_checkpoint
from dvcapp.engine.devices import choose_device, describe_device
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.smolvlm.backbone import Backbone
from dvcapp.engine.smolvlm.data import (
    CaptionedInputs,
    choose_captions,
    extract_captioned_inputs,
    prepare_examples,
)
from dvcapp.engine.smolvlm.loop import AdapterTrainingConfig, fit_adapter
from dvcapp.formats.annotations.clips import read_clips
from dvcapp.media.probe import probe

PRESETS = {
    "fast": (AdapterConfig(frames=2, max_rows=4, beams=1), AdapterTrainingConfig()),
    "accurate": (
        AdapterConfig(
            base="HuggingFaceTB/SmolVLM2-500M-Video-Instruct",
            max_rows=16,
            layers=(26, 29),
            strength=1.0,
        ),
        AdapterTrainingConfig(frames=2, max_rows=8),
    ),
}


def train(job: TrainAdapterJob, reporter: ProgressReporter) -> None:
    """Train on the `train` split alone. Encoded clips are cached, so a second try is quicker."""
    clips = read_clips(job.source, "train")
    settings, recipe = PRESETS[job.preset]
    recipe, device = replace(recipe, seed=job.seed), choose_device(job.runtime.device)
    backbone = Backbone(
        settings.base, settings.side, FeatureProvider(job.runtime, device), reporter
    )
    reporter.notice(f"Training on {len(clips)} clips, on {describe_device(device)}.")
    captions = choose_captions(clips, recipe.captions_per_clip, recipe.min_words)
    seen_as = replace(settings, frames=recipe.frames, max_rows=recipe.max_rows)
    events: list[CaptionedInputs] = []
    for clip, texts in zip(clips, captions, strict=True):
        counted = NestedReporter(reporter).start_item("Encoding clips", len(events), len(clips))
        media = probe(clip.path)
        whole = Span(0, clip.duration_us or media.duration_us), texts
        events += extract_captioned_inputs(
            backbone, seen_as, media, [whole], EMPTY_PROMPT_CONTEXT, counted
        )
    examples = prepare_examples(backbone, settings, events, reporter)
    adapter, losses = fit_adapter(backbone, settings, examples, recipe, reporter)
    training = {
        "data": job.source.resolve().name,
        "clips": len(clips),
        "recipe": asdict(recipe),
        "pretrained_sha256": backbone.weight_hashes,
        "cross_entropy_by_epoch": losses,
    }
    save_checkpoint(Checkpoint(settings, adapter.state_dict(), training), job.output)
    reporter.notice(f"Cross-entropy by epoch: {', '.join(f'{loss:.3f}' for loss in losses)}")
