"""Training a preset of the default model on a folder of captioned clips."""

from dataclasses import asdict, replace

from dvcapp.core.annotation.prompt_context import NO_HINTS
from dvcapp.core.jobs import TrainJob
from dvcapp.core.progress import Counted, Reporter
from dvcapp.core.time import Span
from dvcapp.engine.checkpoint import Checkpoint, Settings, save_checkpoint
from dvcapp.engine.devices import choose_device, describe_device
from dvcapp.engine.extractors.provider import Bank
from dvcapp.engine.smolvlm.backbone import Backbone
from dvcapp.engine.smolvlm.data import Captioned, choose_captions, prepare, scenes_of
from dvcapp.engine.smolvlm.loop import Recipe, fit
from dvcapp.formats.annotations.clips import read_clips
from dvcapp.media.probe import probe

PRESETS = {
    "fast": (Settings(frames=2, max_rows=4, beams=1), Recipe()),
    "accurate": (
        Settings(
            base="HuggingFaceTB/SmolVLM2-500M-Video-Instruct",
            max_rows=16,
            layers=(26, 29),
            strength=1.0,
        ),
        Recipe(frames=2, max_rows=8),
    ),
}


def train(job: TrainJob, reporter: Reporter) -> None:
    """Train on the `train` split alone. Encoded clips are cached, so a second try is quicker."""
    clips = read_clips(job.source, "train")
    settings, recipe = PRESETS[job.preset]
    recipe, device = replace(recipe, seed=job.seed), choose_device(job.machine.device)
    backbone = Backbone(settings.base, settings.side, Bank(job.machine, device), reporter)
    reporter.notice(f"Training on {len(clips)} clips, on {describe_device(device)}.")
    captions = choose_captions(clips, recipe.captions_per_clip, recipe.min_words)
    seen_as = replace(settings, frames=recipe.frames, max_rows=recipe.max_rows)
    events: list[Captioned] = []
    for clip, texts in zip(clips, captions, strict=True):
        counted = Counted(reporter).move("Encoding clips", len(events), len(clips))
        media = probe(clip.path)
        whole = Span(0, clip.duration_us or media.duration_us), texts
        events += scenes_of(backbone, seen_as, media, [whole], NO_HINTS, counted)
    examples = prepare(backbone, settings, events, reporter)
    adapter, losses = fit(backbone, settings, examples, recipe, reporter)
    training = {
        "data": job.source.resolve().name,
        "clips": len(clips),
        "recipe": asdict(recipe),
        "pretrained_sha256": backbone.weight_hashes,
        "cross_entropy_by_epoch": losses,
    }
    save_checkpoint(Checkpoint(settings, adapter.state_dict(), training), job.output)
    reporter.notice(f"Cross-entropy by epoch: {', '.join(f'{loss:.3f}' for loss in losses)}")
