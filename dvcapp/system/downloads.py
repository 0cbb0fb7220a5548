"""Find, download and remove the built-in pretrained models."""

import io
import shutil
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import (
    constants,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    scan_cache_dir,
)
from huggingface_hub.errors import RevisionNotFoundError
from huggingface_hub.utils import WeakFileLock  # type: ignore[attr-defined]
from tqdm import tqdm

from dvcapp.core.errors import ModelError, error_summary
from dvcapp.core.progress import CancelledError, DownloadStage, ProgressReporter
from dvcapp.system.partial_downloads import PARTIAL_SUFFIX
from dvcapp.system.paths import PretrainedSpec

_BYTES_PER_MB = 1_000_000
_WEIGHTS_FILE = "model.safetensors"
_LOCK_TIMEOUT_S = 0.1

constants.HF_HUB_DISABLE_TELEMETRY = True
# tqdm's own lock is a semaphore, which Python reports as leaked when the model process is ended.
tqdm.set_lock(threading.RLock())


class DownloadProgress:
    """Reports the furthest count that any of a download's progress bars has reached.

    The Hub makes a new bar for each file, and two at once for a file in Xet storage. It also takes
    back its count when a connection breaks. Reporting each count would make progress run backwards.
    """

    def __init__(self, reporter: ProgressReporter, stage: str, total_mb: int) -> None:
        self._reporter = reporter
        self._stage = stage
        self._total_mb = total_mb
        self._furthest_mb = 0

    def bar_class(self, earlier_bytes: int = 0) -> type[tqdm]:
        """Return a kind of bar that draws nothing, and counts on from the files before its own."""
        report = self._report

        class ReportingBar(tqdm):
            def __init__(self, *_args: Any, initial: int = 0, **_kwargs: Any) -> None:
                super().__init__(file=io.StringIO(), initial=initial, disable=True)

            def update(self, n: float | None = 1) -> None:
                if n is not None:
                    self.n += n
                report(earlier_bytes + self.n)

        return ReportingBar

    def _report(self, done_bytes: float) -> None:
        done_mb = round(done_bytes / _BYTES_PER_MB)
        self._furthest_mb = min(max(self._furthest_mb, done_mb), self._total_mb)
        self._reporter.progress(self._stage, self._furthest_mb, self._total_mb)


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
    """Return a model's folder in the download cache, or None if any of its files is missing.

    Another revision will do if it has the same weights. Earlier releases of dvcapp, and other
    programs, download whichever revision is the newest at the time.
    """
    snapshots = _repository_folder(spec.repository) / "snapshots"
    for folder in (snapshots / spec.revision, *sorted(snapshots.glob("*"))):
        is_complete = all((folder / name).is_file() for name in spec.files)
        if is_complete and (folder.name == spec.revision or _has_known_weights(folder, spec)):
            return folder
    return None


def download(spec: PretrainedSpec, reporter: ProgressReporter) -> Path:
    """Download a model into the cache, and return its folder. Raises `ModelError` on failure.

    The models are public, and the Hub refuses an expired token even for those, so none is sent.
    """
    total_mb = round(spec.weights_bytes / _BYTES_PER_MB)
    stage = DownloadStage(f"Downloading {spec.name} ({total_mb:,} MB, once)")
    bar_class = DownloadProgress(reporter, stage, total_mb).bar_class()

    def download_files(revision: str) -> Path:
        files = [
            hf_hub_download(
                spec.repository, name, revision=revision, token=False, tqdm_class=bar_class
            )
            for name in spec.files
        ]
        return Path(files[0]).parent

    reporter.progress(stage, 0, total_mb)
    remove_partial_files(spec.repository)
    try:
        try:
            return download_files(spec.revision)
        except RevisionNotFoundError:
            # A mirror may have only the newest revision, and an owner may rewrite the history.
            revision = _newest_revision_with_known_weights(spec)
            if revision is None:
                raise
            return download_files(revision)
    except CancelledError:
        raise
    except Exception as error:  # network, HTTP and disk errors share no base class
        raise ModelError(
            spec.repository,
            f"the download from huggingface.co failed ({error_summary(error.__cause__ or error)})",
            f"Check the connection and that {total_mb:,} MB are free, then try again; or copy the "
            "model into a folder and name that with --pretrained.",
        ) from error


def remove_partial_files(repository: str) -> None:
    """Delete what interrupted downloads of a model have left, but no file that is still growing."""
    folder = _repository_folder(repository)
    for path in folder.glob(f"blobs/*{PARTIAL_SUFFIX}"):
        # Whoever downloads a file holds this lock. The first part of the name is the file's hash.
        lock_file = folder.parent / ".locks" / folder.name / f"{path.name.partition('.')[0]}.lock"
        with suppress(OSError):  # which includes the lock's timeout
            lock_file.parent.mkdir(parents=True, exist_ok=True)
            with WeakFileLock(lock_file, timeout=_LOCK_TIMEOUT_S):
                path.unlink()


def remove(spec: PretrainedSpec) -> bool:
    """Delete a model from the download cache, even a partial one. Return whether it was there."""
    folder = _repository_folder(spec.repository)
    if not folder.exists():
        return False
    try:
        # The Hub keeps large files in a store that all models share, from which it must free them.
        cache = scan_cache_dir(folder.parent)
        repositories = [each for each in cache.repos if each.repo_id == spec.repository]
        commits = [revision.commit_hash for each in repositories for revision in each.revisions]
        cache.delete_revisions(*commits).execute()
        if folder.exists():
            shutil.rmtree(folder)
    except OSError as error:
        cause = f"it cannot be deleted ({error_summary(error)})"
        raise ModelError(folder, cause, "Close the programs that use it, and try again.") from error
    return True


def _repository_folder(repository: str) -> Path:
    return Path(constants.HF_HUB_CACHE) / f"models--{repository.replace('/', '--')}"


def _has_known_weights(snapshot: Path, spec: PretrainedSpec) -> bool:
    """Return whether a snapshot has the weights whose hash ships, without reading them."""
    weights = snapshot / _WEIGHTS_FILE
    if weights.is_symlink():  # to a file that is named after its SHA-256
        return weights.readlink().name == spec.weights_sha256
    return weights.stat().st_size == spec.weights_bytes  # the hash is verified after loading


def _newest_revision_with_known_weights(spec: PretrainedSpec) -> str | None:
    metadata = get_hf_file_metadata(hf_hub_url(spec.repository, _WEIGHTS_FILE), token=False)
    return metadata.commit_hash if metadata.etag == spec.weights_sha256 else None
