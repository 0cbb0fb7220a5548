"""How the user's choice of model is stored in their settings. A server's key is no part of it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dvcapp.core.errors import UserError
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.models import server as servers
from dvcapp.core.models.server import ServerConfig
from dvcapp.system.paths import DEFAULT_MODEL
from dvcapp.workflows.models import ModelSelection


def model_from_settings(stored: Mapping[str, object], runtime: RuntimeConfig) -> ModelSelection:
    """Build the model that `model_to_settings` described. Empty fields fall back on `runtime`.

    A device that `runtime` names is kept, since it comes from the command line. Raises `UserError`
    if a file is missing or is not a checkpoint, or if a plug-in or a server's URL cannot be used.
    """

    def text(key: str) -> str:
        return str(stored.get(key) or "")

    if text("features"):
        runtime = replace(runtime, features=(_existing_path(text("features")),))
    if text("weights"):
        runtime = replace(runtime, weights=(_existing_path(text("weights")),))
    if text("device") and runtime.device is None:
        runtime = replace(runtime, device=text("device"))
    if text("server"):
        runtime = replace(runtime, server=server_from_settings(stored))
    names = [text(key) for key in ("captioner", "proposer") if text(key)]
    return ModelSelection.from_names(names, runtime)


def server_from_settings(stored: Mapping[str, object]) -> ServerConfig:
    """Return the stored server. Raises `UserError` if its URL cannot be used."""

    def number(key: str, default: int, maximum: int) -> int:
        value = stored.get(key)
        return value if isinstance(value, int) and 1 <= value <= maximum else default

    return ServerConfig(
        url=servers.parse_server_url(str(stored.get("server") or "")),
        concurrency=number("concurrency", servers.DEFAULT_CONCURRENCY, servers.MAX_CONCURRENCY),
        timeout_s=number("timeout", servers.DEFAULT_TIMEOUT_S, servers.MAX_TIMEOUT_S),
    )


def model_to_settings(model: ModelSelection) -> dict[str, object]:
    """Describe a model as the values of the chooser's fields. A default is an empty string."""
    captioner = model.captioner_text
    stored: dict[str, object] = {
        "captioner": "" if captioner == DEFAULT_MODEL else captioner,
        "proposer": str(model.proposer.absolute()) if model.proposer else "",
        "features": _first_path_text(model.runtime.features),
        "weights": _first_path_text(model.runtime.weights),
        "device": model.runtime.device or "",
    }
    server = model.runtime.server
    if server is not None:
        stored["server"] = server.url
        stored["concurrency"] = server.concurrency
        stored["timeout"] = round(server.timeout_s)
    return stored


def _existing_path(text: str) -> Path:
    path = Path(text)
    if not path.exists():
        raise UserError(path, "there is no such file or folder", "Check its name.")
    return path


def _first_path_text(paths: Sequence[Path]) -> str:
    return str(paths[0].absolute()) if paths else ""
