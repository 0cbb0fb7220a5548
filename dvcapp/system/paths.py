"""The locations of packaged resources, of the built-in models and of the user's own files."""

import getpass
import json
import os
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import platformdirs

from dvcapp.core.errors import ModelError

BUILT_IN_MODELS = "fast", "accurate"
DEFAULT_MODEL = "accurate"


@dataclass(frozen=True)
class PretrainedSpec:
    """A model on the Hugging Face Hub that is downloaded on first use."""

    repository: str
    files: tuple[str, ...]
    weights_bytes: int
    weights_sha256: str
    needed_for: tuple[str, ...]  # the names of built-in models, or "speech"
    revision: str = "main"  # for a built-in model, the commit that has those weights

    @property
    def name(self) -> str:
        """The repository's name without its owner."""
        return self.repository.rpartition("/")[2]


def version() -> str:
    """Return the installed version of dvcapp."""
    from importlib import metadata  # importing it at the top would slow the window's start

    return metadata.version("dvcapp")


def resource_path(name: str) -> Path:
    """Return the path of a file that is installed with the package."""
    return Path(str(resources.files("dvcapp.resources").joinpath(name)))


def sample_video() -> Path:
    return resource_path("sample/big_buck_bunny.webm")


def cache_folder() -> Path:
    """Return the folder for files that can be computed again. Deleting it costs only time."""
    return Path(os.environ.get("DVCAPP_CACHE") or platformdirs.user_cache_path("dvcapp"))


def data_folder() -> Path:
    """Return the folder for settings, and for projects that cannot be saved beside their videos."""
    return Path(os.environ.get("DVCAPP_DATA") or platformdirs.user_data_path("dvcapp"))


def login_name() -> str:
    """Return the user's login name, or "annotator" if the system has none for them."""
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return "annotator"


def public_models() -> dict[str, PretrainedSpec]:
    """Return every model that dvcapp can download, by repository."""
    entries = json.loads(resource_path("pretrained.json").read_text(encoding="utf-8"))
    return {
        repository: PretrainedSpec(
            repository=repository,
            files=tuple(entry["files"]),
            weights_bytes=entry["bytes"],
            weights_sha256=entry["sha256"],
            needed_for=tuple(entry["for"]),
            revision=entry["revision"],
        )
        for repository, entry in entries.items()
    }


def pretrained_spec(repository: str) -> PretrainedSpec:
    """Return one of the `public_models`. Raises `ModelError` for an unknown repository."""
    spec = public_models().get(repository)
    if spec is None:
        raise ModelError(repository, "this version does not know that model", "Update dvcapp.")
    return spec


def checkpoint_path(model: str) -> Path:
    """Return the checkpoint file for a built-in model's name, or for a path.

    Raises `ModelError` if there is no such file.
    """
    is_built_in = model in BUILT_IN_MODELS
    path = resource_path(f"weights/{model}.safetensors") if is_built_in else Path(model)
    if not path.is_file():
        names = ", ".join(BUILT_IN_MODELS)
        raise ModelError(
            model,
            "this is neither a built-in model nor a checkpoint file",
            f"Choose {names}, a SmolVLM2 folder or a file from `dvcapp train`.",
        )
    return path.absolute()
