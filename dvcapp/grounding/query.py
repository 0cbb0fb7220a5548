"""Embed one search query with SigLIP 2's text tower, in NumPy.

Starting the model process and importing torch take several seconds, and that process may be busy
indexing. One sentence needs neither, so a search computes it here, straight from the weights file.
Captions are embedded in batches by `engine/nn/siglip2.py`, and a test compares the two.
"""

import json
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.errors import ModelError, error_summary
from dvcapp.grounding import REPOSITORY
from dvcapp.grounding.calibration import Floats, unit_length
from dvcapp.grounding.tokenizer import SiglipTokenizer
from dvcapp.system.paths import pretrained_spec

_LAYERS = 12
_HEADS = 12
_LAYER_NORM_EPSILON = 1e-6
_HEADER_LENGTH_BYTES = 8


@lru_cache(maxsize=16)  # a search is repeated while more videos are indexed
def embed_query(folder: Path, text: str) -> Floats:
    """Return a text's embedding. Raises `ModelError` if the model in `folder` cannot be read."""
    try:
        tower = _NumpyTextTower(folder / "model.safetensors")
        parts = np.stack([tower(token_ids) for token_ids in SiglipTokenizer(folder)(text)])
    except (OSError, RuntimeError, ValueError, KeyError) as error:
        cause = f"the model cannot be loaded ({error_summary(error)})"
        remedy = f"Run `dvcapp models --remove {REPOSITORY}`, or copy its files there again."
        raise ModelError(folder, cause, remedy) from error
    return unit_length(unit_length(parts).mean(axis=0))


class _NumpyTextTower:
    """The text tower, on memory-mapped weights. `safetensors` would copy each tensor it reads."""

    def __init__(self, path: Path) -> None:
        if path.stat().st_size != pretrained_spec(REPOSITORY).weights_bytes:
            raise ValueError(f"{path.name} has the wrong size")
        content = np.asarray(np.memmap(path, mode="r"))
        header_length = int.from_bytes(content[:_HEADER_LENGTH_BYTES].tobytes(), "little")
        data_start = _HEADER_LENGTH_BYTES + header_length
        self._header = json.loads(content[_HEADER_LENGTH_BYTES:data_start].tobytes())
        self._data = content[data_start:]

    def __call__(self, token_ids: NDArray[np.int64]) -> Floats:
        """Turn padded token ids into one embedding, which is read at the last position."""
        hidden = self._weight("embeddings.token_embedding.weight")[token_ids]
        hidden += self._weight("embeddings.position_embedding.weight")
        for number in range(_LAYERS):
            layer = f"encoder.layers.{number}"
            hidden += self._attention(self._norm(hidden, f"{layer}.layer_norm1"), layer)
            inner = self._linear(self._norm(hidden, f"{layer}.layer_norm2"), f"{layer}.mlp.fc1")
            hidden += self._linear(_gelu(inner), f"{layer}.mlp.fc2")
        return self._linear(self._norm(hidden[-1], "final_layer_norm"), "head")

    def _attention(self, rows: Floats, layer: str) -> Floats:
        def by_head(name: str) -> Floats:
            projected = self._linear(rows, f"{layer}.self_attn.{name}")
            return projected.reshape(len(rows), _HEADS, -1).swapaxes(0, 1)  # [heads, tokens, width]

        queries, keys, values = by_head("q_proj"), by_head("k_proj"), by_head("v_proj")
        logits = queries @ keys.mT * queries.shape[-1] ** -0.5
        weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
        attended = weights @ values / weights.sum(axis=-1, keepdims=True)
        joined = attended.swapaxes(0, 1).reshape(rows.shape)
        return self._linear(joined, f"{layer}.self_attn.out_proj")

    def _linear(self, rows: Floats, name: str) -> Floats:
        output: Floats = rows @ self._weight(f"{name}.weight").T + self._weight(f"{name}.bias")
        return output

    def _norm(self, rows: Floats, name: str) -> Floats:
        deviations = np.sqrt(rows.var(axis=-1, keepdims=True) + _LAYER_NORM_EPSILON)
        normalised = (rows - rows.mean(axis=-1, keepdims=True)) / deviations
        output: Floats = normalised * self._weight(f"{name}.weight") + self._weight(f"{name}.bias")
        return output

    def _weight(self, name: str) -> Floats:
        entry = self._header[f"text_model.{name}"]
        start, stop = entry["data_offsets"]
        weight: Floats = self._data[start:stop].view("<f4").reshape(entry["shape"])
        return weight


def _gelu(x: Floats) -> Floats:
    """GELU in its tanh approximation."""
    output: Floats = 0.5 * x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x * x * x)))
    return output
