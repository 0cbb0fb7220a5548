"""The plain data that crosses to the model process and back."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dvcapp.core.errors import UserError
from dvcapp.core.records import Draft
from dvcapp.core.time import Span


@dataclass(frozen=True)
class Machine:
    """Where a model runs, and where its pretrained parts come from."""

    device: str | None = None  # by default CUDA, then MPS, then the CPU
    library: Path | None = None  # a folder of models, in place of downloads


@dataclass(frozen=True)
class AnalyzeJob:
    source: Path  # the video
    checkpoint: Path
    machine: Machine
    spans: tuple[Span, ...] | None = None  # in place of the proposer's


@dataclass(frozen=True)
class TrainJob:
    source: Path  # a folder of captioned clips
    output: Path
    machine: Machine
    seed: int = 0


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int = 0
    total: int = 0  # 0 when unknown


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class RunStarted:
    device: str
    provenance: Mapping[str, object]


@dataclass(frozen=True)
class Finished:
    pass


@dataclass(frozen=True)
class Cancelled:
    pass


@dataclass(frozen=True)
class Failed:
    error: UserError


Job = AnalyzeJob | TrainJob
Ending = Finished | Cancelled | Failed  # exactly one of these ends every job
Reply = Progress | Notice | RunStarted | Draft | Ending
