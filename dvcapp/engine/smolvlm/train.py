"""Train a built-in model's adapter from scratch, on a folder of captioned clips."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import torch

from dvcapp.core.annotation.prompt_context import EMPTY_PROMPT_CONTEXT
from dvcapp.core.jobs import TrainAdapterJob
from dvcapp.core.progress import NestedReporter, ProgressReporter
from dvcapp.core.time import Span
from dvcapp.engine.checkpoint import AdapterConfig, Checkpoint, save_checkpoint
from dvcapp.engine.devices import choose_device, describe_device
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.smolvlm.backbone import Backbone
from dvcapp.engine.smolvlm.data import CaptionedInputs, choose_captions, extract_captioned_inputs
from dvcapp.engine.smolvlm.distillation import Teacher
from dvcapp.engine.smolvlm.loop import AdapterTrainingConfig, fit_adapter
from dvcapp.formats.clips import Clip, read_clips
from dvcapp.media.probe import probe

# The base models answer this with a plain main clause, which tells what happens.
_PROMPT = "Provide a one-sentence caption for the provided image."

# The settings of each built-in model, and the hyperparameters with which it was trained.
PRESETS = {
    "fast": (
        AdapterConfig(
            prompt=_PROMPT,
            frames=2,
            max_rows=4,
            strength=1.0,
            beams=1,
            longer_events=False,
            proposer_version=2,
        ),
        AdapterTrainingConfig(frames=1, max_rows=1, captions_per_clip=4, epochs=2),
    ),
    "accurate": (
        AdapterConfig(
            base="HuggingFaceTB/SmolVLM2-500M-Video-Instruct",
            prompt=_PROMPT,
            max_rows=16,
            layers=(26, 29),
            strength=1.0,
            length_exponent=0.5,
            longer_events=False,
            proposer_version=2,
        ),
        AdapterTrainingConfig(frames=2, max_rows=4, captions_per_clip=4),
    ),
}


def train_adapter(job: TrainAdapterJob, reporter: ProgressReporter) -> None:
    """Train on the folder's `train` split, and write a checkpoint.

    Encoded clips are cached, so a second run is quicker.
    """
    clips = read_clips(job.source, "train")
    settings, preset_config = PRESETS[job.preset]
    config = replace(preset_config, seed=job.seed)
    device = choose_device(job.runtime.device)
    feature_provider = FeatureProvider(job.runtime, device)
    backbone = Backbone(
        settings.base, settings.side, feature_provider, reporter, _decoder_dtype(device)
    )
    reporter.notice(f"Training on {len(clips)} clips, on {describe_device(device)}.")

    events = _encode_clips(backbone, settings, config, clips, reporter)
    examples = Teacher(backbone, settings).prepare_examples(events, reporter)
    adapter, losses = fit_adapter(backbone, settings, examples, config, reporter)

    training_record = {
        "data": job.source.resolve().name,
        "clips": len(clips),
        "recipe": asdict(config),
        "pretrained_sha256": backbone.weight_hashes,
        "cross_entropy_by_epoch": losses,
    }
    save_checkpoint(Checkpoint(settings, adapter.state_dict(), training_record), job.output)
    loss_list = ", ".join(f"{loss:.3f}" for loss in losses)
    reporter.notice(f"Cross-entropy by epoch: {loss_list}")


def _decoder_dtype(device: torch.device) -> torch.dtype | None:
    """Return bfloat16 on a processor with AMX, where it halves the time, and otherwise None."""
    can_tell = hasattr(torch.cpu, "get_capabilities")  # older versions of torch cannot
    if device.type == "cpu" and can_tell and torch.cpu.get_capabilities().get("amx_bf16"):
        return torch.bfloat16
    return None


def _encode_clips(
    backbone: Backbone,
    settings: AdapterConfig,
    config: AdapterTrainingConfig,
    clips: Sequence[Clip],
    reporter: ProgressReporter,
) -> list[CaptionedInputs]:
    """Make one event of each whole clip, with its best captions."""
    captions_by_clip = choose_captions(clips, config.captions_per_clip, config.min_words)
    # Training looks at fewer frames and rows than drafting does. Every other clip is shown as one
    # frame, as an event in which nothing moves is.
    views = (
        replace(settings, frames=1, max_rows=1),
        replace(settings, frames=config.frames, max_rows=config.max_rows),
    )
    events: list[CaptionedInputs] = []
    for clip, captions in zip(clips, captions_by_clip, strict=True):
        nested = NestedReporter(reporter).start_item("Encoding clips", len(events), len(clips))
        input_settings = views[len(events) % len(views)]
        media = probe(clip.path)
        span = Span(0, clip.duration_us or media.duration_us)
        events.extend(
            extract_captioned_inputs(
                backbone, input_settings, media, [(span, captions)], EMPTY_PROMPT_CONTEXT, nested
            )
        )
    return events
