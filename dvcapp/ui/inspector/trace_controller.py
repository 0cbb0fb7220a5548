"""Finding the traces to show for the selected event, and requesting those that are missing.

A trace records a model's α, token probabilities and attention for one caption on one span. It is
stale if the event's caption or times have been edited since it was made.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from dvcapp.captioners.prompts import supported_part
from dvcapp.core.annotation.intervals import without_rejected
from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.annotation.records import Event, Run
from dvcapp.core.errors import UserError
from dvcapp.core.models.model_info import ModelInfo
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import TraceDetail
from dvcapp.core.traces.segments import Segment, comparison_segments
from dvcapp.core.traces.trials import (
    InferenceOptions,
    TracedDraft,
    Trial,
    find_traced_draft,
    find_trial_result,
    recorded_prompt_context,
    traced_drafts,
    with_its_run,
)
from dvcapp.system.paths import BUILT_IN_MODELS
from dvcapp.ui.inference.draft_scheduler import DraftScheduler
from dvcapp.ui.inference.job_queue import JobQueue
from dvcapp.ui.inspector.comparison import ModelComparison
from dvcapp.ui.project.document import Document
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.research.trials import (
    check_tracing,
    inputs_to_drop,
    request_trial,
    resolve_inference_options,
)

_MAX_EVENTS_IN_LANES = 400  # around the selected one


@dataclass(frozen=True)
class DisplayedTrace:
    """A trace that the inspector shows, and whether the event was edited after it was made."""

    result: TracedDraft
    stale: bool = False


@dataclass(frozen=True)
class Experiment:
    """What the user wants traced besides the usual: an ablation, a teacher-forced text, or both."""

    ablation: InferenceOptions = field(default_factory=InferenceOptions)  # of the last model shown
    forces_caption: bool = False  # teacher-force each event's own caption
    sentence: str | None = None  # teacher-force this instead, for the selected event only


class _WantedTrace(NamedTuple):
    model_info: ModelInfo
    options: InferenceOptions
    forced_text: str | None  # None lets the model write its own caption


class TraceController(QObject):
    """Keeps `traces` and `missing` in step with the selection, the comparison and the experiment.

    It only looks up stored traces. No model runs until `trace_missing` is called.
    """

    changed = Signal()

    def __init__(
        self,
        document: Document,
        draft_scheduler: DraftScheduler,
        jobs: JobQueue,
        comparison: ModelComparison,
    ) -> None:
        super().__init__(document)
        self._document = document
        self._draft_scheduler = draft_scheduler
        self._jobs = jobs
        self._comparison = comparison
        self.experiment = Experiment()
        self.traces: list[DisplayedTrace] = []
        self.untraced: list[TracedDraft] = []  # captions by models that have no α
        self.missing: list[tuple[ModelInfo, Trial]] = []
        self.without_drops: list[tuple[ModelInfo, Trial]] = []  # stored, but not with their drops
        self.segment: Segment | None = None  # the span and the reference captions being inspected
        self._selection: tuple[str | None, str | None] | None = None  # ids of the video and event
        self._draft_trace: TracedDraft | None = None  # of the selected event's own draft
        # `show_segment` sets these two, and a change of selection clears them.
        self._requested_segment: Segment | None = None
        self._requested_trace: TracedDraft | None = None
        self._details_by_draft_id: dict[str, TraceDetail] = {}
        self._updates_by_sha256: dict[str, ModelSelection | None] = {}
        document.events_changed.connect(self._refresh)
        document.video_changed.connect(self._details_by_draft_id.clear)
        document.project_changed.connect(self._reset_experiment)
        comparison.changed.connect(self._refresh)
        draft_scheduler.model_changed.connect(self._refresh)

    @property
    def model_info(self) -> ModelInfo:
        """The model to which an experiment applies."""
        if self._is_comparing:
            return self._comparison.side_by_side[-1].info
        if self._draft_trace is not None:
            update = self._updated_model(self._draft_trace)
            return self._draft_trace.model_info if update is None else update.info
        return self._draft_scheduler.model.info

    @property
    def _is_comparing(self) -> bool:
        return bool(self._comparison.models)

    def detail(self, result: TracedDraft) -> TraceDetail:
        """Return a trace's attention maps and other detail, which are loaded on first use.

        If they cannot be read, the error is reported once and the detail is empty.
        """
        draft_id = result.draft.id
        if draft_id not in self._details_by_draft_id:
            try:
                detail = self._document.read(lambda project: project.runs.load_detail(draft_id))
            except UserError as error:
                self._document.failed.emit(error)
                detail = TraceDetail()
            if detail is not None:  # a locked project is asked again the next time
                self._details_by_draft_id[draft_id] = detail
        return self._details_by_draft_id.get(draft_id, TraceDetail())

    def show_segment(self, segment: Segment, draft_id: str = "") -> None:
        """Inspect a segment from the ranking or a plot, and add the trace of the given draft.

        The segment need not be one of the user's events: it may be another annotator's.
        """
        event = self._document.selected
        is_selected_event = event is not None and event.span.rounded == segment.span.rounded
        self._requested_segment = None if is_selected_event else segment
        self._requested_trace = find_traced_draft(self._document.runs, draft_id)
        self._refresh()

    def run_experiment(self, experiment: Experiment) -> None:
        """Switch to an experiment, and request the traces that it needs.

        Raises `UserError`, and changes nothing, if the model does not support the experiment.
        """
        if experiment.forces_caption or experiment.sentence:
            for model in self._comparison.side_by_side:
                check_tracing(model.info)
            check_tracing(self.model_info)
        ablation = resolve_inference_options(self.model_info, experiment.ablation)
        self.experiment = replace(experiment, ablation=ablation)
        self._refresh()
        if experiment != Experiment():
            self.trace_missing()

    def trace_missing(self) -> None:
        """Queue a job, ahead of any others, for each trace in `missing` and `without_drops`.

        Raises `UserError` if the model cannot be traced.
        """
        document = self._document
        if not document.save_typing() or document.project is None or document.video is None:
            return
        if not document.require_not_blind():
            return
        if not self._is_comparing:
            check_tracing(self.model_info)
        for model_info, trial in [*self.missing, *self.without_drops]:
            request = request_trial(
                document.video,
                self._find_model(model_info),
                trial.spans,
                trial.context,
                trial.options,
                trial.text,
                self._prompt_context_for(model_info),
                drops=model_info.supports_tracing,
            )
            task = request.pending_task(document.project_settings, document.runs)
            if task is not None:
                self._jobs.add_first(task)
        update = None
        if self._draft_trace is not None and not self._is_comparing:
            update = self._updated_model(self._draft_trace)
        if update is not None:
            document.announced.emit(update.update_notice)
        elif self.missing or self.without_drops:
            document.announced.emit("Running the model to trace this event…")
        else:
            document.announced.emit("The traces of this event are already up to date.")

    def traces_for_events(self) -> list[DisplayedTrace]:
        """Return a trace for each event near the selected one, in the order in which to draw them.

        Long events come first, so that short ones are not hidden. The selected event comes last.
        """
        selected = self._document.selected
        events = without_rejected(self._document.events)
        centre = next((index for index, event in enumerate(events) if event is selected), 0)
        first = max(0, centre - _MAX_EVENTS_IN_LANES // 2)
        nearby = events[first : first + _MAX_EVENTS_IN_LANES]
        nearby.sort(key=lambda event: (event is selected, -event.span.length_us))
        traces = [self.trace_for_event(event) for event in nearby]
        return [trace for trace in traces if trace is not None]

    def trace_for_event(self, event: Event) -> DisplayedTrace | None:
        """Return the one stored trace that best stands for an event, if there is any.

        In a comparison, that is the second model's. Otherwise it is a teacher-forced trace of the
        event's current caption, or else the trace of the event's draft.
        """
        runs = self._document.runs
        span = event.span.rounded
        on_same_span = (
            result
            for result in traced_drafts(runs)
            if result.draft.span.rounded == span and result.draft.trace.tokens
        )
        if self._is_comparing:
            options = self._comparison.inference_options
            for result in on_same_span:
                if result.matches_model(self.model_info, options, None):
                    return DisplayedTrace(result)
            return None
        for result in on_same_span:
            if _is_plainly_forced(result, event.text):
                return DisplayedTrace(result)
        draft_trace = _find_draft_trace(event, runs)
        if draft_trace is None:
            return None
        return DisplayedTrace(draft_trace, stale=_is_stale(draft_trace, event.span, event.text))

    def _reset_experiment(self) -> None:
        self.experiment = Experiment()

    def _find_model(self, model_info: ModelInfo) -> ModelSelection:
        """Return a model that can be run: one that is in use, or else the one that drafted."""
        drafting_model = self._draft_scheduler.model
        for model in (*self._comparison.models, drafting_model):
            if model.sha256 == model_info.sha256:
                return model
        if self._draft_trace is not None:
            return ModelSelection.from_run(self._draft_trace.run, drafting_model.runtime)
        return drafting_model

    def _prompt_context_for(self, model_info: ModelInfo) -> PromptContext | None:
        """Return the prompt that a model's traces must have, or None if stored ones may have any.

        Compared models all get the project's prompt. A draft is traced with its own.
        """
        for model in self._comparison.models:
            if model.sha256 == model_info.sha256:
                return supported_part(model.backend, self._document.project_settings.prompt_context)
        if self._draft_trace is None:
            return None
        return recorded_prompt_context(self._draft_trace.run)

    def _updated_model(self, result: TracedDraft) -> ModelSelection | None:
        """Return the built-in model that has replaced the one that made a trace, if one has."""
        info = result.model_info
        if info.name not in BUILT_IN_MODELS or not info.sha256:
            return None
        if info.sha256 not in self._updates_by_sha256:  # finding out hashes the checkpoint
            update = None
            with suppress(UserError):  # it is reported if the user asks for a trace
                model = ModelSelection.from_run(result.run, self._draft_scheduler.model.runtime)
                update = model if model.is_update_of(result.run.provenance) else None
            self._updates_by_sha256[info.sha256] = update
        return self._updates_by_sha256[info.sha256]

    def _refresh(self) -> None:
        self._forget_requests_if_selection_changed()
        event = self._document.selected
        self._draft_trace = None
        if event is not None and self._requested_segment is None:
            self._draft_trace = _find_draft_trace(event, self._document.runs)
        self.traces = []
        self.missing = []
        self.without_drops = []
        self.segment = self._current_segment()
        if self.segment is not None:
            self._add_wanted_traces(self.segment)
            self._add_draft_trace(self.segment)
            self._add_requested_trace(self.segment)
        self._set_aside_untraced()
        self.changed.emit()

    def _forget_requests_if_selection_changed(self) -> None:
        video = self._document.video
        event = self._document.selected
        selection = (video.id if video else None, event.id if event else None)
        if selection != self._selection:
            self._selection = selection
            self._requested_segment = None
            self._requested_trace = None
            self.experiment = replace(self.experiment, sentence=None)

    def _current_segment(self) -> Segment | None:
        if self._requested_segment is not None:
            return self._requested_segment
        video = self._document.video
        event = self._document.selected
        if video is None or event is None:
            return None
        return Segment(video, event.span, references=(event.text,) if event.text else ())

    def _wanted_traces(self, caption: str | None) -> list[_WantedTrace]:
        """List the traces that the comparison and the experiment call for."""
        experiment = self.experiment
        options = self._comparison.inference_options
        forced_text = None
        if experiment.sentence:
            forced_text = experiment.sentence
        elif experiment.forces_caption:
            forced_text = caption
        if self._is_comparing:
            models = self._comparison.side_by_side
            wanted = [_WantedTrace(model.info, options, forced_text) for model in models]
        else:
            texts = dict.fromkeys(text for text in (caption, forced_text) if text)
            wanted = [_WantedTrace(self.model_info, options, text) for text in texts]
        if experiment.ablation.has_intervention:
            ablated = replace(experiment.ablation, beams=options.beams)
            wanted.append(_WantedTrace(self.model_info, ablated, forced_text))
        return wanted

    def _add_wanted_traces(self, segment: Segment) -> None:
        """Put each wanted trace in `traces` if it is stored, and in `missing` if it is not."""
        wanted_traces = self._wanted_traces(_caption_of(segment))
        context: tuple[Span, ...] = ()
        if any(wanted.model_info.has_memory for wanted in wanted_traces):
            context = self._context_spans(segment)
        for model_info, options, forced_text in wanted_traces:
            trial = Trial(spans=(segment.span,), context=context, options=options, text=forced_text)
            result = self._find_result(model_info, trial)
            if result is not None:
                self.traces.append(DisplayedTrace(result))
                continue
            self.missing.append((model_info, trial))
            if self._is_comparing:
                stand_in = self._find_stand_in(model_info, trial)
                if stand_in is not None:
                    self.traces.append(stand_in)

    def _find_result(self, model_info: ModelInfo, trial: Trial) -> TracedDraft | None:
        """Return a trial's stored result, and list the trial in `without_drops` if it has none."""
        runs = self._document.runs
        [span] = trial.spans
        prompt_context = self._prompt_context_for(model_info)
        result = find_trial_result(runs, model_info, trial, span, prompt_context)
        drops = inputs_to_drop(model_info, trial.options) if model_info.supports_tracing else ()
        if result is None or result.has_drops or not drops:
            return result
        with_drops = replace(trial, drops=drops)
        earlier = find_trial_result(runs, model_info, with_drops, span, prompt_context)
        if earlier is None:
            self.without_drops.append((model_info, trial))
        return earlier or result

    def _add_draft_trace(self, segment: Segment) -> None:
        """Put the draft's own trace first, unless a teacher-forced one shows the same thing."""
        if self._draft_trace is None or self._is_comparing:
            return
        caption = _caption_of(segment)
        is_stale = _is_stale(self._draft_trace, segment.span, caption)
        has_forced_trace = any(
            _is_plainly_forced(trace.result, caption)
            and trace.result.model_info.key == self._draft_trace.model_info.key
            for trace in self.traces
        )
        if is_stale or not has_forced_trace:
            self.traces.insert(0, DisplayedTrace(self._draft_trace, stale=is_stale))

    def _add_requested_trace(self, segment: Segment) -> None:
        result = self._requested_trace
        if result is None or any(trace.result.draft == result.draft for trace in self.traces):
            return
        is_stale = result.draft.span.rounded != segment.span.rounded
        self.traces.append(DisplayedTrace(result, stale=is_stale))

    def _set_aside_untraced(self) -> None:
        """Move the captions of models without tracing to `untraced`, since they have no heatmap."""
        results = [trace.result for trace in self.traces]
        event = self._document.selected
        is_own_draft_wanted = not self._is_comparing and self._requested_segment is None
        if is_own_draft_wanted and event is not None and event.draft is not None:
            own_draft = with_its_run(self._document.runs, event.draft)
            if own_draft is not None and own_draft not in results:
                results.append(own_draft)
        self.untraced = [result for result in results if not result.model_info.supports_tracing]
        self.traces = [trace for trace in self.traces if trace.result.model_info.supports_tracing]

    def _context_spans(self, segment: Segment) -> tuple[Span, ...]:
        """Return the video's segments, of which a model with memory reads the earlier ones."""
        draft_trace = self._draft_trace
        if draft_trace is not None and not self._is_comparing:
            return tuple(span for span in draft_trace.context if span != draft_trace.draft.span)
        annotations = self._document.annotations
        if annotations is None or annotations.video.id != segment.video.id:
            return ()
        return tuple(other.span for other in comparison_segments(annotations))

    def _find_stand_in(self, model_info: ModelInfo, trial: Trial) -> DisplayedTrace | None:
        """Return the model's newest trace on any span that the event has had.

        It is shown until the trial has run. If the trial forces a text, any trace of that model
        will do, forced or not.
        """
        spans = [*trial.spans]
        spans += [entry.revision.span for entry in self._document.selected_history()]
        if self._draft_trace is not None:
            spans.append(self._draft_trace.draft.span)
        past_spans = {span.rounded for span in spans}
        for result in traced_drafts(self._document.runs):
            if result.draft.span.rounded not in past_spans:
                continue
            text = result.forced_text if trial.text else None
            if result.matches_model(model_info, trial.options, text):
                is_on_current_span = result.matches_span(trial.spans[0], trial.all_spans)
                is_stale = result.forced_text is not None or not is_on_current_span
                return DisplayedTrace(result, stale=is_stale)
        return None


def _find_draft_trace(event: Event, runs: Sequence[Run]) -> TracedDraft | None:
    """Return the trace that was recorded when the event was drafted, if there is one."""
    if event.draft is None or not event.draft.trace.tokens:
        return None
    return with_its_run(runs, event.draft)


def _caption_of(segment: Segment) -> str | None:
    return segment.references[0] if segment.references else None


def _is_stale(result: TracedDraft, span: Span, caption: str | None) -> bool:
    return result.draft.span != span or result.draft.text != caption


def _is_plainly_forced(result: TracedDraft, caption: str | None) -> bool:
    """Say whether a trace teacher-forces this caption, without any ablation."""
    return result.forced_text == caption and not result.options.has_intervention
