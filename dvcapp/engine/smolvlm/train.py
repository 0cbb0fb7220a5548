"""Train a built-in model's adapter from scratch, on a folder of captioned clips."""

from collections.abc import Sequence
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
from dvcapp.formats.clips import Clip, read_clips
from dvcapp.media.probe import probe

_PEOPLE_PROMPT = "Briefly describe what is happening, in ten words."
# The settings of each built-in model, and the hyperparameters with which it was trained.
PRESETS = {
    "fast": (
        AdapterConfig(
            prompt="Provide a one-sentence caption for the provided image.",
            people_prompt=_PEOPLE_PROMPT,
            frames=2,
            max_rows=4,
            strength=0.5,
            beams=1,
            longer_events=False,
            proposer_version=2,
        ),
        AdapterTrainingConfig(),
    ),
    "accurate": (
        AdapterConfig(
            base="HuggingFaceTB/SmolVLM2-500M-Video-Instruct",
            prompt="Briefly describe what is visible, in ten words.",
            people_prompt=_PEOPLE_PROMPT,
            max_rows=16,
            layers=(26, 29),
            strength=0.6,
            longer_events=False,
            proposer_version=2,
        ),
        AdapterTrainingConfig(frames=2, max_rows=8),
    ),
}
# The blocks are trained under this prompt at full strength. Drafting that way also brings out the
# training captions' habits, such as a man in every scene, so each preset drafts with its own
# prompts and weaker blocks. docs/model.md has the measurements.
_TRAINING_PROMPT = "Describe what happens in this video in one sentence."


def train_adapter(job: TrainAdapterJob, reporter: ProgressReporter) -> None:
    """Train on the folder's `train` split, and write a checkpoint.

    Encoded clips are cached, so a second run is quicker.
    """
    clips = read_clips(job.source, "train")
    settings, preset_config = PRESETS[job.preset]
    config = replace(preset_config, seed=job.seed)
    device = choose_device(job.runtime.device)
    feature_provider = FeatureProvider(job.runtime, device)
    backbone = Backbone(settings.base, settings.side, feature_provider, reporter)
    reporter.notice(f"Training on {len(clips)} clips, on {describe_device(device)}.")

    events = _encode_clips(backbone, settings, config, clips, reporter)
    training_settings = replace(settings, prompt=_TRAINING_PROMPT, people_prompt="")
    examples = prepare_examples(backbone, training_settings, events, reporter)
    adapter, losses = fit_adapter(backbone, settings, examples, config, reporter)

    training_record = {
        "data": job.source.resolve().name,
        "clips": len(clips),
        "prompt": _TRAINING_PROMPT,
        "recipe": asdict(config),
        "pretrained_sha256": backbone.weight_hashes,
        "cross_entropy_by_epoch": losses,
    }
    save_checkpoint(Checkpoint(settings, adapter.state_dict(), training_record), job.output)
    loss_list = ", ".join(f"{loss:.3f}" for loss in losses)
    reporter.notice(f"Cross-entropy by epoch: {loss_list}")


def _encode_clips(
    backbone: Backbone,
    settings: AdapterConfig,
    config: AdapterTrainingConfig,
    clips: Sequence[Clip],
    reporter: ProgressReporter,
) -> list[CaptionedInputs]:
    """Make one event of each whole clip, with its best captions."""
    captions_by_clip = choose_captions(clips, config.captions_per_clip, config.min_words)
    # Training may look at more or fewer frames and rows than drafting does.
    input_settings = replace(settings, frames=config.frames, max_rows=config.max_rows)
    events: list[CaptionedInputs] = []
    for clip, captions in zip(clips, captions_by_clip, strict=True):
        nested = NestedReporter(reporter).start_item("Encoding clips", len(events), len(clips))
        media = probe(clip.path)
        span = Span(0, clip.duration_us or media.duration_us)
        events.extend(
            extract_captioned_inputs(
                backbone, input_settings, media, [(span, captions)], EMPTY_PROMPT_CONTEXT, nested
            )
        )
    return events
