"""The backend of the default model: SmolVLM2 with an adapter of PAM blocks."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dvcapp.captioners.checkpoints import VARIANTS_WITH_MARGIN, CheckpointBackend, training_recipe
from dvcapp.core.models.model_info import UNTRAINED_SUFFIX, WHISPER_WIDTH, ModelInfo, layer_name
from dvcapp.formats.models.checkpoints import ADAPTED

_DINOV2_WIDTH = 768  # its class token, concatenated with the mean of its patch tokens


def _describe_header(header: Mapping[str, Any], info: ModelInfo) -> ModelInfo:
    settings = header["settings"]
    features = {"visual": f"dinov2 ({_DINOV2_WIDTH})"}
    if settings.get("hears"):
        features["audio"] = f"whisper ({WHISPER_WIDTH})"
    layers = tuple(
        layer_name(index, modality) for index in settings["layers"] for modality in features
    )
    if not layers:  # the base model alone, of which no part is untrained
        return replace(info, name=info.name.removesuffix(UNTRAINED_SUFFIX), features=features)

    recipe = training_recipe(header)
    variant = recipe.get("loss", "pam")
    margins: tuple[float, ...] = ()
    if variant in VARIANTS_WITH_MARGIN:
        margins = tuple(recipe.get("margin", 0) for _ in layers)
    return replace(info, variant=variant, margins=margins, features=features, layers=layers)


BACKEND = CheckpointBackend(
    title="SmolVLM2 with PAM",
    load="dvcapp.engine.loading:load_smolvlm_captioner",
    location_help="a built-in model's name, a checkpoint or a SmolVLM2 folder",
    architectures=(ADAPTED,),
    describe_header=_describe_header,
    supports_suggestions=True,
    supports_prompt_context=True,
    supports_prompts=True,
    writes_one_english_sentence=True,
    drafts_ahead=True,
    supports_fields=True,
    supports_tracing=True,
    supports_finetuning=True,
)
