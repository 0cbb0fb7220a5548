"""Reads arrays from untrusted feature files, with checks on their size, shape and values."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.limits import MAX_ARRAY_BYTES

BAD_FEATURES_REMEDY = "Copy or extract the features again."


@contextmanager
def explain_read_errors(path: Path) -> Iterator[None]:
    """Turn any failure in the block into a `UserError` that names the file."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # h5py and NumPy raise many kinds for a damaged file
        first_sentence = error_summary(error).partition(". ")[0]
        cause = f"it cannot be read as features ({first_sentence})"
        raise UserError(path, cause, BAD_FEATURES_REMEDY) from error


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    """Open an HDF5 file for reading. Any failure in the block raises `UserError`."""
    with explain_read_errors(path), h5py.File(path, "r", locking=False) as file:
        yield file


def find_dataset(file: Any, *names: str) -> Any:
    """Return the HDF5 dataset at the path `names`, or None if there is none.

    HDF5 can refer to other files through links, virtual datasets and external storage. Each of
    these raises `ValueError`, and so does a dataset that is too large.
    """
    node = file
    for name in names:
        link = node.get(name, getlink=True)
        if link is None:
            return None
        if not isinstance(link, h5py.HardLink):
            raise ValueError(f"{name} is a link")
        node = node[name]
    if node.is_virtual or node.external:
        raise ValueError(f"{names[-1]} is kept in another file")
    _check_size(node.nbytes)
    return node


def read_npy(path: Path) -> NDArray[np.float32]:
    """Return the feature rows in a .npy file. Raises `UserError` if they are unusable."""
    with explain_read_errors(path):
        _check_size(path.stat().st_size)
        return as_feature_rows(np.load(path, allow_pickle=False), path)


def as_feature_rows(values: Any, path: Path) -> NDArray[np.float32]:
    """Return values from the file at `path` as a finite float32 matrix, [rows, channels]."""
    rows = np.asarray(values, np.float32)
    if rows.size == 0:
        return np.zeros((0, 0), np.float32)
    if rows.ndim > 2 and rows[0].squeeze().ndim == 1:  # such as a CNN's pooled [rows, width, 1, 1]
        rows = rows.reshape(len(rows), -1)
    if rows.ndim != 2:
        cause = f"its shape is {rows.shape}, and not rows by channels"
        raise UserError(path, cause, BAD_FEATURES_REMEDY)
    if not np.isfinite(rows).all():
        raise UserError(path, "some of its values are not finite numbers", BAD_FEATURES_REMEDY)
    return rows


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_ARRAY_BYTES:
        raise ValueError(f"an array is over the limit of {MAX_ARRAY_BYTES // 10**6:,} MB")
