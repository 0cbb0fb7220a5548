"""Which traces the selected event has, which are stale, and making those that are missing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from PySide6.QtCore import QObject, Signal

from dvcapp.core.annotation.intervals import without_rejected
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
    traced_drafts,
)
from dvcapp.ui.inference.draft_scheduler import DraftScheduler
from dvcapp.ui.inference.job_queue import JobQueue
from dvcapp.ui.inspector.comparison import ModelComparison
from dvcapp.ui.project.document import Document
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.research.trials import check_inference_options, request_trial

_MOST_IN_LANES = 400  # events around the selected one


@dataclass(frozen=True)
class DisplayedTrace:
    result: TracedDraft
    stale: bool = False


@dataclass(frozen=True)
class Experiment:
    ablation: InferenceOptions = field(default_factory=InferenceOptions)  # for the last model
    forces_caption: bool = False
    sentence: str | None = None  # in place of that, and for this event only


class TraceController(QObject):
    changed = Signal()

    def __init__(
        self, document: Document, drafter: DraftScheduler, jobs: JobQueue, contest: ModelComparison
    ) -> None:
        super().__init__(document)
        self._document, self._drafter, self._jobs, self._contest = document, drafter, jobs, contest
        self.experiment = Experiment()
        self.traces: list[DisplayedTrace] = []
        self.segment: Segment | None = None  # the event's span and caption, or a listed segment
        self.missing: list[tuple[ModelInfo, Trial]] = []
        self._listed: Segment | None = None  # where it is in another annotator's lane
        self._guest: TracedDraft | None = None
        self._subject: object = None
        self._own: TracedDraft | None = None
        self._details: dict[str, TraceDetail] = {}
        document.events_changed.connect(self._refresh)
        document.video_changed.connect(self._details.clear)
        document.project_changed.connect(lambda: setattr(self, "experiment", Experiment()))
        contest.changed.connect(self._refresh)

    @property
    def model_info(self) -> ModelInfo:
        """Of the model that an experiment changes."""
        if self._contest.models:
            return self._contest.models[:2][-1].info
        return self._own.model_info if self._own else self._drafter.model.info

    def detail(self, result: TracedDraft) -> TraceDetail:
        key, project = result.draft.id, self._document.project
        if key not in self._details and project is not None:
            self._details[key] = TraceDetail()
            try:
                self._details[key] = project.runs.load_detail(key)
            except UserError as error:
                self._document.failed.emit(error)
        return self._details.get(key, TraceDetail())

    def show_segment(self, segment: Segment, draft_id: str = "") -> None:
        """Show a segment that may be no event here, and a trace of it that may be no event's."""
        event = self._document.selected
        self._listed = None if event and event.span.rounded == segment.span.rounded else segment
        self._guest = find_traced_draft(self._document.runs, draft_id)
        self._refresh()

    def run_experiment(self, experiment: Experiment) -> None:
        """Raises `UserError`, and changes nothing, if the model cannot do that."""
        check_inference_options(self.model_info, experiment.ablation)
        self.experiment = experiment
        self._refresh()
        if experiment != Experiment():
            self.trace_missing()

    def trace_missing(self) -> None:
        document = self._document
        if not document.save_typing() or document.project is None or document.video is None:
            return
        at_hand = [*self._contest.models, self._drafter.model]
        for card, trial in list(self.missing):
            model = next((each for each in at_hand if each.sha256 == card.sha256), None)
            if model is None and self._own is not None:
                model = ModelSelection.from_run(self._own.run, self._drafter.model.runtime)
            asked = request_trial(
                document.video,
                model or at_hand[-1],
                trial.spans,
                trial.context,
                trial.options,
                trial.text,
            )
            if drafting := asked.pending_task(document.project, document.runs):
                self._jobs.add_first(drafting)
        document.announced.emit("Tracing…" if self.missing else "These traces are up to date")

    def traces_for_events(self) -> list[DisplayedTrace]:
        """Return a trace for each event that has one, with the selected event's last."""
        document, events = self._document, without_rejected(self._document.events)
        at = next((n for n, event in enumerate(events) if event is document.selected), 0)
        events = events[max(0, at - _MOST_IN_LANES // 2) :][:_MOST_IN_LANES]
        events.sort(key=lambda event: (event is document.selected, -event.span.length_us))
        return [panel for event in events if (panel := self.trace_for_event(event))]

    def trace_for_event(self, event: Event) -> DisplayedTrace | None:
        runs, span = self._document.runs, event.span.rounded
        here = (
            r for r in traced_drafts(runs) if r.draft.span.rounded == span and r.draft.trace.tokens
        )
        if self._contest.models:
            found = (
                r
                for r in here
                if r.matches_model(self.model_info, self._contest.inference_options, None)
            )
            return next(map(DisplayedTrace, found), None)
        if fresh := next(
            (r for r in here if r.forced_text == event.text and not str(r.options)), None
        ):
            return DisplayedTrace(fresh)
        if (own := _own_of(event, runs)) is None:
            return None
        return DisplayedTrace(own, (own.draft.span, own.draft.text) != (event.span, event.text))

    def _refresh(self) -> None:
        document, event = self._document, self._document.selected
        if (subject := (document.video and document.video.id, event and event.id)) != self._subject:
            self._subject, self._listed, self._guest = subject, None, None
            self.experiment = replace(self.experiment, sentence=None)
        self._own = _own_of(event, document.runs) if event and not self._listed else None
        self.traces, self.missing, self.segment = [], [], self._listed
        if self.segment is None and event is not None and document.video is not None:
            self.segment = Segment(document.video, event.span, (event.text,) * bool(event.text))
        if self.segment is not None:
            self._gather(self.segment)
            guest = self._guest
            if guest and all(panel.result.draft != guest.draft for panel in self.traces):
                self.traces.append(
                    DisplayedTrace(guest, guest.draft.span.rounded != self.segment.span.rounded)
                )
        self.changed.emit()

    def _gather(self, segment: Segment) -> None:
        experiment, plain, own = self.experiment, self._contest.inference_options, self._own
        caption = next(iter(segment.references), None)
        text = experiment.sentence or (caption if experiment.forces_caption else None)
        if self._contest.models:
            wanted = [(model.info, plain, text) for model in self._contest.models[:2]]
        else:
            wanted = [
                (self.model_info, plain, each) for each in dict.fromkeys((caption, text)) if each
            ]
        if str(experiment.ablation):
            wanted.append((self.model_info, replace(experiment.ablation, beams=plain.beams), text))
        context = self._context(segment) if any(card.has_memory for card, *_ in wanted) else ()
        for card, handling, forced in wanted:
            trial = Trial((segment.span,), tuple(context), handling, forced)
            if found := find_trial_result(self._document.runs, card, trial, segment.span):
                self.traces.append(DisplayedTrace(found))
            else:
                self.missing.append((card, trial))
                self.traces += self._earlier(card, trial) if self._contest.models else []
        if own is not None and not self._contest.models:
            stale = (own.draft.span, own.draft.text) != (segment.span, caption)
            if stale or not any(
                p.result.forced_text == caption and not str(p.result.options) for p in self.traces
            ):
                self.traces.insert(0, DisplayedTrace(own, stale))

    def _context(self, segment: Segment) -> Sequence[Span]:
        project = self._document.project
        if self._own is not None and not self._contest.models:
            return [span for span in self._own.context if span != self._own.draft.span]
        return (
            [
                s.span
                for w in project.load_annotations(segment.video)
                for s in comparison_segments(w)
            ]
            if project
            else ()
        )

    def _earlier(self, card: ModelInfo, trial: Trial) -> list[DisplayedTrace]:
        """Return the latest such trace of any span that the event has had, or an unforced one."""
        spans = {*trial.spans, *(step.revision.span for step in self._document.selected_history())}
        spans |= {self._own.draft.span} if self._own else set()
        spans = {span.rounded for span in spans}
        found = (
            DisplayedTrace(
                r, r.forced_text is not None or not r.matches_span(trial.spans[0], trial.all_spans)
            )
            for r in traced_drafts(self._document.runs)
            if r.draft.span.rounded in spans
            and r.matches_model(card, trial.options, trial.text and r.forced_text)
        )
        return [*found][:1]


def _own_of(event: Event, runs: Sequence[Run]) -> TracedDraft | None:
    return (
        find_traced_draft(runs, event.draft.id)
        if event.draft and event.draft.trace.tokens
        else None
    )
