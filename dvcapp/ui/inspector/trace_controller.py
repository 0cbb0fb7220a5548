"""Which traces the selected event has, which are stale, and making those that are missing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from PySide6.QtCore import QObject, Signal

from dvcapp.core.annotation.intervals import standing
from dvcapp.core.annotation.records import Event, Run
from dvcapp.core.errors import UserError
from dvcapp.core.models.model_info import Card
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import Detail
from dvcapp.core.traces.segments import Segment, segments_of
from dvcapp.core.traces.trials import Handling, Result, Trial, find, result_of, results
from dvcapp.ui.inference.draft_scheduler import Drafter
from dvcapp.ui.inference.job_queue import Jobs
from dvcapp.ui.inspector.comparison import Contest
from dvcapp.ui.project.document import Document
from dvcapp.workflows.models import Model
from dvcapp.workflows.research.trials import check_handling, wish

_MOST_IN_LANES = 400  # events around the selected one


@dataclass(frozen=True)
class Panel:
    result: Result
    stale: bool = False


@dataclass(frozen=True)
class Experiment:
    changed: Handling = field(default_factory=Handling)  # for the last model
    forces_caption: bool = False
    sentence: str | None = None  # in place of that, and for this event only


class Study(QObject):
    changed = Signal()

    def __init__(self, document: Document, drafter: Drafter, jobs: Jobs, contest: Contest) -> None:
        super().__init__(document)
        self._document, self._drafter, self._jobs, self._contest = document, drafter, jobs, contest
        self.experiment = Experiment()
        self.panels: list[Panel] = []
        self.segment: Segment | None = None  # the event's span and caption, or a listed segment
        self.missing: list[tuple[Card, Trial]] = []
        self._listed: Segment | None = None  # where it is in another annotator's lane
        self._guest: Result | None = None
        self._subject: object = None
        self._own: Result | None = None
        self._details: dict[str, Detail] = {}
        document.events_changed.connect(self._refresh)
        document.video_changed.connect(self._details.clear)
        document.project_changed.connect(lambda: setattr(self, "experiment", Experiment()))
        contest.changed.connect(self._refresh)

    @property
    def card(self) -> Card:
        """Of the model that an experiment changes."""
        if self._contest.models:
            return self._contest.models[:2][-1].card
        return self._own.card if self._own else self._drafter.model.card

    def detail(self, result: Result) -> Detail:
        key, project = result.draft.id, self._document.project
        if key not in self._details and project is not None:
            self._details[key] = Detail()
            try:
                self._details[key] = project.runs.detail(key)
            except UserError as error:
                self._document.failed.emit(error)
        return self._details.get(key, Detail())

    def show_segment(self, segment: Segment, draft_id: str = "") -> None:
        """Show a segment that may be no event here, and a trace of it that may be no event's."""
        event = self._document.selected
        self._listed = None if event and event.span.rounded == segment.span.rounded else segment
        self._guest = result_of(self._document.runs, draft_id)
        self._refresh()

    def try_out(self, experiment: Experiment) -> None:
        """Raises `UserError`, and changes nothing, if the model cannot do that."""
        check_handling(self.card, experiment.changed)
        self.experiment = experiment
        self._refresh()
        if experiment != Experiment():
            self.trace()

    def trace(self) -> None:
        document = self._document
        if not document.save_typing() or document.project is None or document.video is None:
            return
        at_hand = [*self._contest.models, self._drafter.model]
        for card, trial in list(self.missing):
            model = next((each for each in at_hand if each.sha256 == card.sha256), None)
            if model is None and self._own is not None:
                model = Model.of_run(self._own.run, self._drafter.model.machine)
            asked = wish(
                document.video,
                model or at_hand[-1],
                trial.spans,
                trial.context,
                trial.handling,
                trial.text,
            )
            if drafting := asked.drafting(document.project, document.runs):
                self._jobs.add_first(drafting)
        document.announced.emit("Tracing…" if self.missing else "These traces are up to date")

    def of_events(self) -> list[Panel]:
        """Return a trace for each event that has one, with the selected event's last."""
        document, events = self._document, standing(self._document.events)
        at = next((n for n, event in enumerate(events) if event is document.selected), 0)
        events = events[max(0, at - _MOST_IN_LANES // 2) :][:_MOST_IN_LANES]
        events.sort(key=lambda event: (event is document.selected, -event.span.length_us))
        return [panel for event in events if (panel := self.of_event(event))]

    def of_event(self, event: Event) -> Panel | None:
        runs, span = self._document.runs, event.span.rounded
        here = (r for r in results(runs) if r.draft.span.rounded == span and r.draft.trace.tokens)
        if self._contest.models:
            found = (r for r in here if r.is_of(self.card, self._contest.handling, None))
            return next(map(Panel, found), None)
        if fresh := next((r for r in here if r.forced == event.text and not str(r.handling)), None):
            return Panel(fresh)
        if (own := _own_of(event, runs)) is None:
            return None
        return Panel(own, (own.draft.span, own.draft.text) != (event.span, event.text))

    def _refresh(self) -> None:
        document, event = self._document, self._document.selected
        if (subject := (document.video and document.video.id, event and event.id)) != self._subject:
            self._subject, self._listed, self._guest = subject, None, None
            self.experiment = replace(self.experiment, sentence=None)
        self._own = _own_of(event, document.runs) if event and not self._listed else None
        self.panels, self.missing, self.segment = [], [], self._listed
        if self.segment is None and event is not None and document.video is not None:
            self.segment = Segment(document.video, event.span, (event.text,) * bool(event.text))
        if self.segment is not None:
            self._gather(self.segment)
            guest = self._guest
            if guest and all(panel.result.draft != guest.draft for panel in self.panels):
                self.panels.append(
                    Panel(guest, guest.draft.span.rounded != self.segment.span.rounded)
                )
        self.changed.emit()

    def _gather(self, segment: Segment) -> None:
        experiment, plain, own = self.experiment, self._contest.handling, self._own
        caption = next(iter(segment.references), None)
        text = experiment.sentence or (caption if experiment.forces_caption else None)
        if self._contest.models:
            wanted = [(model.card, plain, text) for model in self._contest.models[:2]]
        else:
            wanted = [(self.card, plain, each) for each in dict.fromkeys((caption, text)) if each]
        if str(experiment.changed):
            wanted.append((self.card, replace(experiment.changed, beams=plain.beams), text))
        context = self._context(segment) if any(card.remembers for card, *_ in wanted) else ()
        for card, handling, forced in wanted:
            trial = Trial((segment.span,), tuple(context), handling, forced)
            if found := find(self._document.runs, card, trial, segment.span):
                self.panels.append(Panel(found))
            else:
                self.missing.append((card, trial))
                self.panels += self._earlier(card, trial) if self._contest.models else []
        if own is not None and not self._contest.models:
            stale = (own.draft.span, own.draft.text) != (segment.span, caption)
            if stale or not any(
                p.result.forced == caption and not str(p.result.handling) for p in self.panels
            ):
                self.panels.insert(0, Panel(own, stale))

    def _context(self, segment: Segment) -> Sequence[Span]:
        project = self._document.project
        if self._own is not None and not self._contest.models:
            return [span for span in self._own.context if span != self._own.draft.span]
        return (
            [s.span for w in project.works(segment.video) for s in segments_of(w)]
            if project
            else ()
        )

    def _earlier(self, card: Card, trial: Trial) -> list[Panel]:
        """Return the latest such trace of any span that the event has had, or an unforced one."""
        spans = {*trial.spans, *(step.revision.span for step in self._document.steps())}
        spans |= {self._own.draft.span} if self._own else set()
        spans = {span.rounded for span in spans}
        found = (
            Panel(r, r.forced is not None or not r.is_for(trial.spans[0], trial.all_spans))
            for r in results(self._document.runs)
            if r.draft.span.rounded in spans
            and r.is_of(card, trial.handling, trial.text and r.forced)
        )
        return [*found][:1]


def _own_of(event: Event, runs: Sequence[Run]) -> Result | None:
    return result_of(runs, event.draft.id) if event.draft and event.draft.trace.tokens else None
