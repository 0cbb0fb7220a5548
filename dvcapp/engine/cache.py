"""Features kept in HDF5, so that no video is encoded twice."""

import hashlib
import io
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import h5py

from dvcapp.core.errors import UserError
from dvcapp.core.features import Features
from dvcapp.media.probe import MediaInfo
from dvcapp.system import paths
from dvcapp.system.files import write_files_atomically


@dataclass(frozen=True)
class FeatureCacheEntry:
    """Where some features belong. `settings` must hold everything that changes them."""

    media: MediaInfo
    extractor: str
    settings: Mapping[str, object]

    def load(self) -> Features | None:
        try:
            with h5py.File(self._path, "r", locking=False) as file:
                return Features(file["rows"][()], file["spans_us"][()])
        except Exception:  # absent or damaged, for which h5py raises many kinds
            return None

    def store(self, features: Features) -> Features:
        """A file is written once and never modified: HDF5 does not survive a kill in mid-write."""
        # In this version of the format, the file's own structure has checksums too.
        with h5py.File(content := io.BytesIO(), "w", libver="v110") as file:
            file.create_dataset("rows", data=features.rows, fletcher32=True)
            file.create_dataset("spans_us", data=features.spans_us, fletcher32=True)
            file.attrs["settings"] = self._description
        with suppress(UserError):  # a full cache costs only time
            write_files_atomically({self._path: content.getvalue()})
        return features

    @property
    def _description(self) -> str:
        return json.dumps(self.settings, sort_keys=True)

    @property
    def _path(self) -> Path:
        key = hashlib.sha256(self._description.encode()).hexdigest()[:16]
        folder = paths.cache_folder() / "features" / self.media.fingerprint
        return folder / f"{self.extractor}-{key}.h5"


def load_or_compute(
    media: MediaInfo,
    extractor: str,
    settings: Mapping[str, object],
    compute: Callable[[], Features],
) -> Features:
    """Return the stored features, or compute and store them."""
    slot = FeatureCacheEntry(media, extractor, settings)
    return slot.load() or slot.store(compute())
