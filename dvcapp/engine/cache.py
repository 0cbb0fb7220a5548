"""The feature cache keeps extracted features in HDF5 files, so that no video is encoded twice."""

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
from dvcapp.media import old_caches
from dvcapp.media.probe import MediaInfo
from dvcapp.system import paths
from dvcapp.system.files import write_files_atomically

_KEY_LENGTH = 16  # hexadecimal digits of the settings' hash in a file's name
_FILE_SUFFIX = "-v2.h5"
_VERSION_1_SUFFIX = ".h5"
_SOUND_EXTRACTORS = ("spectrum", "vggish", "whisper")


@dataclass(frozen=True)
class FeatureCacheEntry:
    """The cache file for one video, one extractor and one set of settings.

    `settings` must hold everything that changes the features, because it is the cache key.
    """

    media: MediaInfo
    extractor: str
    settings: Mapping[str, object]

    def load(self) -> Features | None:
        """Return the cached features, or None if the file is absent or damaged."""
        features = _read(self._path(_FILE_SUFFIX))
        if features is not None:
            return features
        old_features = _read(self._path(_VERSION_1_SUFFIX))
        return old_features if old_features is not None and self._accepts_version_1() else None

    def store(self, features: Features) -> Features:
        """Write the features to the cache, and return them.

        The file is built in memory and written once, because an HDF5 file does not survive a
        process that is killed while modifying it.
        """
        buffer = io.BytesIO()
        # From version 1.10 of the format, the file's own structure has checksums too.
        with h5py.File(buffer, "w", libver="v110") as file:
            file.create_dataset("rows", data=features.rows, fletcher32=True)
            file.create_dataset("spans_us", data=features.spans_us, fletcher32=True)
            file.attrs["settings"] = self._settings_json
        with suppress(UserError):  # a cache that cannot be written costs only time
            write_files_atomically({self._path(_FILE_SUFFIX): buffer.getvalue()})
        return features

    @property
    def _settings_json(self) -> str:
        return json.dumps(self.settings, sort_keys=True)

    def _accepts_version_1(self) -> bool:
        if self.extractor in _SOUND_EXTRACTORS:
            return old_caches.sound_is_unchanged(self.media)
        return old_caches.picture_is_unchanged(self.media)

    def _path(self, suffix: str) -> Path:
        key = hashlib.sha256(self._settings_json.encode()).hexdigest()[:_KEY_LENGTH]
        folder = paths.cache_folder() / "features" / self.media.fingerprint
        return folder / f"{self.extractor}-{key}{suffix}"


def _read(path: Path) -> Features | None:
    try:
        with h5py.File(path, "r", locking=False) as file:
            return Features(file["rows"][()], file["spans_us"][()])
    except Exception:  # h5py raises many kinds of error for a damaged file
        return None


def load_or_compute(
    media: MediaInfo,
    extractor: str,
    settings: Mapping[str, object],
    compute: Callable[[], Features],
) -> Features:
    """Return the cached features, or compute them and add them to the cache."""
    entry = FeatureCacheEntry(media, extractor, settings)
    features = entry.load()
    if features is None:
        features = entry.store(compute())
    return features
