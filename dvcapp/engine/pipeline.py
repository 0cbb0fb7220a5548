"""The pipeline turns a video into drafts: it proposes spans, and then captions each of them."""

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

_DUPLICATE_IOU = 0.7  # a proposal that overlaps a decided event this much only repeats it
_SUGGESTION_COUNT = 3


class Proposer(Protocol):
    """A proposer finds the spans of a video that are events.

    `granularity` is 0 for the proposer's usual events, above 0 for more and shorter ones, and
    below 0 for fewer and longer ones.
    """

    def provenance(self, granularity: int, /) -> object:
        """Return what a run should record about this proposer, as plain JSON data."""

    def propose(
        self, media: MediaInfo, granularity: int, reporter: ProgressReporter, /
    ) -> tuple[list[Span], tuple[float, ...]]:
        """Return the proposed spans, and a score from 0 to 1 for a boundary at each second."""


class CaptionPipeline:
    """A captioner and a proposer, loaded once and used for any number of videos."""

    def __init__(
        self, checkpoint: Path, runtime: RuntimeConfig, reporter: ProgressReporter
    ) -> None:
        self._feature_provider = FeatureProvider(runtime, choose_device(runtime.device))
        self._learned_proposer: Proposer | None = None
        self._learned_proposer_key: tuple[Path, int] | None = None
        self.captioner = load_captioner(checkpoint, self._feature_provider, reporter)
        self.device_name = describe_device(self._feature_provider.device)

    def provenance(self, job: VideoJob) -> dict[str, object]:
        """Return what the job's run records about how its drafts were made.

        The keys are stored in projects: "detail" is the granularity, "hints" the prompt context.
        """
        provenance = {**self.captioner.provenance, "proposer": None, "detail": 0}
        if isinstance(job, AnalyzeJob) and job.spans is None:
            provenance["proposer"] = self._proposer_for(job).provenance(job.granularity)
            provenance["detail"] = job.granularity
        reads_prompt = isinstance(self.captioner, SmolVLMCaptioner)
        if reads_prompt and job.prompt_context != EMPTY_PROMPT_CONTEXT:
            provenance["hints"] = asdict(job.prompt_context)
        return provenance

    def propose(
        self, media: MediaInfo, job: AnalyzeJob, reporter: ProgressReporter
    ) -> tuple[list[Span], BoundaryScores]:
        """Propose events, leaving out those that repeat one that the user has decided on."""
        spans, scores = self._proposer_for(job).propose(media, job.granularity, reporter)
        new_spans = [
            span
            for span in spans
            if all(span.iou(decided) < _DUPLICATE_IOU for decided in job.decided_spans)
        ]
        return new_spans, BoundaryScores(scores)

    def caption(
        self,
        media: MediaInfo,
        spans: Sequence[Span],
        reporter: ProgressReporter,
        prompt_context: PromptContext = EMPTY_PROMPT_CONTEXT,
    ) -> Iterator[Draft]:
        """Yield a draft for each span, in start order."""
        start_drafting = partial(self.captioner.caption, media, spans, prompt_context)
        return _with_progress(start_drafting, "Captioning", len(spans), reporter)

    def suggest(
        self, media: MediaInfo, job: SuggestJob, reporter: ProgressReporter
    ) -> Iterator[Draft]:
        """Yield a few alternative captions for the job's span."""
        start_drafting = partial(
            self.captioner.suggest, media, job.span, job.known_captions, job.prompt_context
        )
        return _with_progress(start_drafting, "Suggesting", _SUGGESTION_COUNT, reporter)

    def trace(
        self,
        media: MediaInfo,
        trial: Trial,
        reporter: ProgressReporter,
        prompt_context: PromptContext = EMPTY_PROMPT_CONTEXT,
    ) -> Iterator[Draft]:
        """Yield a draft for each span of a trial, with its attention at full resolution."""
        start_drafting = partial(self.captioner.trace, media, trial, prompt_context)
        return _with_progress(start_drafting, "Tracing", len(trial.spans), reporter)

    def _proposer_for(self, job: AnalyzeJob) -> Proposer:
        if job.proposer is None:
            return ChangePointProposer(self._feature_provider, self._change_point_config())
        key = (job.proposer, job.proposer.stat().st_mtime_ns)
        if self._learned_proposer is None or self._learned_proposer_key != key:
            self._learned_proposer = load_proposer(job.proposer, self._feature_provider)
            self._learned_proposer_key = key
        return self._learned_proposer

    def _change_point_config(self) -> ChangePointConfig:
        """Return the proposer's constants. A fine-tuned default model brings its own."""
        if not isinstance(self.captioner, SmolVLMCaptioner):
            return ChangePointConfig()
        settings = self.captioner.settings
        return ChangePointConfig.from_granularity(settings.grain, settings.longer_events)


def _with_progress(
    start_drafting: Callable[[ProgressReporter], Iterator[Draft]],
    stage: str,
    total: int,
    reporter: ProgressReporter,
) -> Iterator[Draft]:
    """Yield at most `total` drafts, and report their count as the progress of `stage`.

    Stages that the captioner reports before it returns its iterator are shown. Later ones are not.
    """
    nested = NestedReporter(reporter)
    drafts = start_drafting(nested)
    nested.start_item(stage, 0, total)
    for done, draft in enumerate(islice(drafts, total), start=1):
        yield draft
        nested.start_item(stage, done, total)
