"""The settings of a checkpoint that was fine-tuned from an `hf:` model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from dvcapp.core.annotation.instruction import (
    DEFAULT_PROMPT,
    MAX_FRAMES_PER_EVENT,
    MAX_PROMPT_CHARS,
)

# The allowed range of a number, or of the length of a text or a tuple.
_RANGES = {
    "base": (1, 4096),
    "layers": (0, 64),
    "width": (1, 2048),
    "heads": (1, 64),
    "prompt": (1, MAX_PROMPT_CHARS),
    "frames": (0, MAX_FRAMES_PER_EVENT),
    "grain": (-100, 100),
    "longer_events": (0, 1),
    "proposer_version": (1, 2),
}


@dataclass(frozen=True)
class HfAdapterConfig:
    """A model of `transformers`, its PAM blocks if it has any, and how it drafts.

    The field names are stored in checkpoints. A file that lacks a field gets its default, so
    neither a name nor a default may change.
    """

    base: str  # its repository on huggingface.co, or the absolute path of its folder
    layers: tuple[int, ...] = ()  # the decoder layers that have a PAM block before them
    width: int = 192  # a block's hidden size
    heads: int = 4  # a block's attention heads
    prompt: str = DEFAULT_PROMPT  # for a project that has none
    frames: int = 0  # for each event, in a project that names no number; 0 leaves it to the device
    grain: float = 0.0  # the default granularity of its proposals
    longer_events: bool = False  # whether proposals that span several segments are made too
    proposer_version: int = 2  # the constants that `grain` adjusts

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        """Read a checkpoint's settings. Raises `ValueError` or `TypeError` for unusable ones."""
        settings = cls(**{**fields, "layers": tuple(fields["layers"])})
        for name, default in vars(cls(base="")).items():
            value = getattr(settings, name)
            allowed_types = (int, float) if isinstance(default, float) else (type(default),)
            minimum, maximum = _RANGES[name]
            size = len(value) if isinstance(value, str | tuple) else value
            if type(value) not in allowed_types or not minimum <= size <= maximum:
                raise ValueError(f'its setting "{name}" is of the wrong type or out of range')
        if settings.width % settings.heads != 0:
            raise ValueError("its width is not a multiple of its number of heads")
        if any(type(layer) is not int or layer < 0 for layer in settings.layers):
            raise ValueError("its layers are not all whole numbers from 0 up")
        return settings
