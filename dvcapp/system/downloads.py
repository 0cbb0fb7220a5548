"""Finding, downloading and removing the public models. Nothing else uses the network."""

import io
import shutil
import threading
from pathlib import Path
from typing import Any

from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
from tqdm import tqdm

from dvcapp.core.errors import ModelError, error_summary
from dvcapp.core.progress import DOWNLOADING, CancelledError, ProgressReporter
from dvcapp.system import paths as catalogue

_MEGABYTE = 1_000_000

constants.HF_HUB_DISABLE_TELEMETRY = True
# tqdm's own lock is a semaphore, which Python reports as leaked when the model process is ended.
tqdm.set_lock(threading.RLock())


def find_in_pretrained_dir(entry: catalogue.PretrainedSpec, library: Path) -> Path:
    for folder in (library / entry.name, library / entry.repository):
        if all((folder / name).is_file() for name in entry.files):
            return folder
    raise ModelError(
        library / entry.name,
        "the model is missing or incomplete there",
        f"Put {', '.join(entry.files)} from huggingface.co/{entry.repository} in that folder.",
    )


def find_downloaded(entry: catalogue.PretrainedSpec) -> Path | None:
    paths = [try_to_load_from_cache(entry.repository, name) for name in entry.files]
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def download(entry: catalogue.PretrainedSpec, reporter: ProgressReporter) -> Path:
    total_mb = round(entry.weights_bytes / _MEGABYTE)
    stage = f"{DOWNLOADING} {entry.name} ({total_mb:,} MB, once)"

    class Bar(tqdm):
        """Forwards the hub's byte count instead of drawing it."""

        def __init__(self, *_: Any, initial: int = 0, **__: Any) -> None:
            super().__init__(file=io.StringIO(), initial=initial, disable=True)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            reporter.progress(stage, min(round(self.n / _MEGABYTE), total_mb), total_mb)

    reporter.progress(stage, 0, total_mb)
    try:
        paths = [hf_hub_download(entry.repository, name, tqdm_class=Bar) for name in entry.files]
    except CancelledError:
        raise
    except Exception as error:  # network, HTTP and disk errors share no base class
        raise ModelError(
            entry.repository,
            f"the download from huggingface.co failed ({error_summary(error.__cause__ or error)})",
            f"Check the connection and that {total_mb:,} MB are free, then try again; or copy the "
            "model into a folder and name that with --pretrained.",
        ) from error
    return Path(paths[0]).parent


def remove(entry: catalogue.PretrainedSpec) -> bool:
    """Delete a model from the download cache, whole or not, and return whether it was there."""
    name = f"models--{entry.repository.replace('/', '--')}"
    if not (folder := Path(constants.HF_HUB_CACHE) / name).exists():
        return False
    try:
        shutil.rmtree(folder)
    except OSError as error:
        cause = f"it cannot be deleted ({error_summary(error)})"
        raise ModelError(folder, cause, "Close the programs that use it, and try again.") from error
    return True
