"""Find and download the models that `hf:` names. Unlike the built-in ones, they can be any.

A *location* is a repository on huggingface.co, as OWNER/NAME, or the absolute path of a folder.
"""

import json
import re
import shutil
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from dvcapp.core.errors import ModelError, error_summary
from dvcapp.core.progress import CancelledError, DownloadStage, ProgressReporter
from dvcapp.system import trusted_paths

WEIGHTS_PATTERN = "model*.safetensors"

_REPOSITORY = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)
_WEIGHTS_INDEX = "model.safetensors.index.json"
_PROCESSOR_FILES = "preprocessor_config.json", "processor_config.json"
_LAST_FILE = "tokenizer_config.json"  # it is downloaded last, and so shows that all is there
# Python files and pickled weights are left out, because either could run code.
_SMALL_FILE_PATTERNS = "*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken"
_BYTES_PER_MB = 1_000_000
_REFUSED_STATUSES = 401, 403, 404


def is_repository(text: str) -> bool:
    """Return whether a text has the form OWNER/NAME of a repository."""
    return _REPOSITORY.fullmatch(text) is not None and ".." not in text and "--" not in text


def find(location: str, pretrained_dir: Path | None) -> Path | None:
    """Return a model's folder on this machine, or None. This never uses the network.

    The location may come from someone else's file, so a folder counts only if the user has chosen
    it here.
    """
    path = Path(location)
    if path.is_absolute():
        if trusted_paths.is_trusted(path) and path.is_dir():
            return path
    elif not is_repository(location):
        return None
    if pretrained_dir is not None:
        names = [path.name] if path.is_absolute() else [path.name, location]
        folders = [pretrained_dir / name for name in names if name != ".."]
        return next((folder for folder in folders if is_complete(folder)), None)
    return None if path.is_absolute() else find_downloaded(location)


def find_downloaded(repository: str) -> Path | None:
    """Return a repository's folder in the download cache, or None if a part of it is missing."""
    from huggingface_hub import try_to_load_from_cache  # it would slow the window's start

    config = try_to_load_from_cache(repository, "config.json")
    if isinstance(config, str) and is_complete(Path(config).parent):
        return Path(config).parent
    return None


def is_complete(folder: Path) -> bool:
    """Return whether a folder has a model's settings, processor, tokenizer and all its weights."""
    return missing_file(folder) is None


def missing_file(folder: Path) -> str | None:
    """Return the name of a file that a model needs and its folder lacks, if there is one."""
    needed = ["config.json", *_weight_files(folder), _LAST_FILE]
    if not any((folder / name).is_file() for name in _PROCESSOR_FILES):
        needed.append(_PROCESSOR_FILES[0])
    return next((name for name in needed if not (folder / name).is_file()), None)


def find_or_download(
    location: str, pretrained_dir: Path | None, reporter: ProgressReporter
) -> Path:
    """Return the folder of a model that the user has named. Raises `ModelError` on failure.

    A model that has been downloaded is never updated, so its drafts stay the same.
    """
    if Path(location).is_absolute():
        return Path(location)
    folder = find(location, pretrained_dir)
    if folder is not None:
        return folder
    if pretrained_dir is not None:
        raise ModelError(
            pretrained_dir / Path(location).name,
            "the model is missing or incomplete there",
            f"Put the files of huggingface.co/{location} in that folder.",
        )
    try:
        return _download_with_token_if_needed(location, reporter)
    except (CancelledError, ModelError):
        raise
    except Exception as error:  # network, HTTP and disk errors share no base class
        raise _download_error(location, error) from error


def _weight_files(folder: Path) -> list[str]:
    try:
        shards = json.loads((folder / _WEIGHTS_INDEX).read_bytes())["weight_map"].values()
        return sorted({str(name) for name in shards})
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return ["model.safetensors"]


