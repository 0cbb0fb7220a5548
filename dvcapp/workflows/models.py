"""The model that the user has chosen: a captioner and, optionally, a trained proposer."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from dvcapp.captioners import hf, registry
from dvcapp.captioners.base import CaptionerBackend
from dvcapp.captioners.checkpoints import CheckpointBackend
from dvcapp.core.annotation.records import Run
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.models.config import PLUGIN_PREFIX
from dvcapp.core.models.model_info import ModelInfo, ModelRef
from dvcapp.core.models.server import EXAMPLE_URL, SERVER_BACKEND, ServerConfig
from dvcapp.formats.models.checkpoints import PROPOSER, read_header
from dvcapp.system import hub_models, paths, trusted_paths
from dvcapp.system.files import file_sha256

_CHOOSE_REMEDY = "Choose a model in the window, or name one with --model."


@dataclass(frozen=True)
class ModelSelection:
    """The captioner and the proposer to draft with, their hashes, and where to run them.

    No weights are loaded here. Only the model process does that.
    """

    captioner: ModelRef
    runtime: RuntimeConfig
    info: ModelInfo
    proposer: Path | None = None  # without one, events are proposed at change points
    proposer_sha256: str | None = None

    @classmethod
    def from_names(cls, names: Sequence[str], runtime: RuntimeConfig) -> Self:
        """Select models by the names that `--model` takes, in any order.

        A name can load a plug-in, so it must come from the user and never from a project file.
        Each checkpoint's header says whether it is a captioner or a proposer. If none is a
        captioner, the default model is used. The runtime's feature and weight paths become trusted,
        because the user has named them.
        """
        _trust_feature_paths(runtime)
        captioner, proposer = _captioner_and_proposer(names)
        model = cls._select(captioner, proposer, runtime)
        if model.info.architecture.startswith(PLUGIN_PREFIX):
            trusted_paths.trust_path(Path(captioner.location))
        return model

    @classmethod
    def from_checkpoint(
        cls, checkpoint: Path, runtime: RuntimeConfig, proposer: Path | None = None
    ) -> Self:
        """Select the captioner in a checkpoint file.

        Running a plug-in's network imports the plug-in, so its checkpoint raises `UserError`
        unless the user has chosen it before.
        """
        model = cls._select(registry.checkpoint_ref(checkpoint.absolute()), proposer, runtime)
        is_plugin = model.info.architecture.startswith(PLUGIN_PREFIX)
        if is_plugin and not trusted_paths.is_trusted(checkpoint):
            cause = "its network comes from a plug-in, which is loaded only once you choose it"
            raise UserError(checkpoint, cause, _CHOOSE_REMEDY)
        return model

    @classmethod
    def _select(cls, captioner: ModelRef, proposer: Path | None, runtime: RuntimeConfig) -> Self:
        info = registry.describe_model(captioner)
        if captioner.backend == SERVER_BACKEND and runtime.server is None:
            remedy = f"Give its URL, such as {EXAMPLE_URL}, with --server or in the model chooser."
            raise ModelError(info.name, "no server is chosen for it", remedy)
        return cls(
            captioner=replace(captioner, sha256=info.sha256),
            runtime=runtime,
            info=info,
            proposer=proposer,
            proposer_sha256=file_sha256(proposer) if proposer else None,
        )

    @classmethod
    def from_run(cls, run: Run, runtime: RuntimeConfig) -> Self:
        """Select the captioner that made a run, from its recorded path or by its built-in name.

        Raises `UserError` unless a checkpoint with the same hash is found, or the run's model is a
        built-in one that has been updated: callers must then show `update_notice`. The run's
        feature and weight paths are used where `runtime` has none, if the user has chosen them
        before. A project may come from anyone, so the plug-in that a run names is never loaded,
        and its `hf:` model only if that needs no download.
        """
        info = ModelInfo.from_run(run)
        if info.identity is not None:
            hf_model = _hf_model_if_here(run, runtime)
            if hf_model is not None:
                model = cls._select(hf_model, None, runtime)
                if model.sha256 == info.sha256:
                    return model
            cause = "this captioner is loaded only when you choose it, and not by a project"
            raise UserError(run.model, cause, _CHOOSE_REMEDY)
        _trust_feature_paths(runtime)
        recorded_paths = run.provenance.get("paths")
        if not isinstance(recorded_paths, dict):
            recorded_paths = {}
        runtime = replace(
            runtime,
            features=runtime.features or _trusted_only(recorded_paths.get("features", ())),
            weights=runtime.weights or _trusted_only(recorded_paths.get("weights", ())),
        )
        for name in (recorded_paths.get("checkpoint", ""), info.name):
            with suppress(ModelError):
                # This accepts only files, so that a project cannot point to a model folder.
                checkpoint = paths.checkpoint_path(str(name))
                model = cls.from_checkpoint(checkpoint, runtime)
                if model.sha256 == info.sha256:
                    return model
        if info.name in paths.BUILT_IN_MODELS:
            model = cls.from_checkpoint(paths.checkpoint_path(info.name), runtime)
            if model.is_update_of(run.provenance):
                return model

        if info.sha256:
            cause = "the checkpoint that wrote this draft is gone or changed"
        else:
            cause = "its drafts were imported"
        raise UserError(run.model, cause, _CHOOSE_REMEDY)

    def is_update_of(self, provenance: Mapping[str, object]) -> bool:
        """Return whether this is a built-in model, and a run was made by another version of it."""
        card = provenance.get("card")
        return (
            self.captioner_text in paths.BUILT_IN_MODELS
            and isinstance(card, dict)
            and card.get("name") == self.info.name
            and provenance.get("checkpoint_sha256") not in (None, self.sha256)
        )

    @property
    def update_notice(self) -> str:
        """What to tell a user who traces a draft that another version of this model wrote."""
        return (
            f"The model {self.info.name} has changed since it wrote this draft. The new trace is "
            "from the current version, so it may differ from the draft's own, which is kept."
        )

    @property
    def name(self) -> str:
        """The name that is shown to users and stored with each run."""
        if self.proposer is None:
            return self.info.name
        return f"{self.info.name} + {self.proposer.stem}"

    @property
    def sha256(self) -> str:
        """The hash that identifies the captioner."""
        return self.info.sha256

    @property
    def backend(self) -> CaptionerBackend:
        """The description of the captioner's kind, which says what it can do."""
        return registry.get_backend(self.captioner.backend)

    @property
    def server(self) -> ServerConfig | None:
        """The server to which frames are sent, or None if the captioner runs on this machine."""
        return self.runtime.server if self.captioner.backend == SERVER_BACKEND else None

    @property
    def checkpoint(self) -> Path | None:
        """The captioner's checkpoint file, if it has one."""
        if isinstance(self.backend, CheckpointBackend):
            return Path(self.captioner.location)
        return None

    @property
    def captioner_text(self) -> str:
        """The shortest text from which `from_names` selects this captioner again."""
        checkpoint = self.checkpoint
        if checkpoint is None:
            return str(self.captioner)
        is_built_in = checkpoint.parent == paths.resource_path("weights").absolute()
        return checkpoint.stem if is_built_in else str(checkpoint)

    @property
    def provenance(self) -> dict[str, object]:
        """What a run records about this model.

        The paths are valid only on this machine, and are left out of packages.
        """
        recorded_paths: dict[str, object] = {}
        if self.checkpoint is None:
            recorded_paths["model"] = str(self.captioner)
        else:
            recorded_paths["checkpoint"] = str(self.checkpoint)
        recorded_paths["features"] = [str(path.absolute()) for path in self.runtime.features]
        recorded_paths["weights"] = [str(path.absolute()) for path in self.runtime.weights]
        return {
            "checkpoint_sha256": self.sha256,
            "card": self.info.to_provenance(),
            "paths": recorded_paths,
        }


