"""The model that the user asked for: a captioner, and perhaps a trained proposer."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from dvcapp.core.annotation.records import Run
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.models.model_info import ModelInfo
from dvcapp.formats.models.checkpoints import PROPOSER, damaged_checkpoint_error, read_header
from dvcapp.system import paths as catalogue
from dvcapp.system import trusted_paths
from dvcapp.system.files import file_sha256


@dataclass(frozen=True)
class ModelSelection:
    checkpoint: Path
    sha256: str
    runtime: RuntimeConfig
    info: ModelInfo
    proposer: Path | None = None
    proposer_sha256: str | None = None

    @classmethod
    def from_names(cls, names: Sequence[str], machine: RuntimeConfig) -> Self:
        """Each name or path takes the role that its file has. The default captions if none does."""
        for path in (*machine.features, *machine.weights):
            trusted_paths.trust_path(path)
        roles: dict[str, Path] = {}
        for path in map(_checkpoint, names):
            role = "proposer" if read_header(path)["architecture"] == PROPOSER else "captioner"
            if roles.setdefault(role, path) != path:
                cause = f"it is a {role}, and so is {roles[role].name}"
                raise ModelError(path, cause, "Choose at most one captioner and one proposer.")
        captioner = roles.get("captioner") or catalogue.checkpoint_path(catalogue.DEFAULT_MODEL)
        proposer = roles.get("proposer")
        proposer_sha256 = file_sha256(proposer) if proposer else None
        sha256 = file_sha256(captioner)
        try:
            card = ModelInfo.from_header(read_header(captioner), captioner.stem, sha256)
        except (ValueError, KeyError, TypeError) as error:
            raise damaged_checkpoint_error(captioner, error) from error
        return cls(captioner, sha256, machine, card, proposer, proposer_sha256)

    @classmethod
    def from_run(cls, run: Run, machine: RuntimeConfig) -> Self:
        """Return the very checkpoint that made a run: built in, or where it was."""
        card, paths = ModelInfo.from_run(run), run.provenance.get("paths")
        paths = paths if isinstance(paths, dict) else {}
        features, weights = (
            tuple(filter(trusted_paths.is_trusted, map(Path, paths.get(key, ()))))
            for key in ("features", "weights")
        )
        machine = replace(
            machine, features=machine.features or features, weights=machine.weights or weights
        )
        for name in (paths.get("checkpoint", ""), card.name):
            with suppress(ModelError):
                path = catalogue.checkpoint_path(str(name))  # a file, and never a folder
                if (model := cls.from_names([str(path)], machine)).sha256 == card.sha256:
                    return model
        cause = (
            "the checkpoint that wrote this draft is gone or changed"
            if card.sha256
            else "its drafts were imported"
        )
        raise UserError(run.model, cause, "Choose a model in the window, or name one with --model.")

    @property
    def provenance(self) -> dict[str, object]:
        """Its paths hold only on this machine, and are left out of packages."""
        folders = {"features": self.runtime.features, "weights": self.runtime.weights}
        paths = {key: [str(path.absolute()) for path in each] for key, each in folders.items()}
        return {
            "checkpoint_sha256": self.sha256,
            "card": asdict(self.info),
            "paths": {"checkpoint": str(self.checkpoint), **paths},
        }

    @property
    def name(self) -> str:
        return self.info.name + (f" + {self.proposer.stem}" if self.proposer else "")


def _checkpoint(name: str) -> Path:
    if name and name not in catalogue.BUILT_IN_MODELS and Path(name).is_dir():
        from dvcapp.formats.models.smolvlm_folder import (
            checkpoint_for_folder,  # it would slow the window's start
        )

        return checkpoint_for_folder(Path(name))
    return catalogue.checkpoint_path(name)
