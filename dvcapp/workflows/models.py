"""The model that the user asked for: a captioner, and perhaps a trained proposer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from dvcapp import catalogue
from dvcapp.core.errors import ModelError
from dvcapp.core.files import sha256_of
from dvcapp.core.messages import Machine
from dvcapp.formats.checkpoints import PROPOSER, read_header


@dataclass(frozen=True)
class Model:
    checkpoint: Path
    sha256: str
    machine: Machine
    proposer: Path | None = None
    proposer_sha256: str | None = None

    @classmethod
    def named(cls, names: Sequence[str], machine: Machine) -> Self:
        """Each name or path takes the role that its file has. The default captions if none does."""
        roles: dict[str, Path] = {}
        for path in map(catalogue.checkpoint_path, names):
            role = "proposer" if read_header(path)["architecture"] == PROPOSER else "captioner"
            if roles.setdefault(role, path) != path:
                cause = f"it is a {role}, and so is {roles[role].name}"
                raise ModelError(path, cause, "Choose at most one captioner and one proposer.")
        captioner = roles.get("captioner") or catalogue.checkpoint_path(catalogue.DEFAULT_MODEL)
        proposer = roles.get("proposer")
        proposer_sha256 = sha256_of(proposer) if proposer else None
        return cls(captioner, sha256_of(captioner), machine, proposer, proposer_sha256)

    @property
    def name(self) -> str:
        return " + ".join(path.stem for path in (self.checkpoint, self.proposer) if path)
