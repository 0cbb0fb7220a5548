"""Translates the configurations in the authors' checkpoints into a `PaperModelConfig`.

Both functions raise `KeyError` for a missing setting and `ValueError` for an unsupported one.
"""

from collections.abc import Mapping
from typing import Any

from dvcapp.core.features import FEATURE_KINDS
from dvcapp.core.models import presets
from dvcapp.core.models.config import XL_ARCHITECTURES, PaperModelConfig

_FEATURE_KIND_BY_WIDTH = {3072: "app-mot", 1152: "coot"}
_BMT_MODALITY_NAMES = {"audio": "audio", "visual": "video"}


def convert_bmt_config(
    config: Mapping[str, Any], anchors: Mapping[str, Any] | None
) -> PaperModelConfig:
    """Convert the configuration of a BMT captioner or, with `anchors`, of a proposal generator."""
    if config["modality"] != "audio_video" or config.get("use_linear_embedder"):
        raise ValueError("only the bi-modal model without a linear embedder is supported")
    overrides = {
        "audio_width": config["d_aud"],
        "visual_width": config["d_vid"],
        "width": config["d_model"],
        "heads": config["H"],
        "layers": config["N"],
        "dropout": config["dout_p"],
    }
    if anchors is None:
        overrides["word_width"] = config["d_model_caps"]
        overrides["text_slots"] = config["max_len"] + 1  # with the start token
        return _preset_with("bmt", overrides)

    for modality, bmt_name in _BMT_MODALITY_NAMES.items():
        overrides[f"{modality}_anchors"] = anchors[bmt_name]
        overrides[f"{modality}_kernels"] = config["kernel_sizes"][bmt_name]
        overrides[f"{modality}_stride"] = config["strides"][bmt_name]
        overrides[f"{modality}_head_widths"] = config[f"conv_layers_{bmt_name}"]
    window_s = config["pad_feats_up_to"]["video"] * config["strides"]["video"]
    overrides["window"] = round(window_s, 6)
    return _preset_with("bmt-proposer", overrides)


def convert_mart_config(
    architecture: str, config: Mapping[str, Any], visual_kind: str | None
) -> PaperModelConfig:
    """Convert the configuration of MART, VTransformer or Transformer-XL.

    Without `visual_kind`, the kind of visual features is inferred from their width.
    """
    feature_width = config["video_feature_size"]
    if not visual_kind:
        if feature_width not in _FEATURE_KIND_BY_WIDTH:
            raise ValueError(
                f"no published features are {feature_width} wide, so name them with --visual"
            )
        visual_kind = _FEATURE_KIND_BY_WIDTH[feature_width]
    if visual_kind.lower() not in FEATURE_KINDS:  # no stride is known for other features
        raise ValueError(f"--visual must name a built-in kind of features, not {visual_kind}")
    overrides = {
        "visual": visual_kind,
        "visual_width": feature_width,
        "width": config["hidden_size"],
        "heads": config["num_attention_heads"],
        "layers": config["num_hidden_layers"],
        "dropout": config["hidden_dropout_prob"],
        "video_slots": config["max_v_len"],
        "text_slots": config["max_t_len"],
    }
    if architecture not in XL_ARCHITECTURES:
        overrides["inner"] = config["intermediate_size"]
    if architecture != "vtransformer":
        overrides["word_width"] = config["word_vec_size"]
    if architecture == "mart":
        overrides["memory_cells"] = config["n_memory_cells"]
    return _preset_with(architecture, overrides)


def _preset_with(architecture: str, overrides: Mapping[str, Any]) -> PaperModelConfig:
    model_config, _ = presets.PRESETS[architecture]
    return presets.apply_overrides(model_config, overrides)
