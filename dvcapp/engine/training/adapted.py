"""Training a checkpoint of the default model on a folder of captioned clips."""

from dataclasses import asdict

from dvcapp.core.messages import TrainJob
from dvcapp.core.protocols import Reporter
from dvcapp.engine.captioners.backbone import Backbone
from dvcapp.engine.checkpoint import Checkpoint, Settings, save_checkpoint
from dvcapp.engine.devices import choose_device, describe_device
from dvcapp.engine.training.adapted_data import choose_captions, prepare
from dvcapp.engine.training.adapted_loop import Recipe, fit
from dvcapp.formats.clips import read_clips


def train(job: TrainJob, reporter: Reporter) -> None:
    """Train on the `train` split alone. Encoded clips are cached, so a second try is quicker."""
    clips = read_clips(job.source, "train")
    settings, recipe = Settings(), Recipe(seed=job.seed)
    device = choose_device(job.machine.device)
    backbone = Backbone(settings, job.machine.library, device, reporter)
    reporter.notice(f"Training on {len(clips)} clips, on {describe_device(device)}.")
    captions = choose_captions(clips, recipe.captions_per_clip, recipe.min_words)
    examples = []
    for done, (clip, texts) in enumerate(zip(clips, captions, strict=True)):
        reporter.progress("Encoding clips", done, len(clips))
        examples.append(prepare(backbone, clip, texts))
    adapter, losses = fit(backbone, examples, recipe, reporter)
    training = {
        "data": job.source.resolve().name,
        "clips": len(clips),
        "recipe": asdict(recipe),
        "pretrained_sha256": backbone.weight_hashes,
        "cross_entropy_by_epoch": losses,
    }
    save_checkpoint(Checkpoint(settings, adapter.state_dict(), training), job.output)
    reporter.notice(f"Cross-entropy by epoch: {', '.join(f'{loss:.3f}' for loss in losses)}")
