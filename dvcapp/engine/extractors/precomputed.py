"""Features that were extracted elsewhere: BMT's, App+Mot, COOT's, and dvcapp's own HDF5 files."""

import csv
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from dvcapp.core.dataset import VideoSource, name_variants
from dvcapp.core.errors import ModelError, UserError, error_summary
from dvcapp.core.features import STRIDES_US, StridedFeatures
from dvcapp.core.limits import MAX_ARRAY_BYTES
from dvcapp.core.time import to_us
from dvcapp.formats.text_io import read_json

FORMAT_ATTRIBUTE = "dvcapp-features"  # the attribute that marks our files, and holds their format
_REMEDY = "Copy or extract the features again."
# For each kind, the ways in which its files' names can end.
_ENDINGS: dict[str, list[tuple[str, ...]]] = {
    "vggish": [("_vggish",), ("",)],
    "i3d": [("_rgb", "_flow")],
    "app-mot": [("_resnet", "_bn")],
}


class PrecomputedFeatures:
    """Looks in `places`, to any depth, and then for .npy files beside the video."""

    def __init__(self, places: Sequence[Path]) -> None:
        self._files: dict[str, Path] = {}
        self._tables: list[Path] = []
        for place in places:
            if not place.exists():
                raise ModelError(place, "there is no such file or folder", "Check its name.")
            for file in sorted(place.rglob("*")) if place.is_dir() else [place]:
                self._files.setdefault(file.name, file)
                self._tables += [file] * (file.suffix.lower() in (".h5", ".hdf5"))

    def read(self, kind: str, footage: VideoSource) -> StridedFeatures | None:
        """Raises `UserError` if the features are there but unusable."""
        for name in name_variants(footage.name):
            found = self._ours(kind, name) or (
                self._coot(name, footage) if kind == "coot" else self._arrays(kind, name, footage)
            )
            if found:
                return found
        return None

    def _ours(self, kind: str, name: str) -> StridedFeatures | None:
        for path in self._tables:
            with _reading(path), h5py.File(path, "r", locking=False) as file:
                if (
                    FORMAT_ATTRIBUTE in file.attrs
                    and (rows := _own(file, hdf5_group_name(name), kind)) is not None
                ):
                    times_us = int(rows.attrs["stride_us"]), int(rows.attrs["duration_us"])
                    return StridedFeatures(
                        _checked(rows[()], path), *times_us, rows.attrs["origin"]
                    )
        return None

    def _arrays(self, kind: str, name: str, footage: VideoSource) -> StridedFeatures | None:
        for endings in _ENDINGS.get(kind, ()):
            paths = [self._find(f"{name}{ending}.npy", footage) for ending in endings]
            if not (found := list(filter(None, paths))):
                continue
            if None in paths:
                missing = f"{name}{endings[paths.index(None)]}.npy"
                raise UserError(found[0], f"its other half, {missing}, is missing", _REMEDY)
            parts = [_array(path) for path in found]
            if len({part.shape if kind == "i3d" else len(part) for part in parts}) > 1:
                shapes = " and ".join(str(part.shape) for part in parts)
                raise UserError(found[0], f"it and {found[1].name} differ: {shapes}", _REMEDY)
            rows = np.sum(parts, axis=0) if kind == "i3d" else np.concatenate(parts, axis=1)
            stride_us = STRIDES_US.get(kind) or self._app_mot_stride_us(name, found[0])
            return StridedFeatures(rows, stride_us, footage.duration_us, "published")
        return None

    def _find(self, name: str, footage: VideoSource) -> Path | None:
        beside = footage.path and footage.path.parent / name
        return self._files.get(name) or (beside if beside and beside.is_file() else None)

    def _app_mot_stride_us(self, name: str, path: Path) -> int:
        for spelling in name_variants(name):
            if spelling in self._strides_us:
                return self._strides_us[spelling]
        remedy = f"Add a CSV file to --features, with a line like {name},SECONDS,FRAMES."
        raise UserError(path, "nothing says how many seconds one of its rows lasts", remedy)

    @cached_property
    def _strides_us(self) -> dict[str, int]:
        """App+Mot has about two rows a second, rounded differently in the two datasets."""
        strides = {}
        for path in (file for file in self._files.values() if file.suffix.lower() == ".csv"):
            cooking = any(word in path.name.lower() for word in ("yc2", "youcook"))
            with _reading(path), path.open(encoding="utf-8-sig", newline="") as file:
                lines = file.readlines()
                for row in csv.reader(lines, delimiter=max(";\t,", key="".join(lines).count)):
                    try:
                        name, seconds, frames = row[0].strip(), float(row[1]), float(row[2])
                        step = (
                            math.ceil(frames / seconds / 2)
                            if cooking
                            else frames // int(seconds) // 2
                        )
                        strides[name] = max(1, to_us(seconds * step / frames))
                    except (IndexError, ValueError, ArithmeticError):  # a header, or another table
                        continue
        return strides

    def _coot(self, name: str, footage: VideoSource) -> StridedFeatures | None:
        if name not in self._coot_places:
            return None
        path, video, clips = self._coot_places[name]
        if len(clips) != len(footage.spans):
            raise UserError(
                path,
                f'it describes {len(clips)} events of "{name}", and not {len(footage.spans)}',
                "COOT has a row for each labelled event: give the dataset's own with --segments.",
            )
        with _reading(path), h5py.File(path, "r", locking=False) as file:
            suffix = "emb" if "vid_emb" in file else "norm"
            events = _own(file, f"clip_{suffix}")[clips.start : clips.stop]
            whole = _own(file, f"vid_{suffix}")[video]
            rows = np.hstack([np.tile(whole, (len(events), 1)), events])
        return StridedFeatures(_checked(rows, path), 0, footage.duration_us, "published")

    @cached_property
    def _coot_places(self) -> dict[str, tuple[Path, int, range]]:
        places = {}
        for path in self._tables:
            with _reading(path), h5py.File(path, "r", locking=False) as file:
                if FORMAT_ATTRIBUTE not in file.attrs and "clip_num" in file:
                    keys = (
                        _own(file, "key")[()]
                        if "key" in file
                        else read_json(path.with_suffix(".json"))
                    )
                    counts, first = _own(file, "clip_num")[()].tolist(), 0
                    for video, (key, count) in enumerate(zip(keys, counts, strict=True)):
                        name = key.decode() if isinstance(key, bytes) else str(key)
                        places[name] = path, video, range(first, first := first + int(count))
        return places


