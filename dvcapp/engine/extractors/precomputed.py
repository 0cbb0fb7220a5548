"""Reads features that were extracted elsewhere: BMT's, App+Mot, COOT's and dvcapp's own files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.dataset import VideoSource, name_variants
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.features import STRIDES_US, StridedFeatures
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.extractors.app_mot import AppMotStrides
from dvcapp.engine.extractors.arrays import (
    BAD_FEATURES_REMEDY,
    as_feature_rows,
    find_dataset,
    open_hdf5,
    read_npy,
)
from dvcapp.formats.text_io import read_json

FORMAT_ATTRIBUTE = "dvcapp-features"  # marks dvcapp's HDF5 files, and holds their format version
HDF5_SUFFIXES = (".h5", ".hdf5")
# For each kind of features, the sets of .npy files that can hold them, by what follows the video's
# name in each file's name. The first set that is present is used.
_NPY_LAYOUTS: dict[str, list[tuple[str, ...]]] = {
    "vggish": [("_vggish",), ("",)],
    "i3d": [("_rgb", "_flow")],
    "app-mot": [("_resnet", "_bn")],
}


@dataclass(frozen=True)
class _CootEntry:
    """Where one video's embeddings are in a COOT file."""

    path: Path
    video_row: int
    clip_rows: range


class PrecomputedFeatures:
    """Finds a video's features in the given files and folders, which are searched to any depth.

    A .npy file that is not among them is also looked for beside the video.
    """

    def __init__(self, search_paths: Sequence[Path]) -> None:
        self._files_by_name: dict[str, Path] = {}  # of several with one name, the first
        self._hdf5_files: list[Path] = []
        csv_files = []
        vggish_files = []
        for path in list_files(search_paths):
            self._files_by_name.setdefault(path.name, path)
            if path.suffix.lower() in HDF5_SUFFIXES:
                self._hdf5_files.append(path)
            elif path.suffix.lower() == ".csv":
                csv_files.append(path)
            elif path.suffix == ".npy" and is_in_vggish_folder(path):
                vggish_files.append(path)
        for path in vggish_files:  # the folder says what the file's name does not
            self._files_by_name.setdefault(f"{path.stem}_vggish.npy", path)
        self._app_mot_strides = AppMotStrides(csv_files)

    def read(
        self, kind: str, video: VideoSource, reporter: ProgressReporter, *, needs_name: bool = False
    ) -> StridedFeatures | None:
        """Return a video's features, or None. Raises `UserError` if they exist but are unusable.

        With `needs_name`, a plain ID.npy is not taken for VGGish, since it may hold other features.
        """
        layouts = _NPY_LAYOUTS.get(kind, [])
        if needs_name:
            layouts = [endings for endings in layouts if all(endings)]
        for name in name_variants(video.name):
            features = self._read_dvcapp_file(kind, name)
            if features is None and kind == "coot":
                features = self._read_coot(name, video)
            if features is None:
                paths = self._find_npy_files(layouts, name, video)
                features = self._read_npy_files(kind, name, paths, video, reporter)
            if features is not None:
                return features
        return None

    def _read_dvcapp_file(self, kind: str, name: str) -> StridedFeatures | None:
        """Read from a file that `dvcapp features` wrote."""
        for path in self._hdf5_files:
            with open_hdf5(path) as file:
                if FORMAT_ATTRIBUTE not in file.attrs:
                    continue
                dataset = find_dataset(file, hdf5_group_name(name), kind)
                if dataset is not None:
                    return StridedFeatures(
                        rows=as_feature_rows(dataset[()], path),
                        stride_us=int(dataset.attrs["stride_us"]),
                        duration_us=int(dataset.attrs["duration_us"]),
                        origin=dataset.attrs["origin"],
                    )
        return None

    def _read_npy_files(
        self,
        kind: str,
        name: str,
        paths: Sequence[Path],
        video: VideoSource,
        reporter: ProgressReporter,
    ) -> StridedFeatures | None:
        if not paths:
            return None
        rows = _combine_npy_files(kind, paths)
        if kind == "app-mot":
            stride_us = self._app_mot_strides.stride_us(name, paths[0], reporter)
        else:
            stride_us = STRIDES_US[kind]
        return StridedFeatures(
            rows=rows, stride_us=stride_us, duration_us=video.duration_us, origin="published"
        )

    def _find_npy_files(
        self, layouts: Sequence[tuple[str, ...]], name: str, video: VideoSource
    ) -> list[Path]:
        """Return the one or two files that hold a video's features, or none."""
        for endings in layouts:
            paths = []
            missing_names = []
            for ending in endings:
                file_name = f"{name}{ending}.npy"
                path = self._find_file(file_name, video)
                if path is None:
                    missing_names.append(file_name)
                else:
                    paths.append(path)
            if paths and missing_names:
                cause = f"its other half, {missing_names[0]}, is missing"
                raise UserError(paths[0], cause, BAD_FEATURES_REMEDY)
            if paths:
                return paths
        return []

    def _find_file(self, file_name: str, video: VideoSource) -> Path | None:
        if file_name in self._files_by_name:
            return self._files_by_name[file_name]
        if video.path is None:
            return None
        beside_video = video.path.parent / file_name
        return beside_video if beside_video.is_file() else None

    def _read_coot(self, name: str, video: VideoSource) -> StridedFeatures | None:
        """Return a row for each labelled event: the video's embedding, then the event's."""
        entry = self._coot_index.get(name)
        if entry is None:
            return None
        if len(entry.clip_rows) != len(video.spans):
            raise UserError(
                entry.path,
                f'it describes {len(entry.clip_rows)} events of "{name}", '
                f"and not {len(video.spans)}",
                "COOT has one row for each labelled event, so name the dataset's own events with "
                "--segments.",
            )
        with open_hdf5(entry.path) as file:
            suffix = "emb" if "vid_emb" in file else "norm"
            clip_dataset = find_dataset(file, f"clip_{suffix}")
            clip_embeddings = clip_dataset[entry.clip_rows.start : entry.clip_rows.stop]
            video_embedding = find_dataset(file, f"vid_{suffix}")[entry.video_row]
            repeated = np.tile(video_embedding, (len(clip_embeddings), 1))
            rows = np.hstack([repeated, clip_embeddings])
        return StridedFeatures(
            rows=as_feature_rows(rows, entry.path),
            stride_us=0,
            duration_us=video.duration_us,
            origin="published",
        )

    @cached_property
    def _coot_index(self) -> dict[str, _CootEntry]:
        """The entries of all COOT files, by the video's name."""
        index: dict[str, _CootEntry] = {}
        for path in self._hdf5_files:
            index |= _index_coot_file(path)
        return index


