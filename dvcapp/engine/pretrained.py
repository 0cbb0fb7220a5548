"""Find and load pretrained models, either from Hugging Face or from a user's own folder."""

import hashlib
import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor

from dvcapp.core.errors import ModelError, UserError, error_summary
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.device_errors import explain_failure, is_device_failure
from dvcapp.engine.nn.quantized import weight_dtype
from dvcapp.engine.nn.vision_encoders import WeightLoader
from dvcapp.system import downloads, paths, trusted_paths
from dvcapp.system.files import file_sha256, write_files_atomically

_WEIGHTS_FILE = "model.safetensors"


class LocalModel:
    """A pretrained model whose files are all in one folder on this machine.

    `repository` is its name on huggingface.co, or the absolute path of a user's own folder.
    """

    def __init__(self, repository: str, folder: Path) -> None:
        self.repository = repository
        self.folder = folder
        self._weight_files = sorted(folder.glob("model*.safetensors"))
        # The first time, hashing takes as long as loading, so the two run side by side.
        pool = ThreadPoolExecutor(max_workers=1)
        self._hash_futures = [pool.submit(cached_sha256, path) for path in self._weight_files]
        pool.shutdown(wait=False)

    @property
    def public_name(self) -> str:
        """The name to store in projects and checkpoints. It never holds a path of the user's."""
        if is_local_folder(self.repository):
            return self.folder.name
        return self.repository

    @property
    def sha256(self) -> str:
        """The SHA-256 of the weights file, or, for several files, that of their joined hashes."""
        try:
            hashes = [future.result() for future in self._hash_futures]
        except OSError as error:
            raise self.damaged_error(error_summary(error)) from error
        if len(hashes) == 1:
            return hashes[0]
        return hashlib.sha256("".join(hashes).encode()).hexdigest()

    def verify_checksum(self, reporter: ProgressReporter) -> None:
        """Give a notice if a public model's weights are not those that dvcapp was tested with."""
        if is_local_folder(self.repository):
            return
        if self.sha256 != paths.pretrained_spec(self.repository).weights_sha256:
            reporter.notice(
                f"{self.folder / _WEIGHTS_FILE}: these are not the weights of {self.repository} "
                "that dvcapp was tested with, so drafts may be worse. Download them again unless "
                "that is intended."
            )

    @contextmanager
    def open_weights(self, device: torch.device) -> Iterator[tuple[WeightLoader, dict[str, Any]]]:
        """Provide a weight loader and the contents of config.json, to build a network from.

        Build the network inside the `with` block, where a missing or misshapen tensor becomes a
        `ModelError`. Float32 weights on the CPU are memory-mapped from the file, and never copied.
        """
        tensors: dict[str, Tensor] = {}

        def load_weight(name: str) -> Tensor:
            return tensors[name].to(device, weight_dtype(device))

        try:
            config = json.loads((self.folder / "config.json").read_bytes())
            for path in self._weight_files:
                tensors.update(load_file(path))
            yield load_weight, config
        except KeyError as error:
            raise self.damaged_error(f"{error} is missing") from error
        except (OSError, SafetensorError, ValueError, TypeError, RuntimeError) as error:
            if is_device_failure(error):
                raise explain_failure(error, device) from error
            raise self.damaged_error(error_summary(error)) from error

    def load_tokenizer(self) -> Tokenizer:
        try:
            return Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        except Exception as error:  # tokenizers raises the bare base class
            raise self.damaged_error(error_summary(error)) from error

    def load_with_transformers(self, class_name: str, device: torch.device) -> Any:
        """Return the network, frozen and in float32, as that class of `transformers` builds it."""
        import transformers  # importing it takes seconds, and only Whisper needs it

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        model_class = getattr(transformers, class_name)
        try:
            model, loading_info = model_class.from_pretrained(
                self.folder, dtype=torch.float32, use_safetensors=True, output_loading_info=True
            )
        except Exception as error:  # the loaders raise many kinds of error for a damaged file
            raise self.damaged_error(error_summary(error)) from error
        missing_keys = loading_info["missing_keys"]
        if missing_keys:  # transformers has filled them with random numbers
            raise self.damaged_error(f"{len(missing_keys)} of its tensors are missing")
        return model.to(device).eval().requires_grad_(False)

    def damaged_error(self, detail: str) -> ModelError:
        """Return the error for files that cannot be loaded, with the way to replace them."""
        if is_local_folder(self.repository):
            remedy = "Copy the model's files into that folder again."
        else:
            remedy = f"Run `dvcapp models --remove {self.repository}`, and it is downloaded again."
        return ModelError(self.folder, f"the model cannot be loaded ({detail})", remedy)


def is_local_folder(repository: str) -> bool:
    """Return whether a model is named by its folder, and not by its name on huggingface.co."""
    return Path(repository).is_absolute()


def find_model(
    repository: str, pretrained_dir: Path | None, reporter: ProgressReporter
) -> LocalModel:
    """Find a model in `pretrained_dir`, or else in the download cache, or else download it.

    Only the download touches the network. Call `verify_checksum` once the model is loaded.
    """
    if is_local_folder(repository):
        return LocalModel(repository, _find_user_folder(repository, pretrained_dir))
    spec = paths.pretrained_spec(repository)
    folder: Path | None
    if pretrained_dir is not None:
        folder = downloads.find_in_pretrained_dir(spec, pretrained_dir)
    else:
        downloads.remove_partial_files(repository)
        folder = downloads.find_downloaded(spec)
    if folder is None:
        folder = downloads.download(spec, reporter)
    return LocalModel(repository, folder)


def _find_user_folder(repository: str, pretrained_dir: Path | None) -> Path:
    """Return the folder of a user's own base model.

    The path comes from a checkpoint, which someone else may have written. So it is looked at only
    if the user has chosen it on this machine.
    """
    folder = Path(repository)
    if trusted_paths.is_trusted(folder) and folder.is_dir():
        return folder
    if pretrained_dir is not None and (pretrained_dir / folder.name).is_dir():
        return pretrained_dir / folder.name
    cause = "the base model's folder is gone, or was never chosen on this machine"
    remedy = "Choose it once as the model, or name the folder above it with --pretrained."
    raise ModelError(repository, cause, remedy)


def find_and_verify_model(
    repository: str, pretrained_dir: Path | None, reporter: ProgressReporter
) -> LocalModel:
    """Find a model as `find_model` does, and wait for its checksum to be verified."""
    model = find_model(repository, pretrained_dir, reporter)
    model.verify_checksum(reporter)
    return model


def cached_sha256(path: Path) -> str:
    """Return a file's SHA-256, reading the file again only when its size or date has changed."""
    status = path.stat()
    identity = f"{path.resolve()} {status.st_size} {status.st_mtime_ns}".encode(errors="replace")
    cache_file = paths.cache_folder() / "hashes" / hashlib.sha256(identity).hexdigest()
    with suppress(OSError, ValueError):
        cached_digest = cache_file.read_text(encoding="ascii")
        if re.fullmatch("[0-9a-f]{64}", cached_digest):
            return cached_digest
    digest = file_sha256(path)
    with suppress(UserError):  # a cache that cannot be written costs only time
        write_files_atomically({cache_file: digest.encode()})
    return digest
