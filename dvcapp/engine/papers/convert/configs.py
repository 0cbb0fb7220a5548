"""The authors' configurations as designs. Raises `KeyError` or `ValueError` on anything else."""

from collections.abc import Mapping
from typing import Any

from dvcapp.core.models import presets
from dvcapp.core.models.config import PaperModelConfig

_BY_WIDTH = {3072: "app-mot", 1152: "coot"}


def convert_bmt_config(
    config: Mapping[str, Any], anchors: Mapping[str, Any] | None
) -> PaperModelConfig:
    """With `anchors`, it is a proposal generator."""
    if config["modality"] != "audio_video" or config.get("use_linear_embedder"):
        raise ValueError("only the bi-modal model without a linear embedder is supported")
    values = {
        "audio_width": config["d_aud"],
        "visual_width": config["d_vid"],
        "width": config["d_model"],
        "heads": config["H"],
        "layers": config["N"],
        "dropout": config["dout_p"],
    }
    if anchors is None:
        values |= {"word_width": config["d_model_caps"], "text_slots": config["max_len"] + 1}
        return presets.apply_overrides(presets.PRESETS["bmt"][0], values)
    for ours, theirs in (("audio", "audio"), ("visual", "video")):
        values[f"{ours}_anchors"] = anchors[theirs]
        values[f"{ours}_kernels"] = config["kernel_sizes"][theirs]
        values[f"{ours}_stride"] = config["strides"][theirs]
        values[f"{ours}_head_widths"] = config[f"conv_layers_{theirs}"]
    values["window"] = round(config["pad_feats_up_to"]["video"] * config["strides"]["video"], 6)
    return presets.apply_overrides(presets.PRESETS["bmt-proposer"][0], values)


def convert_mart_config(
    architecture: str, config: Mapping[str, Any], visual: str | None
) -> PaperModelConfig:
    """Unless `visual` names the features, their width tells which they are."""
    width = config["video_feature_size"]
    if not (visual := visual or _BY_WIDTH.get(width)):
        raise ValueError(f"no published features are {width} wide, so name them with --visual")
    values = {
        "visual": visual,
        "visual_width": width,
        "width": config["hidden_size"],
        "inner": config["intermediate_size"],
        "heads": config["num_attention_heads"],
        "layers": config["num_hidden_layers"],
        "dropout": config["hidden_dropout_prob"],
        "video_slots": config["max_v_len"],
        "text_slots": config["max_t_len"],
    }
    if architecture == "mart":
        values |= {"word_width": config["word_vec_size"], "memory_cells": config["n_memory_cells"]}
    return presets.apply_overrides(presets.PRESETS[architecture][0], values)
