"""Checkpoints: weights in safetensors, with their settings, vocabulary and origin."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from dvcapp.core.errors import ModelError
from dvcapp.core.models import presets
from dvcapp.core.models.config import PaperModelConfig
from dvcapp.formats.models.checkpoints import (
    ADAPTED,
    FORMAT_VERSION,
    REMEDY,
    damaged_checkpoint_error,
    read_header,
)
from dvcapp.system.files import atomic_write


@dataclass(frozen=True)
class AdapterConfig:
    """How the default model is built and decoded. A default is what older files mean."""

    base: str = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"  # or a folder's absolute path
    prompt: str = "Describe what happens in this video in one sentence."
    frames: int = 3
    side: int = 384  # pixels; a whole number of picture tokens
    max_rows: int = 32  # of the visual timeline, evenly thinned in a longer span
    layers: tuple[int, ...] = (24, 27)
    width: int = 192
    heads: int = 4
    strength: float = 0.7  # 1 in training; less leaves more of the base model's detail
    beams: int = 3
    length_exponent: float = 1.0
    max_tokens: int = 32
    hears: bool = False  # whether it has audio blocks, which only training on sound gives it
    capital: bool = True
    full_stop: bool = True
    grain: float = 0.0  # the `detail` of its usual proposals
    longer_events: bool = True  # whether runs of steps are proposed too


_RANGES = {  # of a number, or of a text's or a list's length
    **dict.fromkeys(("frames", "beams", "heads"), (1, 64)),
    **dict.fromkeys(("side", "max_rows", "width", "max_tokens"), (1, 2048)),
    **dict.fromkeys(("strength", "length_exponent", "grain"), (-100, 100)),
    "layers": (0, 64),
}


@dataclass(frozen=True)
class Checkpoint:
    settings: AdapterConfig | PaperModelConfig
    tensors: dict[str, Tensor]  # of the default model, only the PAM blocks
    training: Mapping[str, object]  # data, recipe and losses, or the file it was converted from
    vocabulary: tuple[str, ...] = ()


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    settings = checkpoint.settings
    header = {
        "format": FORMAT_VERSION,
        "architecture": settings.architecture
        if isinstance(settings, PaperModelConfig)
        else ADAPTED,
        "settings": asdict(settings),
        "training": checkpoint.training,
        "vocabulary": checkpoint.vocabulary,
    }
    save_tensors(checkpoint.tensors, header, path)


def save_tensors(tensors: Mapping[str, Tensor], header: object, path: Path) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic_write(path) as scratch:
        scratch.write_bytes(save(plain, {"dvcapp": json.dumps(header)}))


def load_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint. Raises `ModelError` if it is damaged, foreign or too new."""
    header = read_header(path)
    try:
        fields = header["settings"]
        settings: AdapterConfig | PaperModelConfig
        if header["architecture"] == ADAPTED:
            settings = _checked(AdapterConfig(**{**fields, "layers": tuple(fields["layers"])}))
        else:
            settings = presets.apply_overrides(PaperModelConfig(), dict(fields))
            presets.validate_config(settings)
        vocabulary = tuple(map(str, header.get("vocabulary", ())))
        return Checkpoint(settings, load_file(path), dict(header["training"]), vocabulary)
    except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
        raise damaged_checkpoint_error(path, error) from error


def _checked(settings: AdapterConfig) -> AdapterConfig:
    """Settings decide what is allocated, before any weight is looked at. Raises `ValueError`."""
    for name, usual in vars(AdapterConfig()).items():
        value, (least, most) = getattr(settings, name), _RANGES.get(name, (0, 10_000))
        if type(value) not in ((int, float) if isinstance(usual, float) else (type(usual),)):
            raise ValueError(f"its {name} is of the wrong type")
        size = len(value) if isinstance(value, str | tuple) else value
        if not least <= size <= most:
            raise ValueError(f"its {name} is outside {least} to {most}")
    if settings.width % settings.heads or not all(type(n) is int for n in settings.layers):
        raise ValueError("its width, heads or layers do not fit")
    return settings


def load_weights_strict(network: nn.Module, tensors: Mapping[str, Tensor], path: Path) -> None:
    """Give a network all of its weights, or raise `ModelError`: none is ever left random."""
    own = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    given = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
    if odd := sorted(name for name in own | given if own.get(name) != given.get(name)):
        found, wanted = given.get(odd[0], "missing"), own.get(odd[0], "no such tensor")
        cause = f"its weights do not fit its own settings: {odd[0]} is {found}, against {wanted}"
        raise ModelError(path, cause, REMEDY)
    network.load_state_dict(tensors)
