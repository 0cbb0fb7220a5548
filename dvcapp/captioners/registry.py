"""Look up captioner backends, and find the model that a name stands for.

The table of backends is `dvcapp.plugins.CAPTIONERS`. Built-in names and checkpoints are resolved
without scanning for plug-ins, and never import one.
"""

import hashlib
import json
import os
from pathlib import Path, PurePath

from dvcapp import plugins
from dvcapp.captioners import hf
from dvcapp.captioners.base import CaptionerBackend
from dvcapp.captioners.checkpoints import CheckpointBackend
from dvcapp.core.errors import ModelError, UserError, error_summary
from dvcapp.core.models.model_info import ModelInfo, ModelRef
from dvcapp.formats.models.checkpoints import REMEDY, architecture_of, read_header
from dvcapp.system import paths

PLUGIN_REMEDY = "Update the package that provides it, or choose another model."


def get_backend(name: str) -> CaptionerBackend:
    """Return a registered backend. Raises `ModelError` if it is gone or fails to load."""
    if name not in plugins.CAPTIONERS:
        remedy = "Install the package that provides it, or choose another model."
        raise ModelError(name, "no captioner of this name is installed", remedy)
    try:
        backend: CaptionerBackend = plugins.CAPTIONERS.load(name, CaptionerBackend)
    except UserError as error:
        raise ModelError(error.subject, error.cause, error.remedy) from error
    return backend


def resolve_model(text: str) -> Path | ModelRef:
    """Return the checkpoint that a user's text names or, if it has none, the model.

    The text is a built-in model's name, a path, or a backend's NAME or NAME:LOCATION. If it could
    be either of the last two, it is the path. Raises `ModelError` if it names nothing.
    """
    name, _, location = text.partition(":")
    if _is_local_model(text) or name not in plugins.CAPTIONERS:
        try:
            return _resolve_checkpoint(text)
        except ModelError as error:
            pointer = hf.pointer(text)
            if pointer is None:
                raise
            raise ModelError(error.subject, error.cause, pointer) from error
    if name == hf.NAME:
        return ModelRef(name, hf.resolve_location(location))
    backend = get_backend(name)
    if not isinstance(backend, CheckpointBackend):
        if location and backend.location_help is None:
            raise ModelError(text, "this captioner takes no location", f'Choose plain "{name}".')
        return ModelRef(name, location)

    remedy = f"Choose {name}:LOCATION, where LOCATION is {backend.location_help}."
    if not location:
        raise ModelError(text, "this captioner needs a location", remedy)
    checkpoint = _resolve_checkpoint(location)
    if architecture_of(read_header(checkpoint)) not in backend.architectures:
        raise ModelError(checkpoint, f"it is not a checkpoint of {backend.title}", remedy)
    return checkpoint


def checkpoint_ref(checkpoint: Path) -> ModelRef:
    """Return the model in a checkpoint. A file may come from anyone, so no plug-in is asked."""
    architecture = architecture_of(read_header(checkpoint))
    for name in plugins.CAPTIONERS.built_in:
        backend = get_backend(name)
        if isinstance(backend, CheckpointBackend) and architecture in backend.architectures:
            return ModelRef(name, str(checkpoint))
    raise ModelError(checkpoint, "it proposes events, and writes no captions", REMEDY)


def describe_model(model: ModelRef) -> ModelInfo:
    """Return what a run records about a model, without loading it."""
    backend = get_backend(model.backend)
    if isinstance(backend, CheckpointBackend):
        return backend.describe(Path(model.location))
    identity = _identify(model, backend)
    # Projects store this hash. Any change to the hashed text would draft their videos again.
    hashed_text = json.dumps([model.backend, model.location, identity])
    shown_location = model.location
    if PurePath(model.location).is_absolute():  # the name goes into packages and exports
        shown_location = PurePath(model.location).name
    info = ModelInfo(
        name=str(ModelRef(model.backend, shown_location)),
        sha256=hashlib.sha256(hashed_text.encode()).hexdigest(),
        architecture=backend.title,
        identity=identity,
        supports_tracing=backend.supports_tracing,
    )
    return hf.describe(info) if model.backend == hf.NAME else info


def _identify(model: ModelRef, backend: CaptionerBackend) -> str:
    if backend.identify is None:
        return ""
    try:
        identity = backend.identify(model.location)
        if not isinstance(identity, str):
            raise TypeError(f"`identify` returned the type {type(identity).__name__}, not str")
    except UserError:
        raise
    except Exception as error:  # a plug-in can raise anything
        cause = f"its captioner could not identify it ({error_summary(error)})"
        raise ModelError(str(model), cause, PLUGIN_REMEDY) from error
    return identity


def _is_local_model(text: str) -> bool:
    """Return whether the text is a built-in model's name, a file or a folder of weights."""
    if text in paths.BUILT_IN_MODELS:
        return True
    # `Path.is_file` would raise for a name that is too long or a folder that cannot be read.
    return any(os.path.isfile(path) for path in (text, Path(text, "config.json")))  # noqa: PTH113


def _resolve_checkpoint(text: str) -> Path:
    """Return the checkpoint for a built-in model's name, a file or a folder of SmolVLM weights."""
    if text and text not in paths.BUILT_IN_MODELS and Path(text).is_dir():
        # Importing this at the top of the module would slow the window's start.
        from dvcapp.formats.models.smolvlm_folder import checkpoint_for_folder

        return checkpoint_for_folder(Path(text))
    try:
        return paths.checkpoint_path(text)
    except ModelError as error:
        remedy = error.remedy
        if plugins.CAPTIONERS.installed:
            remedy += f" The installed plug-ins are: {', '.join(plugins.CAPTIONERS.installed)}."
        raise ModelError(error.subject, error.cause, remedy) from error
