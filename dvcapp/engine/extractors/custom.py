"""Reads a user's own features, which have a name, any width and a fixed stride.

They are .npy files or HDF5 datasets that are named after their videos. Their own name tells one
kind from another, as the name of their folder, their HDF5 file or group, or as in ID_NAME.npy.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from dvcapp.core.dataset import MEDIA_SUFFIXES, VideoSource, name_from_path, name_variants
from dvcapp.core.errors import UserError
from dvcapp.engine.extractors.arrays import as_feature_rows, find_dataset, open_hdf5, read_npy
from dvcapp.engine.extractors.precomputed import (
    FORMAT_ATTRIBUTE,
    HDF5_SUFFIXES,
    is_in_vggish_folder,
    list_files,
)


@dataclass(frozen=True)
class _Location:
    """A .npy file, or a dataset in an HDF5 file."""

    path: Path
    dataset: str = ""

    def __str__(self) -> str:
        return f'"{self.dataset}" in {self.path}' if self.dataset else str(self.path)

    def read(self) -> NDArray[np.float32]:
        if not self.dataset:
            return read_npy(self.path)
        with open_hdf5(self.path) as file:
            return as_feature_rows(find_dataset(file, *self.dataset.split("/"))[()], self.path)


@dataclass(frozen=True)
class _Entry:
    """An array that may hold the features of the video `video_name`."""

    video_name: str
    location: _Location
    has_name: bool  # whether its place carries the name of the features that are looked for


class CustomFeatures:
    """Finds one kind of a user's features in the given files and folders, or beside the video.

    If no array in those places carries the features' name, arrays that are named only after their
    videos are taken, unless `needs_name` forbids it.
    """

    def __init__(self, name: str, search_paths: Sequence[Path], *, needs_name: bool) -> None:
        self._name = name
        self._search_paths = search_paths
        self._needs_name = needs_name
        self._build_index()

    def read(self, video: VideoSource) -> NDArray[np.float32] | None:
        """Return a video's rows, or None. Raises `UserError` if they are unusable or ambiguous."""
        locations = self._find(video)
        if not locations and self._modified_at != _modification_times(list(self._modified_at)):
            self._build_index()  # the user has added features while the model stayed loaded
            locations = self._find(video)
        if len(locations) > 1:
            raise UserError(
                video.path or video.name,
                f"its {self._name} features could be {locations[0]} or {locations[1]}",
                f'Give --features only one of them, or call only one of them "{self._name}".',
            )
        return locations[0].read() if locations else None

    def missing_error(self, video: VideoSource, *, is_audio: bool) -> UserError:
        """Return the error for a video that has none of these features."""
        file_name = f"{video.name}.npy"
        if self._needs_name or self._has_named_entries:
            file_name = f"{self._name}/{file_name}"
        remedy = (
            f"Save them as {file_name} or in an HDF5 file, and name the folder with --features "
            "or in the model chooser."
        )
        if is_audio:
            remedy += " For a video without sound, save an empty array."
        cause = f"no {self._name} features were found for it"
        return UserError(video.path or video.name, cause, remedy)

    def _find(self, video: VideoSource) -> list[_Location]:
        names = [*name_variants(video.name)]
        if video.path is not None:
            names.append(name_from_path(video.path))
        for name in names:
            locations = self._locations_by_video.get(_video_key(name))
            if locations:
                return locations
        if video.path is None:
            return []
        patterns = [f"{{}}_{self._name}.npy", f"{self._name}/{{}}.npy"]
        if not self._needs_name and not self._has_named_entries:
            patterns.append("{}.npy")
        beside = [
            video.path.parent / pattern.format(name) for pattern in patterns for name in names
        ]
        return [_Location(path) for path in beside if path.is_file()][:1]

    def _build_index(self) -> None:
        # A search does not follow links to folders, so one with the features' name is added here.
        linked = [path / self._name for path in self._search_paths]
        roots = [*self._search_paths, *(path for path in linked if path.is_symlink())]
        entries: list[_Entry] = []
        containers = list(roots)
        for root in roots:
            for path in list_files([root]):
                if path.name.startswith("._"):  # macOS keeps a file's metadata under this name
                    continue
                if path.is_dir() or path.suffix.lower() in HDF5_SUFFIXES:
                    containers.append(path)
                entries += self._entries_in(path, root)
        self._modified_at = _modification_times(containers)

        self._has_named_entries = any(entry.has_name for entry in entries)
        self._locations_by_video: dict[str, list[_Location]] = defaultdict(list)
        for entry in entries:
            if self._needs_name or self._has_named_entries:
                is_candidate = entry.has_name
            else:
                is_candidate = not is_in_vggish_folder(entry.location.path)
            locations = self._locations_by_video[_video_key(entry.video_name)]
            if is_candidate and entry.location not in locations:
                locations.append(entry.location)

    def _entries_in(self, path: Path, root: Path) -> Iterator[_Entry]:
        suffix = path.suffix.lower()
        if suffix not in (".npy", *HDF5_SUFFIXES) or not path.is_file():
            return
        folder_names = root.absolute().name, *path.relative_to(root).parts[:-1]
        if suffix == ".npy":
            video_name = path.stem.removesuffix(f"_{self._name}")
            has_name = video_name != path.stem or self._name in folder_names
            yield _Entry(video_name, _Location(path.resolve()), has_name)
            return
        for dataset in _dataset_names(path):
            # Both ID/NAME and NAME/ID are common, so any part may be the video's name.
            parts = dataset.split("/")
            has_name = self._name in (*folder_names, path.stem, *parts)
            for video_name in parts:
                yield _Entry(video_name, _Location(path.resolve(), dataset), has_name)


def _dataset_names(path: Path) -> list[str]:
    """Return the paths of an HDF5 file's matrices, or none if `dvcapp features` wrote the file."""
    names = []

    def collect(name: str, node: object) -> None:
        # Timestamps and the like often lie beside the features.
        if isinstance(node, h5py.Dataset) and (node.ndim > 1 or node.size == 0):
            names.append(name)

    with open_hdf5(path) as file:
        if FORMAT_ATTRIBUTE not in file.attrs:
            file.visititems(collect)
    return names


def _video_key(name: str) -> str:
    """Return a video's name without the extension that extraction scripts often leave on it."""
    stem, _, extension = name.rpartition(".")
    if stem and f".{extension.lower()}" in MEDIA_SUFFIXES:
        name = stem
    return unicodedata.normalize("NFC", name)


def _modification_times(paths: Sequence[Path]) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns if path.exists() else 0 for path in paths}
