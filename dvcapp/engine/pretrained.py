"""Loading the public models, or a user's own."""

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

from dvcapp.core.errors import ModelError, UserError, error_summary
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.devices import out_of_memory_error
from dvcapp.engine.nn.quantized import weight_dtype
from dvcapp.engine.nn.vision_encoders import WeightLoader
from dvcapp.system import downloads, paths, trusted_paths
from dvcapp.system.files import file_sha256, write_files_atomically

_WEIGHTS = "model.safetensors"


class LocalModel:
    """A public model, or a user's own, whose files are all on this machine."""

    def __init__(self, repository: str, folder: Path) -> None:
        self.repository = repository
        self.folder = folder
        self._files = sorted(folder.glob("model*.safetensors"))
        pool = ThreadPoolExecutor(1)  # the first time, hashing takes as long as loading
        self._hashes = [pool.submit(cached_sha256, path) for path in self._files]
        pool.shutdown(wait=False)

    @property
    def public_name(self) -> str:
        """What a record may call it, with no path of the user's."""
        return self.folder.name if is_local_folder(self.repository) else self.repository

    @property
    def sha256(self) -> str:
        """That of its weights, or for several files that of their hashes."""
        try:
            hashes = [each.result() for each in self._hashes]
        except OSError as error:
            raise self.damaged_error(error_summary(error)) from error
        return (
            hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()
        )

    def verify_checksum(self, reporter: ProgressReporter) -> None:
        """Say so if a public model's weights are not the known ones."""
        if is_local_folder(self.repository):
            return
        if self.sha256 != paths.pretrained_spec(self.repository).weights_sha256:
            reporter.notice(
                f"{self.folder / _WEIGHTS}: these are not the weights of {self.repository} that "
                "dvcapp was tested with, so drafts may be worse. Download them again unless that "
                "is intended."
            )

    @contextmanager
    def open_weights(self, device: torch.device) -> Iterator[tuple[WeightLoader, dict[str, Any]]]:
        """Give the weights and the configuration, to build a network from.

        Float32 weights on the CPU are mapped from the file, and never copied.
        """
        try:
            config = json.loads((self.folder / "config.json").read_bytes())
            tensors = {name: each for path in self._files for name, each in load_file(path).items()}
            yield lambda name: tensors[name].to(device, weight_dtype(device)), config
        except torch.OutOfMemoryError as error:
            raise out_of_memory_error(device) from error
        except KeyError as error:
            raise self.damaged_error(f"{error} is missing") from error
        except (OSError, SafetensorError, ValueError, TypeError, RuntimeError) as error:
            raise self.damaged_error(error_summary(error)) from error

    def load_tokenizer(self) -> Tokenizer:
        try:
            return Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        except Exception as error:  # tokenizers raises the bare base class
            raise self.damaged_error(error_summary(error)) from error

    def load_with_transformers(self, class_name: str, device: torch.device) -> Any:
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
            raise self.damaged_error(error_summary(error)) from error
        if found["missing_keys"]:  # transformers would fill them with random numbers
            raise self.damaged_error(f"{len(found['missing_keys'])} of its tensors are missing")
        return model.to(device).eval().requires_grad_(False)

    def damaged_error(self, detail: str) -> ModelError:
        remedy = f"Run `dvcapp models --remove {self.repository}`, and it is downloaded again."
        if is_local_folder(self.repository):
            remedy = "Copy the model's files into that folder again."
        return ModelError(self.folder, f"the model cannot be loaded ({detail})", remedy)


def is_local_folder(repository: str) -> bool:
    """Whether a model is named by its folder, and not by its place on huggingface.co."""
    return Path(repository).is_absolute()


def find_model(repository: str, library: Path | None, reporter: ProgressReporter) -> LocalModel:
    """Find a model in `library`, or else in the download cache, or else download it.

    Only the last of these touches the network. Call `verify_checksum` once the model is loaded.
    """
    if is_local_folder(repository):
        own = Path(repository)
        places = [own] * trusted_paths.is_trusted(own) + ([library / own.name] if library else [])
        if (folder := next(filter(Path.is_dir, places), None)) is None:
            cause = "the base model's folder is gone, or was never chosen on this machine"
            remedy = "Choose it once as the model, or name the folder above it with --pretrained."
            raise ModelError(repository, cause, remedy)
        return LocalModel(repository, folder)
    entry = paths.pretrained_spec(repository)
    found = (
        downloads.find_in_pretrained_dir(entry, library)
        if library
        else downloads.find_downloaded(entry)
    )
    return LocalModel(repository, found or downloads.download(entry, reporter))


def find_and_verify_model(
    repository: str, library: Path | None, reporter: ProgressReporter
) -> LocalModel:
    """Find a model and check it."""
    model = find_model(repository, library, reporter)
    model.verify_checksum(reporter)
    return model


def cached_sha256(path: Path) -> str:
    """Return a file's SHA-256, reading it again only when its size or date has changed."""
    status = path.stat()
    identity = f"{path.resolve()} {status.st_size} {status.st_mtime_ns}".encode(errors="replace")
    note = paths.cache_folder() / "hashes" / hashlib.sha256(identity).hexdigest()
    with suppress(OSError, ValueError):
        if re.fullmatch("[0-9a-f]{64}", known := note.read_text()):
            return known
    found = file_sha256(path)
    with suppress(UserError):  # a full cache costs only time
        write_files_atomically({note: found.encode()})
    return found
