"""What ships with the program, and where the user's own files go."""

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
    """A public model that is downloaded on first use."""

    repository: str
    files: tuple[str, ...]
    weights_bytes: int
    weights_sha256: str
    needed_for: tuple[str, ...]  # built-in models, or speech

    @property
    def name(self) -> str:
        return self.repository.rpartition("/")[2]


def version() -> str:
    from importlib import metadata  # it would slow the window's start

    return metadata.version("dvcapp")


def resource_path(name: str) -> Path:
    return Path(str(resources.files("dvcapp.resources").joinpath(name)))


def sample_video() -> Path:
    return resource_path("sample/big_buck_bunny.webm")


def cache_folder() -> Path:
    """Return the folder of disposable files: deleting it costs only time."""
    return Path(os.environ.get("DVCAPP_CACHE") or platformdirs.user_cache_path("dvcapp"))


def data_folder() -> Path:
    """Return the folder for settings, and for projects that cannot lie beside their videos."""
    return Path(os.environ.get("DVCAPP_DATA") or platformdirs.user_data_path("dvcapp"))


def login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return "annotator"


def public_models() -> dict[str, PretrainedSpec]:
    entries = json.loads(resource_path("pretrained.json").read_text(encoding="utf-8"))
    return {
        name: PretrainedSpec(name, tuple(e["files"]), e["bytes"], e["sha256"], tuple(e["for"]))
        for name, e in entries.items()
    }


def pretrained_spec(repository: str) -> PretrainedSpec:
    if (entry := public_models().get(repository)) is None:
        raise ModelError(repository, "this version does not know that model", "Update dvcapp.")
    return entry


def checkpoint_path(model: str) -> Path:
    """Return the checkpoint that a preset's name or a path stands for."""
    path = (
        resource_path(f"weights/{model}.safetensors") if model in BUILT_IN_MODELS else Path(model)
    )
    if not path.is_file():
        remedy = (
            f"Choose {', '.join(BUILT_IN_MODELS)}, a SmolVLM2 folder or a file from `dvcapp train`."
        )
        raise ModelError(model, "this is neither a built-in model nor a checkpoint file", remedy)
    return path.absolute()
