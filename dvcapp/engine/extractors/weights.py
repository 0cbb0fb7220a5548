"""Loads the weights of VGGish and I3D, which the user supplies since dvcapp cannot fetch them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

from dvcapp.core.errors import ModelError, error_summary
from dvcapp.engine.extractors.precomputed import list_files
from dvcapp.engine.pretrained import cached_sha256
from dvcapp.engine.safe_load import load_torch_file

_WEIGHT_SUFFIXES = (".pt", ".pth", ".safetensors")


class UserWeights:
    """The weights in the first file under `search_paths` whose name contains `network_name`."""

    def __init__(
        self, network_name: str, search_paths: Sequence[Path], device: torch.device
    ) -> None:
        self.path = _find_weights(network_name, search_paths)
        self.sha256 = cached_sha256(self.path)
        self._device = device
        self._state_dict = {
            key: value.float().to(device)
            for key, value in load_torch_file(self.path).items()
            if isinstance(value, Tensor)
        }

    @torch.no_grad()
    def run(
        self, embed: Callable[[Mapping[str, Tensor], Tensor], Tensor], inputs: Tensor
    ) -> Tensor:
        """Return `embed(state_dict, inputs)` on the CPU.

        Raises `ModelError` if the weights do not fit the network.
        """
        try:
            return embed(self._state_dict, inputs.to(self._device)).cpu()
        except torch.OutOfMemoryError:  # a RuntimeError, but not the weights' fault
            raise
        except (KeyError, RuntimeError) as error:
            detail = f"it has no {error}" if isinstance(error, KeyError) else error_summary(error)
            cause = f"its weights do not fit the network that its name indicates ({detail})"
            raise ModelError(self.path, cause, "Copy or download them again.") from error


def _find_weights(network_name: str, search_paths: Sequence[Path]) -> Path:
    for path in list_files(search_paths):
        if path.suffix in _WEIGHT_SUFFIXES and network_name in path.name.lower():
            return path
    raise ModelError(
        f"{network_name} features",
        "there are no precomputed ones for this video, and no weights to extract them with",
        f"Name a folder of features with --features, or {network_name}.pt with --feature-weights.",
    )
