"""Saves the state of a training run beside its output, so that a kill loses at most a minute."""

import json
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor

from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.models.config import EpochMetrics
from dvcapp.engine import integrity
from dvcapp.engine.checkpoint import save_tensors

SAVE_EVERY_S = 60.0


@dataclass
class TrainerState:
    """How far a training run has come. The field names are keys in the resume file."""

    done: int = 0  # the number of finished optimiser steps, over all epochs
    loss_sum: float = 0.0  # over the finished steps of the current epoch
    history: list[EpochMetrics] = field(default_factory=list)
    scaler: dict[str, Any] = field(default_factory=dict)  # the state dict of the `GradScaler`


class ResumeFile:
    """The file NAME.resume, from which an interrupted run continues.

    `identity` is a hash of the run's data and settings. Another run's file is never loaded.
    """

    def __init__(self, output: Path, identity: str) -> None:
        self.path = output.with_suffix(".resume")
        self._identity = identity
        self._saved_at = time.monotonic()

    @property
    def is_save_due(self) -> bool:
        return time.monotonic() - self._saved_at >= SAVE_EVERY_S

    def save(self, tensors: Mapping[str, Tensor], state: TrainerState) -> None:
        save_tensors(tensors, {"identity": self._identity, **asdict(state)}, self.path)
        self._saved_at = time.monotonic()

    def restore(self, tensors: Mapping[str, Tensor]) -> TrainerState:
        """Copy the saved values into `tensors`, and return the saved state.

        Without a file, the state is that of a new run. Raises `UserError` if the file is damaged
        or belongs to another run.
        """
        if not self.path.exists():
            return TrainerState()
        try:
            with safe_open(self.path, "pt") as file:
                header = json.loads(file.metadata()["dvcapp"])
            saved = load_file(self.path)
            if integrity.has_checksum(header):
                integrity.verify_checksum(header, saved)
            header = integrity.without_checksum(header)
            if header.pop("identity") != self._identity:
                raise UserError(
                    self.path,
                    "it holds an unfinished run with other data or settings",
                    "Repeat that run's command to resume it, delete this file, or choose "
                    "another --output.",
                )
            for name, tensor in tensors.items():
                tensor.copy_(saved[name])
            history = [EpochMetrics(**epoch) for epoch in header.pop("history")]
            return TrainerState(history=history, **header)
        except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
            cause = f"it is damaged ({error_summary(error)})"
            raise UserError(self.path, cause, "Delete it to train from the start.") from error
