"""The model that the user has chosen: a captioner and, optionally, a trained proposer."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from dvcapp.core.annotation.records import Run
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.models.model_info import ModelInfo
from dvcapp.formats.models.checkpoints import PROPOSER, damaged_checkpoint_error, read_header
from dvcapp.system import paths, trusted_paths
from dvcapp.system.files import file_sha256


@dataclass(frozen=True)
class ModelSelection:
    """The checkpoint files to draft with, their hashes, and where to run them.

    No weights are loaded here. Only the model process does that.
    """

    checkpoint: Path  # the captioner's
    sha256: str
    runtime: RuntimeConfig
    info: ModelInfo
    proposer: Path | None = None  # without one, events are proposed at change points
    proposer_sha256: str | None = None

    @classmethod
    def from_names(cls, names: Sequence[str], runtime: RuntimeConfig) -> Self:
        """Select models by their built-in names or paths, in any order.

        Each file's header says whether it is a captioner or a proposer. If none is a captioner,
        the default model is used. The runtime's feature and weight paths become trusted, because
        the user has named them.
        """
        for path in (*runtime.features, *runtime.weights):
            trusted_paths.trust_path(path)
        checkpoints = _checkpoints_by_role(names)
        captioner = checkpoints.get("captioner") or paths.checkpoint_path(paths.DEFAULT_MODEL)
        proposer = checkpoints.get("proposer")
        proposer_sha256 = file_sha256(proposer) if proposer else None
        sha256 = file_sha256(captioner)
        try:
            info = ModelInfo.from_header(read_header(captioner), captioner.stem, sha256)
        except (ValueError, KeyError, TypeError) as error:
            raise damaged_checkpoint_error(captioner, error) from error
        return cls(
            checkpoint=captioner,
            sha256=sha256,
            runtime=runtime,
            info=info,
            proposer=proposer,
            proposer_sha256=proposer_sha256,
        )

    @classmethod
    def from_run(cls, run: Run, runtime: RuntimeConfig) -> Self:
        """Select the captioner that made a run, from its recorded path or by its built-in name.

        Raises `UserError` unless a checkpoint with the same hash is found. The run's feature and
        weight paths are used where `runtime` has none, if the user has chosen them before.
        """
        info = ModelInfo.from_run(run)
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
                model = cls.from_names([str(checkpoint)], runtime)
                if model.sha256 == info.sha256:
                    return model

        if info.sha256:
            cause = "the checkpoint that wrote this draft is gone or changed"
        else:
            cause = "its drafts were imported"
        raise UserError(run.model, cause, "Choose a model in the window, or name one with --model.")

    @property
    def name(self) -> str:
        """The name that is shown to users and stored with each run."""
        if self.proposer is None:
            return self.info.name
        return f"{self.info.name} + {self.proposer.stem}"

    @property
    def provenance(self) -> dict[str, object]:
        """What a run records about this model.

        The paths are valid only on this machine, and are left out of packages.
        """
        return {
            "checkpoint_sha256": self.sha256,
            "card": asdict(self.info),
            "paths": {
                "checkpoint": str(self.checkpoint),
                "features": [str(path.absolute()) for path in self.runtime.features],
                "weights": [str(path.absolute()) for path in self.runtime.weights],
            },
        }


def _checkpoints_by_role(names: Sequence[str]) -> dict[str, Path]:
    """Return the checkpoints under the keys "captioner" and "proposer"."""
    checkpoints: dict[str, Path] = {}
    for name in names:
        path = _resolve_checkpoint(name)
        role = "proposer" if read_header(path)["architecture"] == PROPOSER else "captioner"
        if role in checkpoints and checkpoints[role] != path:
            cause = f"it is a {role}, and so is {checkpoints[role].name}"
            raise ModelError(path, cause, "Choose at most one captioner and one proposer.")
        checkpoints[role] = path
    return checkpoints


def _resolve_checkpoint(name: str) -> Path:
    """Return the checkpoint for a built-in model's name, a file or a folder of SmolVLM weights."""
    if name and name not in paths.BUILT_IN_MODELS and Path(name).is_dir():
        # Importing this at the top of the module would slow the window's start.
        from dvcapp.formats.models.smolvlm_folder import checkpoint_for_folder

        return checkpoint_for_folder(Path(name))
    return paths.checkpoint_path(name)


def _trusted_only(recorded: Iterable[str]) -> tuple[Path, ...]:
    candidates = [Path(text) for text in recorded]
    return tuple(path for path in candidates if trusted_paths.is_trusted(path))
