"""Load an `hf:` model, or a checkpoint of PAM blocks together with the model that it adapts."""

from dataclasses import asdict
from pathlib import Path

from dvcapp.core.errors import ModelError
from dvcapp.core.models.hf_adapter import HfAdapterConfig
from dvcapp.engine.captioners.base import EngineLoadContext
from dvcapp.engine.checkpoint import load_checkpoint, load_weights_strict
from dvcapp.engine.hf.adapter import HfAdapter
from dvcapp.engine.hf.captioner import HfCaptioner
from dvcapp.engine.hf.model import HfModel
from dvcapp.engine.pretrained import LocalModel
from dvcapp.engine.proposers.change_points import proposer_config
from dvcapp.formats.models.checkpoints import REMEDY
from dvcapp.system import hub_models


def load_model(context: EngineLoadContext) -> HfCaptioner:
    """Load the repository or the folder that the user has named, and download it if need be."""
    pretrained_dir = context.feature_provider.runtime.pretrained_dir
    folder = hub_models.find_or_download(context.location, pretrained_dir, context.reporter)
    source = LocalModel(context.location, folder)
    model = HfModel(source, context.feature_provider.device, context.reporter)
    return _describe(HfCaptioner(model, HfAdapterConfig(base=context.location)), context)


def load_adapted_model(context: EngineLoadContext) -> HfCaptioner:
    """Load a checkpoint. It may come from anyone, so its base model is never downloaded."""
    path = Path(context.location)
    checkpoint = load_checkpoint(path)
    settings = checkpoint.settings
    assert isinstance(settings, HfAdapterConfig)
    folder = hub_models.find(settings.base, context.feature_provider.runtime.pretrained_dir)
    if folder is None:
        cause = f"its base model, {settings.base}, is not here or was never chosen on this machine"
        remedy = (
            "A checkpoint downloads nothing by itself. If you want that model, draft once with "
            f"hf:{settings.base}, or name the folder above it with --pretrained."
        )
        raise ModelError(path, cause, remedy)
    source = LocalModel(settings.base, folder)
    model = HfModel(source, context.feature_provider.device, context.reporter)

    adapter = None
    if settings.layers:
        if max(settings.layers) >= len(model.layers):
            cause = (
                f"it has a block before layer {max(settings.layers)}, which its base model lacks"
            )
            raise ModelError(path, cause, REMEDY)
        adapter = HfAdapter(model, settings)
        load_weights_strict(adapter, checkpoint.tensors, path)
        if checkpoint.training.get("base_sha256") != source.sha256:
            context.warn(
                f"{path.name} was trained on other weights than {source.public_name} has here, so "
                "its drafts may be worse. Fine-tune that model again."
            )
    return _describe(HfCaptioner(model, settings, adapter), context)


def _describe(captioner: HfCaptioner, context: EngineLoadContext) -> HfCaptioner:
    """Tell the pipeline what runs record of the captioner, and how to propose its events."""
    settings = captioner.settings
    # A project may be shared, so it records the name of a user's folder and not its path.
    recorded = {"base": captioner.model.source.public_name, "frames": captioner.default_frames}
    context.provenance = {**captioner.model.provenance, "settings": asdict(settings) | recorded}
    context.default_prompt = settings.prompt
    context.proposer_config = proposer_config(
        settings.proposer_version, settings.grain, settings.longer_events
    )
    return captioner
