"""From a video to drafts: features, then spans, then captions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Protocol

from dvcapp.core.annotation.prompt_context import NO_HINTS, Hints
from dvcapp.core.annotation.records import Draft
from dvcapp.core.jobs import AnalyzeJob, Machine, Strength, SuggestJob, VideoJob
from dvcapp.core.progress import Counted, Reporter
from dvcapp.core.time import Span
from dvcapp.core.traces.trials import Trial
from dvcapp.engine.devices import choose_device, describe_device
from dvcapp.engine.extractors.provider import Bank
from dvcapp.engine.loading import load_captioner, load_proposer
from dvcapp.engine.proposers.change_points import ChangePointProposer, Tuning
from dvcapp.engine.smolvlm.captioner import AdaptedCaptioner
from dvcapp.media.probe import Media

_REPEAT_IOU = 0.7
_SUGGESTIONS = 3


class Proposer(Protocol):
    def provenance(self, detail: int) -> object: ...

    def propose(
        self, media: Media, detail: int, reporter: Reporter
    ) -> tuple[list[Span], tuple[float, ...]]:
        """Return spans, and the case for a boundary at each second."""


class Analyzer:
    """A captioner and a proposer, loaded and ready for any number of videos."""

    def __init__(self, path: Path, machine: Machine, reporter: Reporter) -> None:
        self._bank = Bank(machine, choose_device(machine.device))
        self._learned: tuple[object, Proposer] | None = None
        self.captioner = load_captioner(path, self._bank, reporter)
        self.device = describe_device(self._bank.device)

    def provenance(self, job: VideoJob) -> dict[str, object]:
        detail, proposer = 0, None
        if isinstance(job, AnalyzeJob) and job.spans is None:
            detail, proposer = job.detail, self._proposer(job).provenance(job.detail)
        told = isinstance(self.captioner, AdaptedCaptioner) and job.hints != NO_HINTS
        hints = {"hints": asdict(job.hints)} if told else {}
        return {**self.captioner.provenance, "proposer": proposer, "detail": detail, **hints}

    def propose(
        self, media: Media, job: AnalyzeJob, reporter: Reporter
    ) -> tuple[list[Span], Strength]:
        spans, strength = self._proposer(job).propose(media, job.detail, reporter)
        fresh = [s for s in spans if all(s.iou(other) < _REPEAT_IOU for other in job.taken)]
        return fresh, Strength(strength)

    def drafts(
        self, media: Media, spans: Sequence[Span], reporter: Reporter, hints: Hints = NO_HINTS
    ) -> Iterator[Draft]:
        """Yield a draft for each span, in start order."""
        start = partial(self.captioner.caption, media, spans, hints)
        return _counted(start, "Captioning", len(spans), reporter)

    def suggestions(self, media: Media, job: SuggestJob, reporter: Reporter) -> Iterator[Draft]:
        start = partial(self.captioner.others, media, job.span, job.known, job.hints)
        return _counted(start, "Suggesting", _SUGGESTIONS, reporter)

    def attempts(
        self, media: Media, trial: Trial, reporter: Reporter, hints: Hints = NO_HINTS
    ) -> Iterator[Draft]:
        start = partial(self.captioner.attempt, media, trial, hints)
        return _counted(start, "Tracing", len(trial.spans), reporter)

    def _proposer(self, job: AnalyzeJob) -> Proposer:
        if job.proposer is None:
            own = self.captioner.settings if isinstance(self.captioner, AdaptedCaptioner) else None
            tuning = Tuning.learnt(own.grain, own.longer_events) if own else Tuning()
            return ChangePointProposer(self._bank, tuning)
        wanted = job.proposer, job.proposer.stat().st_mtime_ns
        if self._learned is None or self._learned[0] != wanted:
            self._learned = wanted, load_proposer(job.proposer, self._bank)
        return self._learned[1]


def _counted(
    start: Callable[[Reporter], Iterator[Draft]], stage: str, total: int, reporter: Reporter
) -> Iterator[Draft]:
    counted = Counted(reporter)
    drafts = start(counted)
    counted.move(stage, 0, total)
    for done, draft in enumerate(islice(drafts, total), 1):
        yield draft
        counted.move(stage, done, total)
