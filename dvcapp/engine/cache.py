"""Features kept in HDF5, so that no video is encoded twice."""

import hashlib
import json
from collections.abc import Callable, Mapping

import h5py

from dvcapp import catalogue
from dvcapp.core.features import Features
from dvcapp.core.files import replacing
from dvcapp.media.probe import Media


def cached(
    media: Media, extractor: str, settings: Mapping[str, object], compute: Callable[[], Features]
) -> Features:
    """Return the stored features, or compute and store them.

    `settings` must hold everything that changes the result. A file is written once and never
    modified, because HDF5 does not survive a kill in mid-write.
    """
    description = json.dumps(settings, sort_keys=True)
    key = hashlib.sha256(description.encode()).hexdigest()[:16]
    path = catalogue.cache_folder() / "features" / media.fingerprint / f"{extractor}-{key}.h5"
    try:
        with h5py.File(path, "r", locking=False) as file:
            return Features(file["rows"][()], file["spans_us"][()])
    except (OSError, KeyError):  # absent or damaged
        features = compute()
    with replacing(path) as scratch, h5py.File(scratch, "w", locking=False) as file:
        file.create_dataset("rows", data=features.rows, fletcher32=True)
        file.create_dataset("spans_us", data=features.spans_us, fletcher32=True)
        file.attrs["settings"] = description
    return features
