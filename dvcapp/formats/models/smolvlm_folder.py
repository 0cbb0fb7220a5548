"""A user's own SmolVLM2 folder, as a checkpoint that has no PAM blocks yet."""

import json
from pathlib import Path

from safetensors.numpy import save

from dvcapp.core.annotation.records import stable_id
from dvcapp.core.errors import ModelError
from dvcapp.formats.models.checkpoints import ADAPTED, FORMAT_VERSION
from dvcapp.formats.text_io import read_json
from dvcapp.system import trusted_paths
from dvcapp.system.files import safe_file_name, write_files_atomically

_SIDE = 384
_REMEDY = "Choose a folder with SmolVLM2's config.json, tokenizer.json and model*.safetensors."


def checkpoint_for_folder(folder: Path) -> Path:
    """Return the checkpoint that stands for a folder, which is kept with the user's settings."""
    folder = folder.resolve()
    for pattern in ("config.json", "tokenizer.json", "model*.safetensors"):
        if not any(folder.glob(pattern)):
            raise ModelError(folder, f"it has no {pattern}", _REMEDY)
    config = read_json(folder / "config.json")
    if not isinstance(config, dict) or config.get("model_type") not in ("smolvlm", "idefics3"):
        raise ModelError(folder, "its config.json is not that of a SmolVLM2", _REMEDY)
    try:
        token_px = int(config["vision_config"]["patch_size"] * config["scale_factor"])
        side = _SIDE // token_px * token_px
    except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
        cause = "its config.json lacks a usable patch_size or scale_factor"
        raise ModelError(folder, cause, _REMEDY) from error
    header = {
        "format": FORMAT_VERSION,
        "architecture": ADAPTED,
        "settings": {"base": str(folder), "side": side, "layers": [], "beams": 3},
        # So that other weights in the same folder count as another model.
        "training": {"files": [(p.name, p.stat().st_mtime_ns) for p in _weights(folder)]},
    }
    place = trusted_paths.trust_folder(folder) / stable_id(header)
    if not (path := place / f"{safe_file_name(folder.name)}.safetensors").is_file():
        write_files_atomically({path: save({}, {"dvcapp": json.dumps(header)})})
    return path


def _weights(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("model*.safetensors") if path.is_file())
