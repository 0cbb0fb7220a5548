"""The jobs that are sent to the model process, and the replies that it sends back.

All of them are plain data that can be pickled. Every job has a `source`, which error messages name.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from dvcapp.core.annotation.field_prompts import DraftedTrack, FieldRequest
from dvcapp.core.annotation.prompt_context import EMPTY_PROMPT_CONTEXT, PromptContext
from dvcapp.core.annotation.records import Draft, Video
from dvcapp.core.dataset import TrainingData, VideoSource
from dvcapp.core.devices import DeviceList
from dvcapp.core.errors import UserError
from dvcapp.core.models.config import PaperModelConfig, PaperTrainingConfig
from dvcapp.core.models.finetune_report import FinetuneReport
from dvcapp.core.models.model_info import ModelRef
from dvcapp.core.models.server import ServerConfig
from dvcapp.core.speech import Transcript
from dvcapp.core.support import CaptionKey, CaptionSupport
from dvcapp.core.time import Span
from dvcapp.core.traces.trials import Trial

PRETRAINED_VARIABLE = "DVCAPP_PRETRAINED"  # gives `RuntimeConfig.pretrained_dir` its default

REPEATS_DECIDED_IOU = 0.7  # a span that overlaps a decided event this much only repeats it


@dataclass(frozen=True)
class RuntimeConfig:
    """The device that a model runs on, and the places that its pretrained parts come from."""

    device: str | None = None  # by default the first that works of CUDA, MPS and the CPU
    pretrained_dir: Path | None = None  # a folder of models to use instead of downloading them
    features: tuple[Path, ...] = ()  # files or folders of features that were extracted elsewhere
    weights: tuple[Path, ...] = ()  # files or folders with the weights of VGGish and I3D
    server: ServerConfig | None = None  # where an `openai:` model runs


@dataclass(frozen=True)
class AnalyzeJob:
    """Propose the events of a video, and draft a caption for each."""

    source: Path  # the video
    model: ModelRef
    runtime: RuntimeConfig
    spans: tuple[Span, ...] | None = None  # caption these instead of proposing any
    granularity: int = 0  # above 0 for finer proposals, below for coarser
    decided_spans: tuple[Span, ...] = ()  # of reviewed events, which proposals should not repeat
    proposer: Path | None = None  # a proposer's checkpoint; by default change points are used
    prompt_context: PromptContext = EMPTY_PROMPT_CONTEXT
    video: Video | None = None  # the project's record of `source`, to notice if it is cut short
    longer_events: bool = False  # whether to add change-point proposals that overlap the others
    model_events: bool = False  # whether to ask the captioner for the events, if it can tell them
    tracks: tuple[DraftedTrack, ...] = ()  # what the project's schema asks for besides captions


@dataclass(frozen=True)
class DraftAheadJob:
    """Do the work of several coming jobs together, which is faster. It replies with no drafts.

    The process keeps the results for those jobs, and they give the same replies with or without it.
    """

    source: Path  # the first video
    model: ModelRef
    runtime: RuntimeConfig
    jobs: tuple[AnalyzeJob, ...]

    @classmethod
    def of(cls, jobs: Sequence[AnalyzeJob]) -> Self:
        """Return the job for jobs that have one model and one runtime."""
        return cls(jobs[0].source, jobs[0].model, jobs[0].runtime, tuple(jobs))


@dataclass(frozen=True)
class FieldsJob:
    """Draft values for the fields of existing events."""

    source: Path  # the video
    model: ModelRef
    runtime: RuntimeConfig
    requests: tuple[FieldRequest, ...]
    prompt_context: PromptContext = EMPTY_PROMPT_CONTEXT


@dataclass(frozen=True)
class SuggestJob:
    """Suggest alternative captions for one span."""

    source: Path  # the video
    model: ModelRef
    runtime: RuntimeConfig
    span: Span
    known_captions: tuple[str, ...]  # captions that the suggestions should differ from
    prompt_context: PromptContext = EMPTY_PROMPT_CONTEXT


@dataclass(frozen=True)
class TrialJob:
    """Caption some spans with the options of a trial, and record a full trace of each."""

    source: Path  # the video
    model: ModelRef
    runtime: RuntimeConfig
    trial: Trial
    prompt_context: PromptContext = EMPTY_PROMPT_CONTEXT


@dataclass(frozen=True)
class TranscribeJob:
    """Transcribe the speech in one audio track of a video."""

    source: Path  # the video
    runtime: RuntimeConfig
    track: int
    model: str  # the size of the Whisper model


@dataclass(frozen=True)
class ProbeJob:
    """Probe a video file, and reply with a `ProbedVideo`."""

    source: Path  # the video


@dataclass(frozen=True)
class IndexJob:
    """Embed a video's frames with SigLIP 2, and keep them in the cache for searches."""

    source: Path  # the video
    runtime: RuntimeConfig