def _captioner_and_proposer(names: Sequence[str]) -> tuple[ModelRef, Path | None]:
    """Resolve the names, and tell the captioner from the proposer's checkpoint."""
    captioners: dict[ModelRef, str] = {}  # each with its name, as it was typed
    proposers: dict[Path, str] = {}
    for name in names:
        model = registry.resolve_model(name)
        if isinstance(model, ModelRef):
            captioners[model] = name
        elif read_header(model)["architecture"] == PROPOSER:
            proposers[model] = name
        else:
            captioners[registry.checkpoint_ref(model)] = name
    _check_at_most_one("captioner", list(captioners.values()))
    _check_at_most_one("proposer", list(proposers.values()))
    proposer = next(iter(proposers), None)
    if not captioners:
        return registry.checkpoint_ref(paths.checkpoint_path(paths.DEFAULT_MODEL)), proposer
    return next(iter(captioners)), proposer


def _hf_model_if_here(run: Run, runtime: RuntimeConfig) -> ModelRef | None:
    """Return a run's `hf:` model if it is downloaded, or in a folder that the user has chosen."""
    recorded_paths = run.provenance.get("paths")
    text = ModelInfo.from_run(run).name  # which is all that a run from a package has
    if isinstance(recorded_paths, dict):
        text = str(recorded_paths.get("model", text))
    backend, _, location = text.partition(":")
    if backend != hf.NAME:
        return None
    folder = hub_models.find(location, runtime.pretrained_dir)
    if folder is None or (Path(location).is_absolute() and folder != Path(location)):
        return None
    return ModelRef(backend, location)


def _check_at_most_one(role: str, names: Sequence[str]) -> None:
    if len(names) > 1:
        cause = f"it is a {role}, and so is {Path(names[0]).name}"
        raise ModelError(names[1], cause, "Choose at most one captioner and one proposer.")


def _trust_feature_paths(runtime: RuntimeConfig) -> None:
    for path in (*runtime.features, *runtime.weights):
        trusted_paths.trust_path(path)


def _trusted_only(recorded: Iterable[str]) -> tuple[Path, ...]:
    candidates = [Path(text) for text in recorded]
    return tuple(path for path in candidates if trusted_paths.is_trusted(path))
