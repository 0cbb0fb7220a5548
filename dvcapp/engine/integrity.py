"""Detect damage inside a safetensors file, which the format itself does not notice."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

_CHECKSUM_KEY = "sha256"
# Trained weights are far smaller, and random bytes read as floats are often far larger.
_MAX_PLAUSIBLE_WEIGHT = 1e4


def with_checksum(header: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> dict[str, Any]:
    """Return the header with a checksum of itself and of the tensors, which must be on the CPU."""
    as_read_back = json.loads(json.dumps(without_checksum(header)))
    return {**as_read_back, _CHECKSUM_KEY: _checksum(as_read_back, tensors)}


def without_checksum(header: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in header.items() if key != _CHECKSUM_KEY}


def has_checksum(header: Mapping[str, Any]) -> bool:
    """Return whether a file can be verified. Those of the first release cannot."""
    return _CHECKSUM_KEY in header


def verify_checksum(header: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> None:
    """Raise `ValueError` if the header or a tensor has changed since the file was written."""
    if header[_CHECKSUM_KEY] != _checksum(without_checksum(header), tensors):
        raise ValueError("its content does not match its checksum")


def check_plausible(weights: Mapping[str, Tensor]) -> None:
    """Raise `ValueError` for a weight that no training gives, in a file without a checksum."""
    for name, tensor in weights.items():
        # The comparison is false for NaN too.
        if tensor.is_floating_point() and not (tensor.abs() <= _MAX_PLAUSIBLE_WEIGHT).all():
            raise ValueError(f"{name} holds numbers that cannot be weights")


def _checksum(header: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(json.dumps(header).encode())
    for name in sorted(tensors):
        tensor = tensors[name]
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        if tensor.numel():
            digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
