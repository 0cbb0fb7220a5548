"""Where a LeRobot dataset keeps its files, as its `meta/info.json` says."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any, Self

from dvcapp.core.errors import UserError
from dvcapp.formats.text_io import read_json
from dvcapp.formats.values import as_dict

INFO_PATH = "meta/info.json"
DOWNLOAD_REMEDY = "Copy or download the whole dataset again."

_MAX_VIDEO_DEPTH = 6  # a video lies three folders below the root, unless its template differs
_PLACEHOLDER = re.compile(r"\{(video_key|chunk_index|file_index)(?::0(\d)d)?\}")
_DEFAULT_TEMPLATES = {
    "data_path": "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
    "video_path": "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
}


def is_info(content: object) -> bool:
    """Return whether parsed JSON is the `info.json` of a LeRobot dataset of any version."""
    return {"codebase_version", "features"} <= as_dict(content).keys()


def is_dataset(folder: Path) -> bool:
    """Return whether a folder is the root of a LeRobot dataset of any version."""
    with suppress(OSError, UserError):
        return (folder / INFO_PATH).is_file() and is_info(read_json(folder / INFO_PATH))
    return False


def find_root(file: Path) -> Path | None:
    """Return the root of the dataset that a file belongs to, if it belongs to one."""
    return next(filter(is_dataset, file.absolute().parents[:_MAX_VIDEO_DEPTH]), None)


@dataclass(frozen=True)
class DatasetLayout:
    """A dataset's folder, and the content of its `info.json`."""

    root: Path
    info: Mapping[str, Any]

    @staticmethod
    def is_supported(root: Path) -> bool:
        """Return whether a dataset is of version 3, in which episodes share their files."""
        version = as_dict(read_json(root / INFO_PATH)).get("codebase_version")
        return str(version).startswith("v3.")

    @classmethod
    def load(cls, root: Path) -> Self:
        """Read a dataset's description. Raises `UserError` unless it is of version 3."""
        layout = cls(root, as_dict(read_json(root / INFO_PATH)))
        if not cls.is_supported(root):
            version = layout.info.get("codebase_version")
            remedy = "Convert it with LeRobot's convert_dataset_v21_to_v30 script."
            raise UserError(root, f'its LeRobot version is "{version}", and not v3', remedy)
        fps = layout.info.get("fps")
        if not isinstance(fps, int | float) or not 0 < fps < math.inf:
            raise UserError(root / INFO_PATH, 'its "fps" is not a positive number', DOWNLOAD_REMEDY)
        return layout

    @property
    def features(self) -> dict[str, Any]:
        return as_dict(self.info.get("features"))

    @property
    def cameras(self) -> list[str]:
        """The keys of the features that are stored as videos."""
        return [key for key, each in self.features.items() if as_dict(each).get("dtype") == "video"]

    def choose_camera(self, wanted: str | None) -> str:
        """Return the camera with this key or this last part of a key, or by default the first."""
        cameras = self.cameras
        if not cameras:
            remedy = "Convert its images to videos with LeRobot's lerobot-edit-dataset."
            raise UserError(self.root, "it has no camera that is stored as video", remedy)
        if wanted is None:
            return cameras[0]
        if wanted in cameras:
            return wanted
        matches = [key for key in cameras if key.endswith(f".{wanted}")]
        if len(matches) != 1:
            remedy = f"Choose one of: {', '.join(cameras)}"
            raise UserError(self.root, f'it has no camera "{wanted}"', remedy)
        return matches[0]

    def split_of(self, episode_index: int) -> str | None:
        """Return the split whose range, such as "0:50", holds an episode."""
        for name, text in as_dict(self.info.get("splits")).items():
            match = re.fullmatch(r"(\d{1,9}):(\d{1,9})", str(text))
            if match and int(match[1]) <= episode_index < int(match[2]):
                return name
        return None

    def data_file(self, chunk_index: int, file_index: int) -> Path:
        return self._fill_in("data_path", chunk_index=chunk_index, file_index=file_index)

    def video_file(self, camera: str, chunk_index: int, file_index: int) -> Path:
        return self._fill_in(
            "video_path", video_key=camera, chunk_index=chunk_index, file_index=file_index
        )

    def _fill_in(self, key: str, **values: object) -> Path:
        """Fill in a path template. `str.format` would let the dataset's author read attributes."""

        def value_of(match: re.Match[str]) -> str:
            return str(values.get(match[1], "")).zfill(int(match[2] or 0))

        relative = _PLACEHOLDER.sub(value_of, str(self.info.get(key) or _DEFAULT_TEMPLATES[key]))
        path = PureWindowsPath(relative)  # this splits at either kind of slash
        if path.anchor or ".." in path.parts or "\0" in relative or not path.parts:
            cause = f'its "{key}" leads out of the dataset'
            raise UserError(self.root / INFO_PATH, cause, DOWNLOAD_REMEDY)
        return self.root.joinpath(*path.parts)
