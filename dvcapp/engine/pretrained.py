"""Finding, downloading and loading the public models."""

import hashlib
import io
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tqdm import tqdm

from dvcapp import catalogue
from dvcapp.core.errors import ModelError, reason
from dvcapp.core.files import replacing, sha256_of
from dvcapp.core.protocols import DOWNLOADING, CancelledError, Reporter
from dvcapp.engine.nn.linear import quicken

_WEIGHTS = "model.safetensors"
_MEGABYTE = 1_000_000

# tqdm's own lock is a semaphore, which Python reports as leaked when the model process is ended.
tqdm.set_lock(threading.RLock())


@dataclass(frozen=True)
class LocalModel:
    """A public model whose files are all on this machine."""

    repository: str
    folder: Path
    sha256: str

    def load(self, class_name: str, device: torch.device) -> Any:
        """Return the frozen network in float32, built by that class of `transformers`."""
        import transformers  # it takes seconds, and models on published features never need it

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        model_class = getattr(transformers, class_name)
        try:
            model, found = model_class.from_pretrained(
                self.folder, dtype=torch.float32, use_safetensors=True, output_loading_info=True
            )
        except Exception as error:  # the loaders raise many kinds for a damaged file
            raise self.damaged(reason(error)) from error
        if found["missing_keys"]:  # transformers would fill them with random numbers
            raise self.damaged(f"{len(found['missing_keys'])} of its tensors are missing")
        quicken(model.to(device).eval().requires_grad_(False))
        return model

    def damaged(self, detail: str) -> ModelError:
        remedy = f"Delete that model's folder and download {self.repository} again."
        return ModelError(self.folder, f"the model cannot be loaded ({detail})", remedy)


def fetch(repository: str, library: Path | None, reporter: Reporter) -> LocalModel:
    """Find a model in `library`, or else in the download cache, or else download it.

    Only the last of these touches the network.
    """
    entry = catalogue.pretrained(repository)
    folder = _in_library(entry, library) if library else _cached(entry)
    folder = folder or _download(entry, reporter)
    sha256 = remembered_hash(folder / _WEIGHTS)
    if sha256 != entry.weights_sha256:
        reporter.notice(
            f"{folder / _WEIGHTS}: these are not the weights of {repository} that dvcapp was "
            "tested with, so drafts may be worse. Download them again unless that is intended."
        )
    return LocalModel(repository, folder, sha256)


def _in_library(entry: catalogue.Pretrained, library: Path) -> Path:
    for folder in (library / entry.name, library / entry.repository):
        if all((folder / name).is_file() for name in entry.files):
            return folder
    raise ModelError(
        library / entry.name,
        "the model is missing or incomplete there",
        f"Put {', '.join(entry.files)} from huggingface.co/{entry.repository} in that folder.",
    )


def _cached(entry: catalogue.Pretrained) -> Path | None:
    paths = [try_to_load_from_cache(entry.repository, name) for name in entry.files]
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def _download(entry: catalogue.Pretrained, reporter: Reporter) -> Path:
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
            f"the download from huggingface.co failed ({reason(error.__cause__ or error)})",
            f"Check the connection and that {total_mb:,} MB are free, then try again; or copy the "
            "model into a folder and name that with --pretrained.",
        ) from error
    return Path(paths[0]).parent


def remembered_hash(path: Path) -> str:
    """Return a file's SHA-256, reading it again only when its size or date has changed."""
    status = path.stat()
    identity = f"{path.resolve()} {status.st_size} {status.st_mtime_ns}".encode(errors="replace")
    note = catalogue.cache_folder() / "hashes" / hashlib.sha256(identity).hexdigest()
    if not note.is_file():
        with replacing(note) as scratch:
            scratch.write_text(sha256_of(path))
    return note.read_text()
