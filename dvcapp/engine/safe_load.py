"""Reading other programs' PyTorch files without running anything that is in them."""

import pickle
import re
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

from dvcapp.core.errors import ModelError, error_summary


class ConfigStub:
    """Stands in for a configuration object, and only holds its attributes."""


class _Dtype:
    """Stands in for NumPy's, which could describe objects and so unpickle more."""

    def __init__(self, code: str, *_: object) -> None:
        self.code = code

    def __setstate__(self, state: object) -> None:
        pass


def _scalar(kind: _Dtype, data: bytes) -> object:
    if not re.fullmatch(r"[biuf][1248]", kind.code):
        raise pickle.UnpicklingError(f"a NumPy value of kind {kind.code} is not a number")
    return np.frombuffer(data, f"<{kind.code}").item()


_ALLOWED: list[Any] = [
    (ConfigStub, "__main__.Config"),
    (ConfigStub, "utilities.config_constructor.Config"),
    (ConfigStub, "argparse.Namespace"),
    (OrderedDict, "easydict.EasyDict"),
    (_Dtype, "numpy.dtype"),
    (_scalar, "numpy.core.multiarray.scalar"),
    (_scalar, "numpy._core.multiarray.scalar"),
]


def load_torch_file(path: Path) -> dict[str, Any]:
    """Return a file's tensors and plain values. Raises `ModelError` if it holds anything else."""
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        with torch.serialization.safe_globals(_ALLOWED):
            content = torch.load(path, "cpu", weights_only=True)
    except FileNotFoundError as error:
        raise ModelError(path, "there is no such file", "Check its name and folder.") from error
    except Exception as error:  # a damaged pickle can raise almost anything
        if refused := re.search(r"GLOBAL (\S+)", str(error)):
            cause = f"it holds a {refused[1]}, which could run code, so it was not loaded"
            raise ModelError(path, cause, "Save only tensors and plain values in it.") from error
        detail = "" if isinstance(error, pickle.UnpicklingError) else f" ({error_summary(error)})"
        cause = f"it is not a PyTorch file, or it is damaged{detail}"
        raise ModelError(path, cause, "Copy or download it again.") from error
    if not isinstance(content, dict):
        raise ModelError(path, "it holds no named tensors", "Choose a checkpoint file.")
    return content
