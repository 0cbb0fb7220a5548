"""The header of a checkpoint, which can be read without torch."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from dvcapp.core.errors import ModelError, error_summary
from dvcapp.core.models.model_info import STANDALONE_ARCHITECTURES
from dvcapp.core.models.presets import PRESETS

FORMAT_VERSION = 1
ADAPTED, PROPOSER = "adapted", "bmt-proposer"
REMEDY = "Choose a built-in model, or a file written by `dvcapp train` or `dvcapp convert`."


def read_header(path: Path) -> dict[str, Any]:
    """Raises `ModelError` if the file is damaged, foreign or too new."""
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get("dvcapp", "null"))
        if not isinstance(header, dict):
            raise ModelError(path, "it is not a dvcapp checkpoint", REMEDY)
        known = ADAPTED, *PRESETS, *STANDALONE_ARCHITECTURES
        if header["format"] > FORMAT_VERSION or header["architecture"] not in known:
            raise ModelError(path, "a newer dvcapp wrote this checkpoint", "Update dvcapp.")
    except (OSError, SafetensorError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged_checkpoint_error(path, error) from error
    return header


def damaged_checkpoint_error(path: Path, error: Exception) -> ModelError:
    return ModelError(
        path, f"it is not a checkpoint, or it is damaged ({error_summary(error)})", REMEDY
    )
