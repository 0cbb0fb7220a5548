"""Loads PyTorch files that other programs wrote, without running any code that they contain."""

import pickle
import re
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

from dvcapp.core.errors import ModelError, error_summary

_NUMERIC_DTYPE_CODE = re.compile(r"[biuf][1248]")  # booleans, integers and floats
_REFUSED_GLOBAL = re.compile(r"GLOBAL (\S+)")  # in the error of `torch.load`


class ConfigStub:
    """Takes the place of a pickled configuration object. It has the attributes and no behaviour."""


class _DtypeStub:
    """Takes the place of `numpy.dtype`, which can describe objects and so unpickle more."""

    def __init__(self, code: str, *_: object) -> None:
        self.code = code

    def __setstate__(self, state: object) -> None:
        pass


def _unpickle_scalar(dtype: _DtypeStub, data: bytes) -> object:
    """Rebuild a pickled NumPy scalar as a Python number."""
    if not _NUMERIC_DTYPE_CODE.fullmatch(dtype.code):
        raise pickle.UnpicklingError(f"a NumPy value of kind {dtype.code} is not a number")
    return np.frombuffer(data, f"<{dtype.code}").item()


# Each pair is a harmless substitute, and the name in a pickle that it is loaded for.
_SAFE_GLOBALS: list[Any] = [
    (ConfigStub, "__main__.Config"),
    (ConfigStub, "utilities.config_constructor.Config"),
    (ConfigStub, "argparse.Namespace"),
    (OrderedDict, "easydict.EasyDict"),
    (_DtypeStub, "numpy.dtype"),
    (_unpickle_scalar, "numpy.core.multiarray.scalar"),
    (_unpickle_scalar, "numpy._core.multiarray.scalar"),
]


def load_torch_file(path: Path) -> dict[str, Any]:
    """Return the tensors and plain values in a PyTorch or safetensors file.

    Raises `ModelError` if the file is missing or damaged, or holds any other kind of object.
    """
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        with torch.serialization.safe_globals(_SAFE_GLOBALS):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError as error:
        raise ModelError(path, "there is no such file", "Check its name and folder.") from error
    except Exception as error:  # a damaged pickle can raise almost anything
        raise _explain_failure(path, error) from error
    if not isinstance(content, dict):
        raise ModelError(path, "it holds no named tensors", "Choose a checkpoint file.")
    return content


def _explain_failure(path: Path, error: Exception) -> ModelError:
    refused = _REFUSED_GLOBAL.search(str(error))
    if refused:
        cause = f"it holds a {refused[1]}, which could run code, so it was not loaded"
        return ModelError(path, cause, "Save only tensors and plain values in it.")
    cause = "it is not a PyTorch file, or it is damaged"
    if not isinstance(error, pickle.UnpicklingError):
        cause += f" ({error_summary(error)})"
    return ModelError(path, cause, "Copy or download it again.")
