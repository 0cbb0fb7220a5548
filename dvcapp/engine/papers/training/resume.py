"""Where a training run stands, kept beside its output so that a kill costs at most a minute."""

import json
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from torch import Tensor

from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.models.config import EpochMetrics
from dvcapp.engine.checkpoint import save_tensors

SAVE_EVERY_S = 60.0
_REMEDY = "Repeat the first command to go on with it, or delete this file, or change --output."


@dataclass
class TrainerState:
    done: int = 0  # steps
    loss_sum: float = 0.0  # of this epoch's steps
    history: list[EpochMetrics] = field(default_factory=list)
    scaler: dict[str, Any] = field(default_factory=dict)


class ResumeFile:
    def __init__(self, output: Path, identity: str) -> None:
        """`identity` tells one run's data and settings from another's."""
        self.path = output.with_suffix(".resume")
        self._identity = identity
        self._saved_at = time.monotonic()

    @property
    def due(self) -> bool:
        return time.monotonic() - self._saved_at >= SAVE_EVERY_S

    def save(self, tensors: Mapping[str, Tensor], place: TrainerState) -> None:
        save_tensors(tensors, {"identity": self._identity, **asdict(place)}, self.path)
        self._saved_at = time.monotonic()

    def restore(self, tensors: Mapping[str, Tensor]) -> TrainerState:
        """Overwrite `tensors` with the saved ones, if there are any."""
        if not self.path.exists():
            return TrainerState()
        try:
            with safe_open(self.path, "pt") as file:
                header = json.loads(file.metadata()["dvcapp"])
                if header.pop("identity") != self._identity:
                    cause = "it holds an unfinished run with other data or settings"
                    raise UserError(self.path, cause, _REMEDY)
                for name, tensor in tensors.items():
                    tensor.copy_(file.get_tensor(name))
            return TrainerState(
                **{**header, "history": [EpochMetrics(**each) for each in header["history"]]}
            )
        except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
            cause = f"it is damaged ({error_summary(error)})"
            raise UserError(self.path, cause, "Delete it, and training starts afresh.") from error
