"""The backends of `hf:REPO_OR_FOLDER`, and of the checkpoints that are fine-tuned from those."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from dvcapp.captioners.base import CaptionerBackend
from dvcapp.captioners.checkpoints import CheckpointBackend, training_recipe
from dvcapp.core.annotation.records import stable_id
from dvcapp.core.errors import ModelError
from dvcapp.core.models.hf_adapter import HfAdapterConfig
from dvcapp.core.models.model_info import (
    MEASURED,
    RAW_FRAMES,
    UNTRAINED_SUFFIX,
    ModelInfo,
    layer_name,
)
from dvcapp.formats.models.checkpoints import HF_ADAPTED
from dvcapp.system import hub_models, trusted_paths

NAME = "hf"
_LOCATION_HELP = (
    "a model's name on huggingface.co, such as Qwen/Qwen3-VL-2B-Instruct, or its folder"
)
_PAGE_ADDRESS = re.compile(r"(?:https?://)?(?:www\.)?(?:huggingface|hf)\.co/([^/]+/[^/?#]+).*")
_FILE_SUFFIXES = ".safetensors", ".pt", ".pth", ".ckpt", ".chkpt", ".bin", ".gguf"
_IDENTITY_CHARS = 12


def resolve_location(text: str) -> str:
    """Return the repository or the absolute folder that a user has typed after "hf:".

    If it could be either, it is the folder, which becomes trusted. Raises `ModelError` otherwise.
    """
    text = text.strip()
    # A shell leaves "~" alone after "hf:". `Path` would raise for a name that is too long.
    expanded = os.path.expanduser(text)  # noqa: PTH111
    if text and os.path.isdir(expanded):  # noqa: PTH112
        folder = Path(expanded).resolve()
        missing = hub_models.missing_file(folder)
        if missing is not None:
            remedy = "Choose the folder that holds a model's and its processor's saved files."
            raise ModelError(folder, f"it has no {missing}", remedy)
        trusted_paths.trust_path(folder)
        return str(folder)
    repository = _repository_in(text)
    if repository is None:
        cause = "it names neither a folder nor a repository" if text else "it names no model"
        raise ModelError(f"{NAME}:{text}", cause, f"After the colon, give {_LOCATION_HELP}.")
    return repository


def pointer(text: str) -> str | None:
    """Return advice for a text that names no model as it is, but probably does after "hf:"."""
    if os.path.isdir(text) and hub_models.is_complete(Path(text)):  # noqa: PTH112
        return f"To run this folder's model through transformers, write {NAME}:{text}"
    repository = _repository_in(text.strip())
    if repository is None or repository.endswith(_FILE_SUFFIXES):
        return None
    return f"For a model from huggingface.co, write {NAME}:{repository}"


def describe(info: ModelInfo) -> ModelInfo:
    """Add what holds for every `hf:` model to the facts that all backends give."""
    return replace(
        info,
        architecture="transformers",
        variant=MEASURED,
        features={"visual": RAW_FRAMES},
        beams=1,
    )


def _repository_in(text: str) -> str | None:
    """Return the repository that a text names, by itself or as the address of its page."""
    address = _PAGE_ADDRESS.fullmatch(text)
    name = address[1] if address else text.removesuffix("/")
    return name if hub_models.is_repository(name) else None


def _identify(location: str) -> str:
    """Return a text that changes with a folder's files. A download is never updated."""
    if not PurePath(location).is_absolute():
        return ""
    files = [path for path in sorted(Path(location).iterdir()) if path.is_file()]
    relevant = [path for path in files if path.suffix in (".safetensors", ".json", ".jinja")]
    states = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in relevant]
    return f"files {stable_id(states)[:_IDENTITY_CHARS]}"


def _describe_header(header: Mapping[str, Any], info: ModelInfo) -> ModelInfo:
    settings = HfAdapterConfig.from_fields(header["settings"])
    base = PurePath(settings.base)
    base_name = base.name if base.is_absolute() else settings.base
    info = replace(describe(info), architecture=f"{NAME}:{base_name}")
    if not settings.layers:  # only its proposer was tuned
        return replace(info, name=info.name.removesuffix(UNTRAINED_SUFFIX))
    recipe = training_recipe(header)
    return replace(
        info,
        variant=str(recipe.get("loss", "pam")),
        margins=(float(recipe.get("margin", 0)),) * len(settings.layers),
        layers=tuple(layer_name(index, "visual") for index in settings.layers),
    )


BACKEND = CaptionerBackend(
    title="Any vision-language model of transformers",
    load="dvcapp.engine.hf.loading:load_model",
    location_help=_LOCATION_HELP,
    identify=_identify,
    supports_suggestions=True,
    supports_prompt_context=True,
    supports_prompts=True,
    supports_proposals=True,
    supports_tracing=True,
    supports_finetuning=True,
)
ADAPTED_BACKEND = CheckpointBackend(
    title="an hf: model with PAM",
    load="dvcapp.engine.hf.loading:load_adapted_model",
    location_help="a checkpoint that was fine-tuned from an hf: model",
    architectures=(HF_ADAPTED,),
    describe_header=_describe_header,
    supports_suggestions=True,
    supports_prompt_context=True,
    supports_prompts=True,
    supports_proposals=True,
    supports_tracing=True,
    supports_finetuning=True,
)
