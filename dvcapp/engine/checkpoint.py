"""Read and write checkpoints: safetensors files with a JSON header.

The header holds the model's settings, its vocabulary, a record of its training and a checksum.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from dvcapp.core.errors import ModelError
from dvcapp.core.models import presets
from dvcapp.core.models.config import PaperModelConfig
from dvcapp.core.models.hf_adapter import HfAdapterConfig
from dvcapp.engine import integrity
from dvcapp.formats.models.checkpoints import (
    ADAPTED,
    FORMAT_VERSION,
    HF_ADAPTED,
    REMEDY,
    damaged_checkpoint_error,
    read_header,
)
from dvcapp.system.files import atomic_write


@dataclass(frozen=True)
class AdapterConfig:
    """The settings with which the default model is built and decoded.

    The field names are stored in checkpoints. A file that lacks a field gets its default, so
    neither a name nor a default may change.
    """

    # The base model's name on huggingface.co, or the absolute path of its folder.
    base: str = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
    prompt: str = "Describe what happens in this video in one sentence."
    people_prompt: str = ""  # if set, it replaces `prompt` where the model sees a person
    frames: int = 3  # key frames per span, at most
    side: int = 384  # of a square key frame, in pixels; it must make a whole number of tokens
    max_rows: int = 32  # of per-second features; a longer span is subsampled evenly
    layers: tuple[int, ...] = (24, 27)  # the decoder layers that have a PAM block before them
    width: int = 192  # a block's hidden size
    heads: int = 4  # a block's attention heads
    # Scales each block's output. It is 1 in training; less keeps more of the base model's detail.
    strength: float = 0.7
    beams: int = 3
    length_exponent: float = 1.0  # beam search's length penalty
    max_tokens: int = 32
    hears: bool = False  # whether it has audio blocks, which only fine-tuning on sound adds
    capital: bool = True  # whether captions begin with a capital letter
    full_stop: bool = True  # whether captions keep their final full stop
    grain: float = 0.0  # the default granularity of its proposals
    longer_events: bool = True  # whether proposals that span several segments are made too
    proposer_version: int = 1  # the constants that `grain` adjusts; see `PROPOSER_VERSIONS`


# The allowed range of a number, or of the length of a text or a tuple.
_DEFAULT_RANGE = (0, 10_000)
_RANGES = {
    "frames": (1, 64),
    "side": (1, 2048),
    "max_rows": (1, 2048),
    "layers": (0, 64),
    "width": (1, 2048),
    "heads": (1, 64),
    "strength": (-100, 100),
    "beams": (1, 64),
    "length_exponent": (-100, 100),
    "max_tokens": (1, 2048),
    "grain": (-100, 100),
    "proposer_version": (1, 2),
}


@dataclass(frozen=True)
class Checkpoint:
    """The contents of a checkpoint file."""

    settings: AdapterConfig | HfAdapterConfig | PaperModelConfig
    tensors: dict[str, Tensor]  # for the default model, those of the PAM blocks only
    training: Mapping[str, object]  # the data, recipe and losses, or the file it was converted from
    vocabulary: tuple[str, ...] = ()


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    settings = checkpoint.settings
    architecture: str = HF_ADAPTED if isinstance(settings, HfAdapterConfig) else ADAPTED
    if isinstance(settings, PaperModelConfig):
        architecture = settings.architecture
    header = {
        "format": FORMAT_VERSION,
        "architecture": architecture,
        "settings": asdict(settings),
        "training": checkpoint.training,
        "vocabulary": checkpoint.vocabulary,
    }
    save_tensors(checkpoint.tensors, header, path)


def save_tensors(tensors: Mapping[str, Tensor], header: Mapping[str, Any], path: Path) -> None:
    """Write a safetensors file atomically, with `header` and a checksum in its metadata."""
    cpu_tensors = {}
    storages = set()
    for name, tensor in tensors.items():
        cpu_tensor = tensor.detach().cpu().contiguous()
        storage = cpu_tensor.untyped_storage().data_ptr()
        # Tied weights share their memory, which safetensors refuses.
        cpu_tensors[name] = cpu_tensor.clone() if storage in storages else cpu_tensor
        storages.add(storage)
    metadata = {"dvcapp": json.dumps(integrity.with_checksum(header, cpu_tensors))}
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(save(cpu_tensors, metadata=metadata))


def load_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint. Raises `ModelError` if it is damaged, not dvcapp's, or too new."""
    header = read_header(path)
    try:
        settings = _parse_settings(header["architecture"], header["settings"])
        vocabulary = tuple(str(token) for token in header.get("vocabulary", ()))
        tensors = load_file(path)
        if integrity.has_checksum(header):
            integrity.verify_checksum(header, tensors)
        else:
            integrity.check_plausible(tensors)
        return Checkpoint(
            settings=settings,
            tensors=tensors,
            training=dict(header["training"]),
            vocabulary=vocabulary,
        )
    except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
        raise damaged_checkpoint_error(path, error) from error


def _parse_settings(
    architecture: str, fields: Mapping[str, Any]
) -> AdapterConfig | HfAdapterConfig | PaperModelConfig:
    if architecture == HF_ADAPTED:
        return HfAdapterConfig.from_fields(fields)
    if architecture == ADAPTED:
        adapter_config = AdapterConfig(**{**fields, "layers": tuple(fields["layers"])})
        _validate_adapter_config(adapter_config)
        return adapter_config
    paper_config = presets.apply_overrides(PaperModelConfig(), dict(fields))
    presets.validate_config(paper_config)
    return paper_config


def _validate_adapter_config(settings: AdapterConfig) -> None:
    """Raise `ValueError` for a setting of the wrong type or outside its range.

    The settings decide how much memory is allocated before any weight is looked at, so those of a
    file cannot be taken on trust.
    """
    for name, default in vars(AdapterConfig()).items():
        value = getattr(settings, name)
        allowed_types = (int, float) if isinstance(default, float) else (type(default),)
        if type(value) not in allowed_types:
            raise ValueError(f'its setting "{name}" is of the wrong type')
        minimum, maximum = _RANGES.get(name, _DEFAULT_RANGE)
        size = len(value) if isinstance(value, str | tuple) else value
        if not minimum <= size <= maximum:
            raise ValueError(f'its setting "{name}" is outside the range {minimum} to {maximum}')
    if settings.width % settings.heads != 0:
        raise ValueError("its width is not a multiple of its number of heads")
    if any(type(layer) is not int for layer in settings.layers):
        raise ValueError("its layers are not all whole numbers")


def load_weights_strict(network: nn.Module, tensors: Mapping[str, Tensor], path: Path) -> None:
    """Load all of a network's weights, so that none is ever left at its random initial value.

    Raises `ModelError`, naming `path`, if a tensor is missing, unexpected or of the wrong shape.
    """
    expected_shapes = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    given_shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
    mismatched = [
        name
        for name in expected_shapes | given_shapes
        if expected_shapes.get(name) != given_shapes.get(name)
    ]
    if mismatched:
        name = min(mismatched)
        given = given_shapes.get(name, "missing")
        expected = expected_shapes.get(name, "no such tensor")
        cause = (
            f"its weights do not fit its own settings: {name} is {given}, "
            f"where the settings call for {expected}"
        )
        raise ModelError(path, cause, REMEDY)
    network.load_state_dict(tensors)