def _download_with_token_if_needed(repository: str, reporter: ProgressReporter) -> Path:
    """Send the user's token only after a refusal, since an expired one fails for public models."""
    from huggingface_hub import get_token

    try:
        return _download(repository, reporter, token=False)
    except Exception as error:
        if _status_code(error) not in _REFUSED_STATUSES or get_token() is None:
            raise
    return _download(repository, reporter, token=True)


def _download(repository: str, reporter: ProgressReporter, *, token: bool) -> Path:
    import huggingface_hub as hub

    from dvcapp.system.downloads import DownloadProgress, remove_partial_files

    reporter.progress(DownloadStage(f"Looking for {repository} on huggingface.co"))
    names = _files_to_download(repository, hub.HfApi().list_repo_files(repository, token=token))
    config = Path(hub.hf_hub_download(repository, "config.json", token=token))
    options: dict[str, Any] = {"revision": config.parent.name, "token": token}  # one commit
    sizes = {
        name: hub.hf_hub_download(repository, name, dry_run=True, **options).file_size
        for name in names
        if not (config.parent / name).is_file()
    }
    total_mb = round(sum(sizes.values()) / _BYTES_PER_MB)
    remove_partial_files(repository)
    free_mb = shutil.disk_usage(config.parent).free // _BYTES_PER_MB
    if total_mb > free_mb:
        cause = (
            f"it takes {total_mb:,} MB, and {free_mb:,} MB are free in {hub.constants.HF_HUB_CACHE}"
        )
        raise ModelError(
            repository, cause, "Make room, or set HF_HOME to a folder on another disk."
        )

    stage = DownloadStage(f"Downloading {Path(repository).name} ({total_mb:,} MB, once)")
    earlier_bytes = 0  # of the files that are finished
    progress = DownloadProgress(reporter, stage, total_mb)
    reporter.progress(stage, 0, total_mb)
    for name, size in sizes.items():
        hub.hf_hub_download(
            repository, name, tqdm_class=progress.bar_class(earlier_bytes), **options
        )
        earlier_bytes += size
    return config.parent


def _files_to_download(repository: str, all_names: Sequence[str]) -> list[str]:
    """Return the files that `transformers` needs. Raises `ModelError` if they are not all there."""
    names = [name for name in all_names if "/" not in name]
    weights = [name for name in names if fnmatch(name, WEIGHTS_PATTERN)]
    if not weights or "config.json" not in names:
        cause = "it has no weights for transformers in the safetensors format"
        remedy = "Choose the original model. GGUF files are for a server, which openai: can use."
        raise ModelError(repository, cause, remedy)
    if _LAST_FILE not in names or set(names).isdisjoint(_PROCESSOR_FILES):
        cause = "it lacks a tokenizer or an image processor, so it cannot write about pictures"
        raise ModelError(repository, cause, "Choose a vision-language model.")
    small_files = [
        name
        for name in names
        if name != _LAST_FILE and any(fnmatch(name, pattern) for pattern in _SMALL_FILE_PATTERNS)
    ]
    return [*small_files, *weights, _LAST_FILE]


def _status_code(error: BaseException) -> int | None:
    """Return the HTTP status behind one of the Hub's errors, which may wrap another."""
    for each in (error, error.__cause__):
        status = getattr(getattr(each, "response", None), "status_code", None)
        if isinstance(status, int):
            return status
    return None


def _download_error(repository: str, error: Exception) -> ModelError:
    status = _status_code(error)
    if status in _REFUSED_STATUSES:
        cause = f"huggingface.co has no such model, or does not give it to you (HTTP {status})"
        remedy = (
            "Check the name. For a gated or private model, accept its terms on its page, and run "
            "`hf auth login`."
        )
    else:
        reason = error_summary(error.__cause__ or error)
        cause = f"the download from huggingface.co failed ({reason})"
        remedy = "Check the connection and try again, or copy it here and give hf:FOLDER."
    return ModelError(repository, cause, remedy)
