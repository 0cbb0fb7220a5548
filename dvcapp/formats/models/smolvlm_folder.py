"""Wrap a user's own SmolVLM2 folder in a checkpoint that has no PAM blocks yet."""

import json
from pathlib import Path

from safetensors.numpy import save

from dvcapp.core.annotation.records import stable_id
from dvcapp.core.errors import ModelError
from dvcapp.formats.models.checkpoints import ADAPTED, FORMAT_VERSION
from dvcapp.formats.text_io import read_json
from dvcapp.system import trusted_paths
from dvcapp.system.files import safe_file_name, write_files_atomically

_MAX_FRAME_SIDE_PX = 384
_BEAMS = 3
_WEIGHTS_PATTERN = "model*.safetensors"
_REMEDY = "Choose a folder with SmolVLM2's config.json, tokenizer.json and model*.safetensors."


def checkpoint_for_folder(folder: Path) -> Path:
    """Return the path of a checkpoint that refers to the folder, and write it if it is missing.

    The checkpoint has only a header, and is kept with the user's settings.
    """
    folder = folder.resolve()
    for pattern in ("config.json", "tokenizer.json", _WEIGHTS_PATTERN):
        if not any(folder.glob(pattern)):
            raise ModelError(folder, f"it has no {pattern}", _REMEDY)
    side_px = _frame_side_px(folder)
    weights = sorted(path for path in folder.glob(_WEIGHTS_PATTERN) if path.is_file())
    header = {
        "format": FORMAT_VERSION,
        "architecture": ADAPTED,
        "settings": {"base": str(folder), "side": side_px, "layers": [], "beams": _BEAMS},
        # With the modification times, new weights in the same folder count as another model.
        "training": {"files": [(path.name, path.stat().st_mtime_ns) for path in weights]},
    }
    parent = trusted_paths.trust_folder(folder) / stable_id(header)
    checkpoint = parent / f"{safe_file_name(folder.name)}.safetensors"
    if not checkpoint.is_file():
        write_files_atomically({checkpoint: save({}, metadata={"dvcapp": json.dumps(header)})})
    return checkpoint


def _frame_side_px(folder: Path) -> int:
    """Return the largest side within the limit that holds a whole number of image tokens."""
    config = read_json(folder / "config.json")
    if not isinstance(config, dict) or config.get("model_type") not in ("smolvlm", "idefics3"):
        raise ModelError(folder, "its config.json is not that of a SmolVLM2", _REMEDY)
    try:
        token_side_px = int(config["vision_config"]["patch_size"] * config["scale_factor"])
        return _MAX_FRAME_SIDE_PX // token_side_px * token_side_px
    except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
        cause = "its config.json lacks a usable patch_size or scale_factor"
        raise ModelError(folder, cause, _REMEDY) from error
