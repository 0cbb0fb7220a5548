"""Find, download and remove pretrained models. No other module uses the network."""

import io
import shutil
import threading
from pathlib import Path
from typing import Any

from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
from tqdm import tqdm

from dvcapp.core.errors import ModelError, error_summary
from dvcapp.core.progress import CancelledError, DownloadStage, ProgressReporter
from dvcapp.system.paths import PretrainedSpec

_BYTES_PER_MB = 1_000_000

constants.HF_HUB_DISABLE_TELEMETRY = True
# tqdm's own lock is a semaphore, which Python reports as leaked when the model process is ended.
tqdm.set_lock(threading.RLock())


def find_in_pretrained_dir(spec: PretrainedSpec, pretrained_dir: Path) -> Path:
    """Return a model's folder inside the `--pretrained` folder, or raise `ModelError`.

    The model's folder may be named with or without the repository's owner.
    """
    for folder in (pretrained_dir / spec.name, pretrained_dir / spec.repository):
        if all((folder / name).is_file() for name in spec.files):
            return folder
    raise ModelError(
        pretrained_dir / spec.name,
        "the model is missing or incomplete there",
        f"Put {', '.join(spec.files)} from huggingface.co/{spec.repository} in that folder.",
    )


def find_downloaded(spec: PretrainedSpec) -> Path | None:
    """Return a model's folder in the download cache, or None if any of its files is missing."""
    cached_files = [try_to_load_from_cache(spec.repository, name) for name in spec.files]
    if not all(isinstance(file, str) for file in cached_files):
        return None
    return Path(str(cached_files[0])).parent


def download(spec: PretrainedSpec, reporter: ProgressReporter) -> Path:
    """Download a model into the cache, and return its folder. Raises `ModelError` on failure."""
    total_mb = round(spec.weights_bytes / _BYTES_PER_MB)
    stage = DownloadStage(f"Downloading {spec.name} ({total_mb:,} MB, once)")

    class ReportingBar(tqdm):
        """A progress bar that forwards the Hub's byte count to the reporter, and draws nothing."""

        def __init__(self, *_args: Any, initial: int = 0, **_kwargs: Any) -> None:
            super().__init__(file=io.StringIO(), initial=initial, disable=True)

        def update(self, n: float | None = 1) -> None:
            if n is not None:
                self.n += n
            done_mb = min(round(self.n / _BYTES_PER_MB), total_mb)
            reporter.progress(stage, done_mb, total_mb)

    reporter.progress(stage, 0, total_mb)
    try:
        files = [
            hf_hub_download(spec.repository, name, tqdm_class=ReportingBar) for name in spec.files
        ]
    except CancelledError:
        raise
    except Exception as error:  # network, HTTP and disk errors share no base class
        raise ModelError(
            spec.repository,
            f"the download from huggingface.co failed ({error_summary(error.__cause__ or error)})",
            f"Check the connection and that {total_mb:,} MB are free, then try again; or copy the "
            "model into a folder and name that with --pretrained.",
        ) from error
    return Path(files[0]).parent


def remove(spec: PretrainedSpec) -> bool:
    """Delete a model from the download cache, even a partial one. Return whether it was there."""
    folder = Path(constants.HF_HUB_CACHE) / f"models--{spec.repository.replace('/', '--')}"
    if not folder.exists():
        return False
    try:
        shutil.rmtree(folder)
    except OSError as error:
        cause = f"it cannot be deleted ({error_summary(error)})"
        raise ModelError(folder, cause, "Close the programs that use it, and try again.") from error
    return True
