"""The backend of the papers' models: BMT, VTransformer, MART and Transformer-XL."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dvcapp.captioners.checkpoints import VARIANTS_WITH_MARGIN, CheckpointBackend, training_recipe
from dvcapp.core.models import presets
from dvcapp.core.models.config import (
    PLUGIN_PREFIX,
    PaperModelConfig,
    PaperTrainingConfig,
    layer_margins,
)
from dvcapp.core.models.model_info import ModelInfo
from dvcapp.formats.models.checkpoints import PROPOSER


def _describe_header(header: Mapping[str, Any], info: ModelInfo) -> ModelInfo:
    config = presets.apply_overrides(PaperModelConfig(), dict(header["settings"]))
    features: dict[str, str] = {
        modality: f"{kind} ({config.width_of(modality)})"
        for modality, kind in config.features.items()
    }
    recipe = training_recipe(header)
    margins: tuple[float, ...] = ()
    if recipe and config.post_attention in VARIANTS_WITH_MARGIN:
        given_margins = tuple(recipe.get("margins", ()))
        margins = layer_margins(config, PaperTrainingConfig(margins=given_margins))
    info = replace(info, variant=config.post_attention, margins=margins, features=features)
    if not config.is_plugin:
        return replace(info, layers=_pam_layers(config))
    # Training recorded these facts, so that the plug-in need not be imported to learn them.
    network = header["training"]["network"]
    layers = () if config.post_attention == "none" else tuple(map(str, network["layers"]))
    return replace(info, layers=layers, is_recurrent_plugin=bool(network["is_recurrent"]))


def _pam_layers(config: PaperModelConfig) -> tuple[str, ...]:
    """Return the names of the layers that have a post-attention module."""
    if config.post_attention == "none":
        return ()
    if config.architecture == "mart":
        return tuple(f"layer.{index}.memory" for index in range(config.layers))
    # The encoder has cross-attention only where there are two modalities.
    has_encoder_pam = config.encoder_post_attention and len(config.features) > 1
    stacks = ["encoder", "decoder"] if has_encoder_pam else ["decoder"]
    return tuple(
        f"{stack}.{index}.{modality}"
        for stack in stacks
        for index in range(config.layers)
        for modality in config.features
    )


BACKEND = CheckpointBackend(
    title="BMT, VTransformer, MART or Transformer-XL",
    load="dvcapp.engine.loading:load_paper_captioner",
    location_help="a checkpoint from `dvcapp train` or `dvcapp convert`",
    architectures=(*(name for name in presets.PRESETS if name != PROPOSER), PLUGIN_PREFIX),
    describe_header=_describe_header,
    supports_suggestions=True,
    supports_tracing=True,
)