def list_files(search_paths: Sequence[Path]) -> list[Path]:
    """Return the given files, and everything in the given folders to any depth, in order.

    Raises `ModelError` if one of the paths does not exist.
    """
    files = []
    for path in search_paths:
        if not path.exists():
            raise ModelError(path, "there is no such file or folder", "Check its name.")
        if path.is_dir():
            files += sorted(path.rglob("*"))
        else:
            files.append(path)
    return files


def is_in_vggish_folder(path: Path) -> bool:
    """Return whether a file is in a folder such as `vggish_npy`, where BMT publishes its audio."""
    return "vggish" in path.parent.name.lower()


def hdf5_group_name(video_name: str) -> str:
    """Escape a video's name for HDF5, where a slash would start another group."""
    return video_name.replace("%", "%25").replace("/", "%2F")


def _combine_npy_files(kind: str, paths: Sequence[Path]) -> NDArray[np.float32]:
    """Add I3D's RGB and flow features, or concatenate App+Mot's appearance and motion ones."""
    if len(paths) == 1:
        return read_npy(paths[0])
    first, second = (read_npy(path) for path in paths)
    if kind == "i3d" and first.shape == second.shape:
        return first + second
    if kind == "app-mot" and len(first) == len(second):
        return np.concatenate([first, second], axis=1)
    cause = f"it and {paths[1].name} differ in shape: {first.shape} and {second.shape}"
    raise UserError(paths[0], cause, BAD_FEATURES_REMEDY)


def _index_coot_file(path: Path) -> dict[str, _CootEntry]:
    """Return a COOT file's entries by the video's name, or nothing for another kind of file."""
    with open_hdf5(path) as file:
        if FORMAT_ATTRIBUTE in file.attrs or "clip_num" not in file:
            return {}
        # The videos' names are in the file itself, or else in a JSON file beside it.
        has_names = "key" in file
        keys = find_dataset(file, "key")[()] if has_names else read_json(path.with_suffix(".json"))
        clip_counts = find_dataset(file, "clip_num")[()].tolist()

        entries = {}
        first_clip = 0
        for video_row, (key, clip_count) in enumerate(zip(keys, clip_counts, strict=True)):
            name = key.decode() if isinstance(key, bytes) else str(key)
            clip_rows = range(first_clip, first_clip + int(clip_count))
            entries[name] = _CootEntry(path, video_row, clip_rows)
            first_clip = clip_rows.stop
        return entries
