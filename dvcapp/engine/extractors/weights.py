"""Weights that cannot be downloaded, and that the user names instead."""

from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path

import torch
from torch import Tensor

from dvcapp.core.errors import ModelError, error_summary
from dvcapp.engine.pretrained import cached_sha256
from dvcapp.engine.safe_load import load_torch_file

_SUFFIXES = ".pt", ".pth", ".safetensors"


class UserWeights:
    """The first file among `places` whose name holds `word`."""

    def __init__(self, word: str, places: Sequence[Path], device: torch.device) -> None:
        for place in places:
            if not place.exists():
                raise ModelError(place, "there is no such file or folder", "Check its name.")
        files = (file for p in places for file in (sorted(p.rglob("*")) if p.is_dir() else [p]))
        fitting = (
            f for f in files if f.suffix in _SUFFIXES and fnmatch(f.name.lower(), f"*{word}*")
        )
        if (path := next(fitting, None)) is None:
            raise ModelError(
                f"{word} features",
                "there are no published ones for this video, and no weights to extract them with",
                f"Name a folder of features with --features, or {word}.pt with --feature-weights.",
            )
        self.path, self._device = path, device
        self.sha256 = cached_sha256(path)
        found = load_torch_file(path).items()
        self._tensors = {k: v.float().to(device) for k, v in found if isinstance(v, Tensor)}

    @torch.no_grad()
    def run(
        self, embed: Callable[[Mapping[str, Tensor], Tensor], Tensor], inputs: Tensor
    ) -> Tensor:
        try:
            return embed(self._tensors, inputs.to(self._device)).cpu()
        except torch.OutOfMemoryError:
            raise
        except (KeyError, RuntimeError) as error:
            detail = f"it has no {error}" if isinstance(error, KeyError) else error_summary(error)
            cause = f"these are not the weights that its name promises ({detail})"
            raise ModelError(self.path, cause, "Copy or download them again.") from error
