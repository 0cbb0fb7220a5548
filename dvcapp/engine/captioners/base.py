"""What captioners are given in the model process, and the optional methods that they can have.

Plug-ins see only the parts that `LoadContext` and `CaptionContext` declare. The built-in captioners
use the other attributes too.
"""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol, TypeVar

from dvcapp.captioners.base import CaptionContext
from dvcapp.core.annotation.instruction import DEFAULT_PROMPT, instruction_text
from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.annotation.records import Draft
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.speech import Transcript
from dvcapp.core.time import Span
from dvcapp.core.traces.trials import Trial
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.proposers.change_points import ChangePointConfig
from dvcapp.engine.speech import transcribe
from dvcapp.media.frames import FrameReader, ImageArray
from dvcapp.media.probe import MediaInfo

ItemT = TypeVar("ItemT")


@dataclass
class EngineLoadContext:
    """The `LoadContext` of the model process. A built-in loader may fill in the last fields."""

    location: str
    feature_provider: FeatureProvider
    reporter: ProgressReporter
    provenance: dict[str, object] = field(default_factory=dict)  # for each run, as plain JSON data
    proposer_config: ChangePointConfig = field(default_factory=ChangePointConfig)
    default_prompt: str = DEFAULT_PROMPT  # what runs record as the prompt if the project has none
    device_name: str | None = None  # where the model runs, if that is not on the torch device

    @property
    def device(self) -> str:
        return str(self.feature_provider.device)

    def warn(self, message: str) -> None:
        self.reporter.notice(message)


@dataclass
class EngineCaptionContext:
    """The `CaptionContext` of the model process. It must be closed after use.

    Progress stages that a captioner reports before it returns its iterator are shown to the user.
    After that, the user sees the count of drafts, and a report serves only to notice cancellation.
    """

    media: MediaInfo
    prompt_context: PromptContext
    feature_provider: FeatureProvider
    reporter: ProgressReporter
    _open_files: ExitStack = field(default_factory=ExitStack, init=False)

    @property
    def path(self) -> Path:
        return self.media.path

    @property
    def topic(self) -> str:
        return self.prompt_context.topic

    @property
    def glossary(self) -> tuple[str, ...]:
        return self.prompt_context.glossary

    @property
    def frames_per_event(self) -> int:
        return self.prompt_context.frames_per_event

    def instruction(self, span: Span) -> str:
        return instruction_text(self.prompt_context, self.speech(span))

    def frames(
        self, span: Span, count: int, size: tuple[int, int] | None = None
    ) -> list[ImageArray]:
        frames = []
        for time_us in span.centres(count):
            self.reporter.progress("Reading frames")  # lets the user cancel
            frames.append(self._frame_reader.read_rgb(self.media.frame_index_at(time_us), size))
        return frames

    def speech(self, span: Span) -> str:
        return self._transcript.text_during(span)

    def warn(self, message: str) -> None:
        self.reporter.notice(message)

    def for_trial(self, trial: Trial) -> "EngineCaptionContext":
        """Return a context of its own for a further trial on the same video."""
        prompt_context = trial.audible_part(self.prompt_context)
        return EngineCaptionContext(
            self.media, prompt_context, self.feature_provider, self.reporter
        )

    def close_at_end(self, generator: Generator[ItemT, None, None]) -> Iterator[ItemT]:
        """Have a generator closed with this context, even if the job is cancelled half-way."""
        return self._open_files.enter_context(closing(generator))

    def close(self) -> None:
        self._open_files.close()

    @cached_property
    def _frame_reader(self) -> FrameReader:
        return self._open_files.enter_context(FrameReader(self.media))

    @cached_property
    def _transcript(self) -> Transcript:
        if not self.prompt_context.speech or not self.media.has_audio:
            return Transcript()
        whisper = self.feature_provider.whisper(self.reporter, self.prompt_context.speech)
        growing_transcripts = transcribe(whisper, self.media, self.reporter)
        return deque(growing_transcripts, maxlen=1).pop()


@dataclass(frozen=True)
class Question:
    """An instruction about some frames, which are spread evenly over a span.

    Each frame is shown with its time in the video, and not with its time within the span.
    """

    span: Span
    frame_count: int
    instruction: str
    json_schema: Mapping[str, object] | None = None  # of the answer; a model may ignore it
    is_proposal: bool = True  # a server's answer is then cached until its events have captions


class AnsweringCaptioner(Protocol):
    """The captioner of a backend that supports proposals."""

    def answer(
        self, questions: Sequence[Question], context: EngineCaptionContext, /
    ) -> Sequence[str]:
        """Return the answer to each question without its thinking, or "" if it was cut off."""


class SuggestingCaptioner(Protocol):
    """The captioner of a backend that supports suggestions."""

    def suggest(
        self, span: Span, known_captions: Sequence[str], context: CaptionContext, /
    ) -> Iterable[str | Draft]:
        """Yield captions for one span that differ from `known_captions` and from each other."""


class TracingCaptioner(Protocol):
    """The captioner of a backend that supports tracing."""

    def trace(self, trial: Trial, context: EngineCaptionContext, /) -> Iterable[Draft]:
        """Yield a draft for each of the trial's spans, with its attention at full resolution."""
