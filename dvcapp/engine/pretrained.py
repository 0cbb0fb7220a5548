"""Finding, downloading and loading the public models."""

import hashlib
import io
import json
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.torch import load_file
from tokenizers import Tokenizer
from tqdm import tqdm

from dvcapp import catalogue
from dvcapp.core.errors import ModelError, reason
from dvcapp.core.files import replacing, sha256_of
from dvcapp.core.protocols import DOWNLOADING, CancelledError, Reporter
from dvcapp.engine.devices import out_of_memory
from dvcapp.engine.nn.linear import float_type
from dvcapp.engine.nn.towers import Weights

_WEIGHTS = "model.safetensors"
_MEGABYTE = 1_000_000

# tqdm's own lock is a semaphore, which Python reports as leaked when the model process is ended.
tqdm.set_lock(threading.RLock())


class LocalModel:
    """A public model, or a user's own, whose files are all on this machine."""

    def __init__(self, repository: str, folder: Path) -> None:
        self.repository = repository
        self.folder = folder
        self._files = sorted(folder.glob("model*.safetensors"))
        pool = ThreadPoolExecutor(1)  # the first time, hashing takes as long as loading
        self._hashes = [pool.submit(remembered_hash, path) for path in self._files]
        pool.shutdown(wait=False)

    @property
    def public_name(self) -> str:
        """What a record may call it, with no path of the user's."""
        return self.folder.name if is_folder(self.repository) else self.repository

    @property
    def sha256(self) -> str:
        """That of its weights, or for several files that of their hashes."""
        try:
            hashes = [each.result() for each in self._hashes]
        except OSError as error:
            raise self.damaged(reason(error)) from error
        return (
            hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()
        )

    def check(self, reporter: Reporter) -> None:
        """Say so if a public model's weights are not the known ones."""
        if is_folder(self.repository):
            return
        if self.sha256 != catalogue.pretrained(self.repository).weights_sha256:
            reporter.notice(
                f"{self.folder / _WEIGHTS}: these are not the weights of {self.repository} that "
                "dvcapp was tested with, so drafts may be worse. Download them again unless that "
                "is intended."
            )

    @contextmanager
    def opened(self, device: torch.device) -> Iterator[tuple[Weights, dict[str, Any]]]:
        """Give the weights and the configuration, to build a network from.

        Float32 weights on the CPU are mapped from the file, and never copied.
        """
        try:
            config = json.loads((self.folder / "config.json").read_bytes())
            tensors = {name: each for path in self._files for name, each in load_file(path).items()}
            yield lambda name: tensors[name].to(device, float_type(device)), config
        except torch.OutOfMemoryError as error:
            raise out_of_memory(device) from error
        except KeyError as error:
            raise self.damaged(f"{error} is missing") from error
        except (OSError, SafetensorError, ValueError, TypeError, RuntimeError) as error:
            raise self.damaged(reason(error)) from error

    def tokenizer(self) -> Tokenizer:
        try:
            return Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        except Exception as error:  # tokenizers raises the bare base class
            raise self.damaged(reason(error)) from error

    def load(self, class_name: str, device: torch.device) -> Any:
        """Return the frozen network in float32, built by that class of `transformers`."""
        import transformers  # it takes seconds, and only Whisper needs it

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
        return model.to(device).eval().requires_grad_(False)

    def damaged(self, detail: str) -> ModelError:
        remedy = f"Delete that model's folder and download {self.repository} again."
        if is_folder(self.repository):
            remedy = "Copy the model's files into that folder again."
        return ModelError(self.folder, f"the model cannot be loaded ({detail})", remedy)


def is_folder(repository: str) -> bool:
    """Whether a model is named by its folder, and not by its place on huggingface.co."""
    return Path(repository).is_absolute()


def find(repository: str, library: Path | None, reporter: Reporter) -> LocalModel:
    """Find a model in `library`, or else in the download cache, or else download it.

    Only the last of these touches the network. Call `check` once the model is loaded.
    """
    if is_folder(repository):
        folder = Path(repository)
        if not folder.is_dir() and library is not None:
            folder = library / folder.name
        if not folder.is_dir():
            remedy = "Put it back, or name the folder that now holds it with --pretrained."
            raise ModelError(repository, "the base model's folder is gone", remedy)
        return LocalModel(repository, folder)
    entry = catalogue.pretrained(repository)
    found = _in_library(entry, library) if library else _cached(entry)
    return LocalModel(repository, found or _download(entry, reporter))


def fetch(repository: str, library: Path | None, reporter: Reporter) -> LocalModel:
    """Find a model and check it."""
    model = find(repository, library, reporter)
    model.check(reporter)
    return model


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
