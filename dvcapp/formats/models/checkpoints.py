"""Read the header of a checkpoint, without importing torch."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from dvcapp.core.errors import ModelError, error_summary
from dvcapp.core.models.config import PLUGIN_PREFIX
from dvcapp.core.models.presets import PRESETS

FORMAT_VERSION = 1
# Architecture names, as headers store them.
ADAPTED = "adapted"  # SmolVLM2 with PAM blocks
HF_ADAPTED = "hf-adapted"  # any model of transformers with PAM blocks
PROPOSER = "bmt-proposer"  # BMT's proposal generator
REMEDY = "Choose a built-in model, or a file written by `dvcapp train` or `dvcapp convert`."


def read_header(path: Path) -> dict[str, Any]:
    """Return the JSON that a checkpoint keeps in its safetensors metadata.

    Raises `ModelError` if the file is damaged, was not written by dvcapp, or is too new.
    """
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
        header = json.loads(metadata.get("dvcapp", "null"))
        if not isinstance(header, dict):
            raise ModelError(path, "it is not a dvcapp checkpoint", REMEDY)
        known = (ADAPTED, HF_ADAPTED, PLUGIN_PREFIX, *PRESETS)
        if header["format"] > FORMAT_VERSION or architecture_of(header) not in known:
            raise ModelError(path, "a newer dvcapp wrote this checkpoint", "Update dvcapp.")
    except (OSError, SafetensorError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged_checkpoint_error(path, error) from error
    return header


def architecture_of(header: dict[str, Any]) -> str:
    """Return a header's architecture or, for the network of any plug-in, `PLUGIN_PREFIX`."""
    architecture = str(header["architecture"])
    return PLUGIN_PREFIX if architecture.startswith(PLUGIN_PREFIX) else architecture


def damaged_checkpoint_error(path: Path, error: Exception) -> ModelError:
    cause = f"it is not a checkpoint, or it is damaged ({error_summary(error)})"
    return ModelError(path, cause, REMEDY)
