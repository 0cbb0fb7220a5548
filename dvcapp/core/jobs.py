"""The plain data that crosses to the model process and back."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dvcapp.core.annotation.prompt_context import EMPTY_PROMPT_CONTEXT, PromptContext
from dvcapp.core.annotation.records import Draft
from dvcapp.core.dataset import TrainingData, VideoSource
from dvcapp.core.errors import UserError
from dvcapp.core.models.config import PaperModelConfig, PaperTrainingConfig
from dvcapp.core.models.finetune_report import FinetuneReport
from dvcapp.core.speech import Transcript
from dvcapp.core.time import Span
from dvcapp.core.traces.trials import Trial


@dataclass(frozen=True)
class RuntimeConfig:
    """Where a model runs, and where its pretrained parts come from."""

    device: str | None = None  # by default CUDA, then MPS, then the CPU
    pretrained_dir: Path | None = None  # a folder of models, in place of downloads
    features: tuple[Path, ...] = ()  # files or folders of features that were extracted elsewhere
    weights: tuple[Path, ...] = ()  # files or folders with the weights of VGGish and I3D


@dataclass(frozen=True)
class AnalyzeJob:
    source: Path  # the video
    checkpoint: Path
    runtime: RuntimeConfig
    spans: tuple[Span, ...] | None = None  # in place of the proposer's
    granularity: int = 0  # above 0 for finer proposals, below for coarser
    decided_spans: tuple[Span, ...] = ()  # decided events, which proposals should not repeat
    proposer: Path | None = None  # a checkpoint, in place of change points
    prompt_context: PromptContext = EMPTY_PROMPT_CONTEXT


@dataclass(frozen=True)
class SuggestJob:
    source: Path  # the video
    checkpoint: Path
    runtime: RuntimeConfig
    span: Span
    known_captions: tuple[str, ...]  # captions that the suggestions should differ from
    prompt_context: PromptContext = EMPTY_PROMPT_CONTEXT


@dataclass(frozen=True)
class TrialJob:
    source: Path  # the video
    checkpoint: Path
    runtime: RuntimeConfig
    trial: Trial
    prompt_context: PromptContext = EMPTY_PROMPT_CONTEXT


@dataclass(frozen=True)
class TranscribeJob:
    source: Path  # the video
    runtime: RuntimeConfig
    track: int
    model: str  # a size of Whisper


@dataclass(frozen=True)
class TrainAdapterJob:
    source: Path  # a folder of captioned clips
    output: Path
    runtime: RuntimeConfig
    preset: str
    seed: int = 0


@dataclass(frozen=True)
class FinetuneJob:
    """Tuning the default model on corrections. It writes `output` only if that is better."""

    source: Path  # where they came from
    output: Path
    runtime: RuntimeConfig
    checkpoint: Path
    dataset: TrainingData  # its validation videos are held out
    finished_videos: tuple[VideoSource, ...] = ()  # videos whose events are all known
    prompt_context: PromptContext = EMPTY_PROMPT_CONTEXT
    seed: int = 0


@dataclass(frozen=True)
class TrainPaperModelJob:
    """Training one of the papers' models."""

    source: Path  # where the dataset came from
    output: Path
    runtime: RuntimeConfig
    dataset: TrainingData
    design: PaperModelConfig
    recipe: PaperTrainingConfig
    glove: Path | None = None
    encoder: Path | None = None  # a BMT captioner, whose encoder a proposer takes and freezes


@dataclass(frozen=True)
class ConvertJob:
    source: Path  # a checkpoint written by the code of BMT, MART or COOT
    output: Path
    vocabulary: Path | None = None
    visual: str | None = None  # the kind of features, where their width does not tell


@dataclass(frozen=True)
class ExtractJob:
    source: Path
    output: Path
    runtime: RuntimeConfig
    videos: tuple[VideoSource, ...]
    kinds: tuple[str, ...]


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
class BoundaryScores:
    values: tuple[float, ...]  # of the proposer's case for a boundary at each second, 0 to 1


@dataclass(frozen=True)
class Finished:
    pass


@dataclass(frozen=True)
class Cancelled:
    pass


@dataclass(frozen=True)
class Failed:
    error: UserError


VideoJob = AnalyzeJob | SuggestJob | TrialJob
Job = (
    VideoJob
    | TranscribeJob
    | TrainAdapterJob
    | FinetuneJob
    | TrainPaperModelJob
    | ConvertJob
    | ExtractJob
)
JobOutcome = Finished | Cancelled | Failed  # exactly one of these ends every job
Reply = (
    Progress
    | Notice
    | RunStarted
    | BoundaryScores
    | Draft
    | Transcript
    | FinetuneReport
    | JobOutcome
)
