"""The pipeline turns a video into drafts: it proposes spans, and then captions each of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Protocol, cast

from dvcapp.captioners.prompts import prompt_notices, supported_part
from dvcapp.captioners.registry import PLUGIN_REMEDY, get_backend
from dvcapp.core.annotation.instruction import instruction_text
from dvcapp.core.annotation.prompt_context import EMPTY_PROMPT_CONTEXT, PromptContext
from dvcapp.core.annotation.records import LONGER_EVENTS_TRACK, Draft, Trace, normalize_whitespace
from dvcapp.core.errors import ModelError
from dvcapp.core.jobs import (
    REPEATS_DECIDED_IOU,
    AnalyzeJob,
    BoundaryScores,
    FieldsJob,
    RuntimeConfig,
    SuggestJob,
    VideoJob,
)
from dvcapp.core.models.model_info import ModelRef
from dvcapp.core.progress import NestedReporter, ProgressReporter
from dvcapp.core.text import pluralize
from dvcapp.core.time import Span
from dvcapp.core.traces.trials import Trial
from dvcapp.engine.captioners.base import (
    AnsweringCaptioner,
    EngineCaptionContext,
    EngineLoadContext,
    Question,
    SuggestingCaptioner,
    TracingCaptioner,
)
from dvcapp.engine.captioners.tracing import complete_draft
from dvcapp.engine.devices import choose_device, describe_device
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.loading import load_captioner, load_proposer
from dvcapp.engine.prompted.fields import FieldDrafter, FieldModel, PromptedFieldModel
from dvcapp.engine.prompted.proposer import PromptedProposer
from dvcapp.engine.proposers.change_points import ChangePointConfig, ChangePointProposer
from dvcapp.engine.proposers.repeats import join_repeats
from dvcapp.engine.smolvlm.ahead import AheadDrafter, AheadResults, Proposals
from dvcapp.engine.smolvlm.captioner import SmolVLMCaptioner
from dvcapp.media.probe import MediaInfo

_SUGGESTION_COUNT = 3
_SERVER_FIELDS_BATCH_SIZE = 16  # events whose fields are asked for together
_NO_FIELDS_NOTICE = "This model writes only captions, and drafts no fields and no other tracks."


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

    def __init__(self, model: ModelRef, runtime: RuntimeConfig, reporter: ProgressReporter) -> None:
        self._model = model
        self._backend = get_backend(model.backend)
        self._feature_provider = FeatureProvider(runtime, choose_device(runtime.device))
        self._learned_proposer: Proposer | None = None
        self._learned_proposer_key: tuple[Path, int] | None = None
        self._longer_spans: set[Span] = set()  # among the latest proposals
        self._has_declined_fields = False
        self._last_prompt_context = EMPTY_PROMPT_CONTEXT  # its notices have been given
        context = EngineLoadContext(model.location, self._feature_provider, reporter)
        self.captioner = load_captioner(model, context)
        self._captioner_provenance = context.provenance
        self._change_point_config = context.proposer_config
        self._default_prompt = context.default_prompt
        self.device_name = context.device_name or describe_device(self._feature_provider.device)
        self._ahead = AheadResults()

    def provenance(self, job: VideoJob) -> dict[str, object]:
        """Return what the job's run records about how its drafts were made.

        The keys are stored in projects: "detail" is the granularity, "hints" the prompt context,
        and "prompt" the whole instruction but for each event's speech.
        """
        provenance = {**self._captioner_provenance, "proposer": None, "detail": 0}
        if isinstance(job, AnalyzeJob) and job.spans is None:
            provenance["proposer"] = self._proposer_for(job).provenance(job.granularity)
            provenance["detail"] = job.granularity
        prompt_context = supported_part(self._backend, job.prompt_context)
        if prompt_context != EMPTY_PROMPT_CONTEXT:
            provenance["hints"] = prompt_context.to_provenance()
        if self._backend.supports_prompts:
            provenance["prompt"] = instruction_text(prompt_context, "", self._default_prompt)
        return provenance

    def draft_ahead(self, jobs: Sequence[AnalyzeJob], reporter: ProgressReporter) -> None:
        """Do the work of `propose` and `caption` for several coming jobs, if the captioner can."""
        if not isinstance(self.captioner, SmolVLMCaptioner):
            return
        jobs = [
            replace(job, prompt_context=supported_part(self._backend, job.prompt_context))
            for job in jobs
        ]
        self._ahead = AheadDrafter(self.captioner, self._run_proposer).draft(jobs, reporter)

    def propose(
        self, media: MediaInfo, job: AnalyzeJob, reporter: ProgressReporter
    ) -> tuple[list[Span], BoundaryScores]:
        """Propose events, leaving out those that repeat one that the user has decided on."""
        if job.model_events and not self._backend.supports_proposals:
            reporter.notice("This model cannot propose events, so they come from change points.")
        proposals = self._ahead.proposals_for(media, job)
        spans, scores = proposals or self._run_proposer(media, job, reporter)
        self._longer_spans = _enclosing_spans(spans) if job.longer_events else set()
        new_spans = [span for span in spans if _is_undecided(span, job)]
        return new_spans, BoundaryScores(scores)

    def caption_proposals(
        self, media: MediaInfo, spans: Sequence[Span], job: AnalyzeJob, reporter: ProgressReporter
    ) -> Iterator[Draft]:
        """Yield the drafts of proposed spans. Neighbours that read alike may become one."""
        drafts = self.caption(media, spans, reporter, job.prompt_context)
        config = self._change_point_config_for(job).with_granularity(job.granularity)
        if job.proposer is not None or self._asks_for_events(job):
            return drafts
        if job.longer_events:
            return map(self._on_its_track, drafts)
        if not config.joins_repeats:
            return drafts

        def caption_joined(span: Span) -> Draft:
            nested = NestedReporter(reporter).start_item("Joining events that read alike", 0, 0)
            [draft] = self.caption(media, [span], nested, job.prompt_context)
            return draft

        joined_drafts = join_repeats(drafts, caption_joined)
        return (draft for draft in joined_drafts if _is_undecided(draft.span, job))

    def caption(
        self,
        media: MediaInfo,
        spans: Sequence[Span],
        reporter: ProgressReporter,
        prompt_context: PromptContext = EMPTY_PROMPT_CONTEXT,
    ) -> Iterator[Draft]:
        """Yield a draft for each span, in start order."""
        spans = sorted(spans)

        def start_drafting(context: EngineCaptionContext) -> Iterator[Draft]:
            drafts = self._ahead.drafts_for(media, spans, context.prompt_context)
            return self._one_draft_each(spans, drafts or self.captioner.caption(spans, context))

        return self._run(start_drafting, "Captioning", len(spans), media, prompt_context, reporter)

    def suggest(
        self, media: MediaInfo, job: SuggestJob, reporter: ProgressReporter
    ) -> Iterator[Draft]:
        """Yield a few alternative captions for the job's span. The backend must support that."""
        captioner = cast(SuggestingCaptioner, self.captioner)

        def start_drafting(context: EngineCaptionContext) -> Iterator[Draft]:
            captions = captioner.suggest(job.span, job.known_captions, context)
            drafts = (self._to_draft(job.span, each) for each in self._iterate(captions))
            return _without_repeats(islice(drafts, _SUGGESTION_COUNT), job.known_captions)

        return self._run(
            start_drafting, "Suggesting", _SUGGESTION_COUNT, media, job.prompt_context, reporter
        )

    def trace(
        self,
        media: MediaInfo,
        trial: Trial,
        reporter: ProgressReporter,
        prompt_context: PromptContext = EMPTY_PROMPT_CONTEXT,
    ) -> Iterator[Draft]:
        """Yield a draft for each span of a trial, with its attention at full resolution.

        A model without tracing only captions the spans, which is all that a comparison needs.
        """
        if not self._backend.supports_tracing:
            return self.caption(media, trial.spans, reporter, prompt_context)
        captioner = cast(TracingCaptioner, self.captioner)

        def trace_again(again: Trial, context: EngineCaptionContext) -> Trace:
            with closing(context.for_trial(again)) as own_context:
                [draft] = captioner.trace(again, own_context)
            return draft.trace

        def start_drafting(context: EngineCaptionContext) -> Iterator[Draft]:
            drafts = captioner.trace(trial, context)
            again = partial(trace_again, context=context)
            return (complete_draft(draft, trial, again, context.warn) for draft in drafts)

        prompt_context = trial.audible_part(prompt_context)
        total = len(trial.spans)
        return self._run(start_drafting, "Tracing", total, media, prompt_context, reporter)

    def add_fields(
        self, media: MediaInfo, drafts: Iterable[Draft], job: AnalyzeJob, reporter: ProgressReporter
    ) -> Iterator[Draft]:
        """Yield the drafts with their fields, and then the drafts of the schema's other tracks."""
        nested = NestedReporter(reporter).start_item("Drafting fields", 0, 0)
        context = EngineCaptionContext(media, job.prompt_context, self._feature_provider, nested)
        with closing(context):
            drafter = self._field_drafter(context, job)
            if drafter is None:
                yield from drafts
            elif job.runtime.server is None:
                yield from drafter.complete(drafts, job.tracks)
            else:
                yield from drafter.complete_after_captions(drafts, job.tracks)

    def draft_fields(
        self, media: MediaInfo, job: FieldsJob, reporter: ProgressReporter
    ) -> Iterator[Draft]:
        """Yield a draft with the values for each request that the model can answer."""

        def start_drafting(context: EngineCaptionContext) -> Iterable[Draft]:
            drafter = self._field_drafter(context, job)
            return () if drafter is None else drafter.draft(job.requests)

        total = len(job.requests)
        stage = "Drafting fields"
        return self._run(start_drafting, stage, total, media, job.prompt_context, reporter)

    def _field_drafter(self, context: EngineCaptionContext, job: VideoJob) -> FieldDrafter | None:
        batch_size = 1 if job.runtime.server is None else _SERVER_FIELDS_BATCH_SIZE
        if self._backend.supports_fields:
            return FieldDrafter(cast(FieldModel, self.captioner), context, batch_size)
        if self._backend.supports_proposals:
            model = PromptedFieldModel(cast(AnsweringCaptioner, self.captioner))
            return FieldDrafter(model, context, batch_size)
        if not self._has_declined_fields:
            self._has_declined_fields = True
            context.warn(_NO_FIELDS_NOTICE)
        return None

    def _run(
        self,
        start_drafting: Callable[[EngineCaptionContext], Iterable[Draft]],
        stage: str,
        total: int,
        media: MediaInfo,
        prompt_context: PromptContext,
        reporter: ProgressReporter,
    ) -> Iterator[Draft]:
        """Yield the captioner's drafts, and report their count as the progress of `stage`."""
        self._warn_of_ignored(prompt_context, reporter)
        prompt_context = supported_part(self._backend, prompt_context)
        nested = NestedReporter(reporter)
        context = EngineCaptionContext(media, prompt_context, self._feature_provider, nested)
        with closing(context):
            drafts = start_drafting(context)
            nested.start_item(stage, 0, total)
            for done, draft in enumerate(drafts, start=1):
                yield draft
                nested.start_item(stage, done, total)

    def _warn_of_ignored(self, prompt_context: PromptContext, reporter: ProgressReporter) -> None:
        if prompt_context != self._last_prompt_context:
            self._last_prompt_context = prompt_context
            for notice in prompt_notices(self._backend, prompt_context):
                reporter.notice(notice)

    def _one_draft_each(
        self, spans: Sequence[Span], captions: Iterable[str | Draft]
    ) -> Iterator[Draft]:
        """Pair spans with captions. If their counts differ, the run must not count as finished."""
        count = 0
        for count, caption in enumerate(self._iterate(captions), start=1):
            if count > len(spans):
                raise self._bad_output_error("more captions than there are spans")
            yield self._to_draft(spans[count - 1], caption)
        if count < len(spans):
            given = pluralize(count, "caption")
            raise self._bad_output_error(f"{given} for {pluralize(len(spans), 'span')}")

    def _iterate(self, captions: Iterable[str | Draft]) -> Iterator[str | Draft]:
        if isinstance(captions, str) or not isinstance(captions, Iterable):
            raise self._bad_output_error(
                f"the type {type(captions).__name__} instead of several captions"
            )
        return iter(captions)

    def _to_draft(self, span: Span, caption: str | Draft) -> Draft:
        if isinstance(caption, Draft):
            return caption
        if not isinstance(caption, str):
            raise self._bad_output_error(
                f"the type {type(caption).__name__} instead of a caption's text"
            )
        return Draft(span, normalize_whitespace(caption), score=None, trace=Trace())

    def _bad_output_error(self, output: str) -> ModelError:
        return ModelError(str(self._model), f"its captioner gave {output}", PLUGIN_REMEDY)

    def _on_its_track(self, draft: Draft) -> Draft:
        if draft.span in self._longer_spans:
            return replace(draft, track=LONGER_EVENTS_TRACK)
        return draft

    def _change_point_config_for(self, job: AnalyzeJob) -> ChangePointConfig:
        if job.longer_events:
            return self._change_point_config.with_longer_events()
        return self._change_point_config

    def _asks_for_events(self, job: AnalyzeJob) -> bool:
        return job.model_events and self._backend.supports_proposals

    def _answer(
        self, questions: Sequence[Question], media: MediaInfo, reporter: ProgressReporter
    ) -> Sequence[str]:
        nested = NestedReporter(reporter).start_item("Asking the model for events", 0, 0)
        context = EngineCaptionContext(media, EMPTY_PROMPT_CONTEXT, self._feature_provider, nested)
        with closing(context):
            return cast(AnsweringCaptioner, self.captioner).answer(questions, context)

    def _run_proposer(
        self, media: MediaInfo, job: AnalyzeJob, reporter: ProgressReporter
    ) -> Proposals:
        return self._proposer_for(job).propose(media, job.granularity, reporter)

    def _proposer_for(self, job: AnalyzeJob) -> Proposer:
        if self._asks_for_events(job):
            change_points = ChangePointProposer(self._feature_provider, self._change_point_config)
            return PromptedProposer(self._answer, change_points)
        if job.proposer is None:
            return ChangePointProposer(self._feature_provider, self._change_point_config_for(job))
        key = (job.proposer, job.proposer.stat().st_mtime_ns)
        if self._learned_proposer is None or self._learned_proposer_key != key:
            self._learned_proposer = load_proposer(job.proposer, self._feature_provider)
            self._learned_proposer_key = key
        return self._learned_proposer


def _enclosing_spans(spans: Sequence[Span]) -> set[Span]:
    """Return the spans that have another one inside them."""
    enclosing = set()
    earliest_end_us = None
    # Each span comes after all those that could lie inside it.
    for span in sorted(set(spans), key=lambda span: (-span.start_us, span.end_us)):
        if earliest_end_us is not None and earliest_end_us <= span.end_us:
            enclosing.add(span)
        else:
            earliest_end_us = span.end_us
    return enclosing


def _is_undecided(span: Span, job: AnalyzeJob) -> bool:
    return all(span.iou(decided) < REPEATS_DECIDED_IOU for decided in job.decided_spans)


def _without_repeats(drafts: Iterable[Draft], known_captions: Sequence[str]) -> Iterator[Draft]:
    seen = set(known_captions)
    for draft in drafts:
        if draft.text not in seen:
            seen.add(draft.text)
            yield draft