@dataclass(frozen=True)
class VerifyJob:
    """Index a video, and reply with a `CaptionSupport` for each of these captions."""

    source: Path  # the video
    runtime: RuntimeConfig
    captions: tuple[CaptionKey, ...]


@dataclass(frozen=True)
class TrainAdapterJob:
    """Train a new adapter for the default model."""

    source: Path  # a folder of captioned clips
    output: Path
    runtime: RuntimeConfig
    preset: str
    seed: int = 0


@dataclass(frozen=True)
class FinetuneJob:
    """Fine-tune the default model on corrections. `output` is written only if it scores better."""

    source: Path  # where the corrections came from
    output: Path
    runtime: RuntimeConfig
    checkpoint: Path
    dataset: TrainingData  # its validation videos are held out
    finished_videos: tuple[VideoSource, ...] = ()  # videos whose events are all known
    prompt_context: PromptContext = EMPTY_PROMPT_CONTEXT
    seed: int = 0


@dataclass(frozen=True)
class FinetuneHfJob:
    """Fine-tune an `hf:` model, or a checkpoint of one, as `FinetuneJob` does the default model."""

    source: Path
    output: Path
    runtime: RuntimeConfig
    captioner: ModelRef
    checkpoint: Path | None  # the captioner's file, if it has been fine-tuned before
    dataset: TrainingData
    finished_videos: tuple[VideoSource, ...] = ()
    prompt_context: PromptContext = EMPTY_PROMPT_CONTEXT
    seed: int = 0


@dataclass(frozen=True)
class TrainPaperModelJob:
    """Train one of the papers' models."""

    source: Path  # where the dataset came from
    output: Path
    runtime: RuntimeConfig
    dataset: TrainingData
    design: PaperModelConfig
    recipe: PaperTrainingConfig
    glove: Path | None = None
    encoder: Path | None = None  # a BMT captioner, whose encoder a proposer takes and freezes


@dataclass(frozen=True)
class PredictJob:
    """Caption many videos with one of the papers' models, and reply with `VideoPredictions`."""

    source: Path  # the captioner's checkpoint
    runtime: RuntimeConfig
    videos: tuple[VideoSource, ...]
    proposer: Path | None = None  # a proposer's checkpoint; by default the videos' spans are used


@dataclass(frozen=True)
class ConvertJob:
    """Convert a checkpoint from the papers' own code into dvcapp's format."""

    source: Path  # a checkpoint written by the code of BMT, MART or COOT
    output: Path
    vocabulary: Path | None = None
    visual: str | None = None  # the kind of features, if their width does not identify it


@dataclass(frozen=True)
class ExtractJob:
    """Extract features of the given kinds from videos, and write them to `output`."""

    source: Path
    output: Path
    runtime: RuntimeConfig
    videos: tuple[VideoSource, ...]
    kinds: tuple[str, ...]


@dataclass(frozen=True)
class ListDevicesJob:
    """Try every device of this machine, and reply with a `DeviceList`."""

    source: str = "The list of devices"


@dataclass(frozen=True)
class Progress:
    """How far the current stage of a job has come."""

    stage: str
    done: int = 0
    total: int = 0  # 0 when unknown


@dataclass(frozen=True)
class Notice:
    """A message for the user that does not stop the job."""

    text: str


@dataclass(frozen=True)
class RunStarted:
    """The model is ready, and the drafts that follow belong to one new run."""

    device: str
    provenance: Mapping[str, object]


@dataclass(frozen=True)
class BoundaryScores:
    """The proposer's evidence for an event boundary at each second of the video."""

    values: tuple[float, ...]  # from 0 to 1


@dataclass(frozen=True)
class ProbedVideo:
    """The part of a `MediaInfo` that is needed to add its file to a project."""

    path: Path
    fingerprint: str
    duration_us: int
    warning: str | None = None


@dataclass(frozen=True)
class VideoPredictions:
    """The captions of one video of a `PredictJob`, in start order."""

    name: str
    drafts: tuple[Draft, ...]


@dataclass(frozen=True)
class Finished:
    """The job ran to its end."""


@dataclass(frozen=True)
class Cancelled:
    """The job stopped because the user cancelled it."""


@dataclass(frozen=True)
class Failed:
    """The job stopped with an error."""

    error: UserError


VideoJob = AnalyzeJob | FieldsJob | SuggestJob | TrialJob
Job = (
    VideoJob
    | DraftAheadJob
    | TranscribeJob
    | ProbeJob
    | IndexJob
    | VerifyJob
    | TrainAdapterJob
    | FinetuneJob
    | FinetuneHfJob
    | TrainPaperModelJob
    | PredictJob
    | ConvertJob
    | ExtractJob
    | ListDevicesJob
)
JobOutcome = Finished | Cancelled | Failed  # exactly one of these ends every job
Reply = (
    Progress
    | Notice
    | RunStarted
    | BoundaryScores
    | Draft
    | ProbedVideo
    | VideoPredictions
    | Transcript
    | CaptionSupport
    | FinetuneReport
    | DeviceList
    | JobOutcome
)
