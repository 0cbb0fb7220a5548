"""From a video to drafts: features, then spans, then captions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Protocol

from dvcapp.core.annotation.prompt_context import EMPTY_PROMPT_CONTEXT, PromptContext
from dvcapp.core.annotation.records import Draft
from dvcapp.core.jobs import AnalyzeJob, BoundaryScores, RuntimeConfig, SuggestJob, VideoJob
from dvcapp.core.progress import NestedReporter, ProgressReporter
from dvcapp.core.time import Span
from dvcapp.core.traces.trials import Trial
from dvcapp.engine.devices import choose_device, describe_device
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.loading import load_captioner, load_proposer
from dvcapp.engine.proposers.change_points import ChangePointConfig, ChangePointProposer
from dvcapp.engine.smolvlm.captioner import SmolVLMCaptioner
from dvcapp.media.probe import MediaInfo

_REPEAT_IOU = 0.7
_SUGGESTIONS = 3


class Proposer(Protocol):
    def provenance(self, detail: int) -> object: ...

    def propose(
        self, media: MediaInfo, detail: int, reporter: ProgressReporter
    ) -> tuple[list[Span], tuple[float, ...]]:
        """Return spans, and the case for a boundary at each second."""


class CaptionPipeline:
    """A captioner and a proposer, loaded and ready for any number of videos."""

    def __init__(self, path: Path, machine: RuntimeConfig, reporter: ProgressReporter) -> None:
        self._bank = FeatureProvider(machine, choose_device(machine.device))
        self._learned: tuple[object, Proposer] | None = None
        self.captioner = load_captioner(path, self._bank, reporter)
        self.device_name = describe_device(self._bank.device)

    def provenance(self, job: VideoJob) -> dict[str, object]:
        detail, proposer = 0, None
        if isinstance(job, AnalyzeJob) and job.spans is None:
            detail, proposer = job.granularity, self._proposer(job).provenance(job.granularity)
        told = (
            isinstance(self.captioner, SmolVLMCaptioner)
            and job.prompt_context != EMPTY_PROMPT_CONTEXT
        )
        hints = {"hints": asdict(job.prompt_context)} if told else {}
        return {**self.captioner.provenance, "proposer": proposer, "detail": detail, **hints}

    def propose(
        self, media: MediaInfo, job: AnalyzeJob, reporter: ProgressReporter
    ) -> tuple[list[Span], BoundaryScores]:
        spans, strength = self._proposer(job).propose(media, job.granularity, reporter)
        fresh = [s for s in spans if all(s.iou(other) < _REPEAT_IOU for other in job.decided_spans)]
        return fresh, BoundaryScores(strength)

    def caption(
        self,
        media: MediaInfo,
        spans: Sequence[Span],
        reporter: ProgressReporter,
        hints: PromptContext = EMPTY_PROMPT_CONTEXT,
    ) -> Iterator[Draft]:
        """Yield a draft for each span, in start order."""
        start = partial(self.captioner.caption, media, spans, hints)
        return _counted(start, "Captioning", len(spans), reporter)

    def suggest(
        self, media: MediaInfo, job: SuggestJob, reporter: ProgressReporter
    ) -> Iterator[Draft]:
        start = partial(
            self.captioner.suggest, media, job.span, job.known_captions, job.prompt_context
        )
        return _counted(start, "Suggesting", _SUGGESTIONS, reporter)

    def trace(
        self,
        media: MediaInfo,
        trial: Trial,
        reporter: ProgressReporter,
        hints: PromptContext = EMPTY_PROMPT_CONTEXT,
    ) -> Iterator[Draft]:
        start = partial(self.captioner.trace, media, trial, hints)
        return _counted(start, "Tracing", len(trial.spans), reporter)

    def _proposer(self, job: AnalyzeJob) -> Proposer:
        if job.proposer is None:
            own = self.captioner.settings if isinstance(self.captioner, SmolVLMCaptioner) else None
            tuning = (
                ChangePointConfig.from_granularity(own.grain, own.longer_events)
                if own
                else ChangePointConfig()
            )
            return ChangePointProposer(self._bank, tuning)
        wanted = job.proposer, job.proposer.stat().st_mtime_ns
        if self._learned is None or self._learned[0] != wanted:
            self._learned = wanted, load_proposer(job.proposer, self._bank)
        return self._learned[1]


def _counted(
    start: Callable[[ProgressReporter], Iterator[Draft]],
    stage: str,
    total: int,
    reporter: ProgressReporter,
) -> Iterator[Draft]:
    counted = NestedReporter(reporter)
    drafts = start(counted)
    counted.start_item(stage, 0, total)
    for done, draft in enumerate(islice(drafts, total), 1):
        yield draft
        counted.start_item(stage, done, total)
