"""The default model's checkpoint: PAM weights in safetensors, with their settings and origin."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from dvcapp.core.errors import ModelError, reason
from dvcapp.core.files import replacing

FORMAT_VERSION = 1
_ARCHITECTURE = "adapted"
REMEDY = "Choose a built-in model, or a file written by `dvcapp train`."


@dataclass(frozen=True)
class Settings:
    """How the model is built and decoded. The defaults are those of `fast`."""

    base: str = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
    prompt: str = "Describe what happens in this video in one sentence."
    frames: int = 3
    side: int = 384  # pixels; a multiple of 64
    max_rows: int = 32  # of the visual timeline, evenly thinned in a longer span
    layers: tuple[int, ...] = (24, 27)
    width: int = 192
    heads: int = 4
    strength: float = 0.7  # 1 in training; less leaves more of the base model's detail
    beams: int = 3
    length_exponent: float = 1.0
    max_tokens: int = 32


@dataclass(frozen=True)
class Checkpoint:
    settings: Settings
    tensors: dict[str, Tensor]
    training: Mapping[str, object]  # data, recipe and losses


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    header = {
        "format": FORMAT_VERSION,
        "architecture": _ARCHITECTURE,
        "settings": asdict(checkpoint.settings),
        "training": checkpoint.training,
    }
    tensors = {name: tensor.cpu().contiguous() for name, tensor in checkpoint.tensors.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save(tensors, {"dvcapp": json.dumps(header)}))


def load_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint. Raises `ModelError` if it is damaged, foreign or too new."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("dvcapp", "null"))
            if not isinstance(header, dict):
                raise ModelError(path, "it is not a dvcapp checkpoint", REMEDY)
            if header["format"] > FORMAT_VERSION or header["architecture"] != _ARCHITECTURE:
                raise ModelError(path, "a newer dvcapp wrote this checkpoint", "Update dvcapp.")
            fields = header["settings"]
            settings = Settings(**{**fields, "layers": tuple(fields["layers"])})
            names = file.keys()
            return Checkpoint(settings, {n: file.get_tensor(n) for n in names}, header["training"])
    except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
        cause = f"it is not a checkpoint, or it is damaged ({reason(error)})"
        raise ModelError(path, cause, REMEDY) from error