def hdf5_group_name(name: str) -> str:
    """In HDF5, a slash would start another group."""
    return name.replace("%", "%25").replace("/", "%2F")


def _own(place: Any, *names: str) -> Any:
    """Return a dataset or None. HDF5 has three ways to lead into other files, and none is taken."""
    for name in names:
        if (link := place.get(name, getlink=True)) is None:
            return None
        if not isinstance(link, h5py.HardLink):
            raise ValueError(f"{name} is a link")
        place = place[name]
    if place.is_virtual or place.external:
        raise ValueError(f"{names[-1]} is kept in another file")
    _check_bytes(place.nbytes)
    return place


def _check_bytes(size: int) -> None:
    if size > MAX_ARRAY_BYTES:
        raise ValueError(f"an array is over the limit of {MAX_ARRAY_BYTES // 10**6:,} MB")


def _array(path: Path) -> NDArray[np.float32]:
    with _reading(path):
        _check_bytes(path.stat().st_size)
        return _checked(np.load(path, allow_pickle=False), path)


def _checked(rows: Any, path: Path) -> NDArray[np.float32]:
    rows = np.asarray(rows, np.float32)
    if not rows.size:
        return np.zeros((0, 0), np.float32)
    if rows.ndim != 2:
        raise UserError(path, f"its shape is {rows.shape}, and not rows by channels", _REMEDY)
    if not np.isfinite(rows).all():
        raise UserError(path, "some of its values are not finite numbers", _REMEDY)
    return np.asarray(rows)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # h5py and NumPy raise many kinds for a damaged file
        detail = error_summary(error).partition(". ")[0]
        raise UserError(path, f"it cannot be read as features ({detail})", _REMEDY) from error
