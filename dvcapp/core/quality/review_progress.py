"""How far one annotator has come with the review of a video."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from dvcapp.core.annotation.fields import describe_content
from dvcapp.core.annotation.records import Event, EventStatus, Run, Video, VideoDecision
from dvcapp.core.quality.uncertainty import Uncertainty, UncertaintyTally
from dvcapp.core.sequences import changed_slices
from dvcapp.core.text import fold_for_search


class ReviewStage(StrEnum):
    """The stage of a video's review. Each value is the text that the window shows."""

    NEW = "not drafted"
    DRAFTED = "to review"
    STARTED = "in progress"
    FINISHED = "finished"
    SKIPPED = "skipped"


_CONCLUDED_STAGES = ReviewStage.FINISHED, ReviewStage.SKIPPED


@dataclass(frozen=True)
class ReviewProgress:
    """A summary of one video's review, by which the video list shows, sorts and filters it."""

    stage: ReviewStage = ReviewStage.NEW
    events: int = 0  # not counting rejected ones
    undecided: int = 0  # none in a skipped video
    flagged: int = 0
    needs_drafts: bool = True  # no run has finished, and nobody has chosen to work without one
    uncertainty: Uncertainty = field(default_factory=Uncertainty)
    skip_reason: str = ""
    search_text: str = ""  # its captions, fields and notes, after `fold_for_search`

    @property
    def is_concluded(self) -> bool:
        """Whether the video was finished or skipped."""
        return self.stage in _CONCLUDED_STAGES


# The placeholder for a video whose events have not been read yet. Test for it with `is`.
PROGRESS_NOT_LOADED = ReviewProgress(needs_drafts=False)


class ReviewTally:
    """Running totals over a video's events. After an edit, only the changed ones are counted."""

    def __init__(self) -> None:
        self.undecided = 0
        self.rejected = 0
        self.flagged = 0
        self.uncertainty = UncertaintyTally()
        self._events: Sequence[Event] = ()
        self._search_texts: list[str] = []  # one for each event, and empty if it is rejected

    @property
    def search_text(self) -> str:
        return "\n".join(filter(None, self._search_texts))

    def update(self, events: Sequence[Event]) -> None:
        removed, added = changed_slices(self._events, events)
        for event in self._events[removed]:
            self._count(event, -1)
        for event in events[added]:
            self._count(event, 1)
        self._search_texts[removed] = map(searchable_text, events[added])
        self._events = events

    def _count(self, event: Event, step: int) -> None:
        if event.flag is not None:
            self.flagged += step
        if event.status is EventStatus.REJECTED:
            self.rejected += step
        elif event.status is EventStatus.DRAFT:
            self.undecided += step
        self.uncertainty.count(event, step)


def searchable_text(event: Event) -> str:
    """Return the text in which a search looks for an event. A rejected event has none."""
    if event.status is EventStatus.REJECTED:
        return ""
    content = event.text
    if event.track or event.fields:  # so "camera: pan" finds a value, and "[camera]" a track
        content = describe_content(event.text, event.track, event.fields)
    return fold_for_search(f"{content}\n{event.flag or ''}")


def summarise_review(
    video: Video,
    runs: Sequence[Run],
    events: Sequence[Event],
    decision: VideoDecision | None,
    *,
    blind: bool = False,
    tally: ReviewTally | None = None,
) -> ReviewProgress:
    """Summarise one annotator's work on a video.

    A `blind` video was assigned to be captioned without drafts, so it never needs any. Passing the
    same `tally` after each edit saves counting all the events again.
    """
    drafting_runs = [run for run in runs if not run.suggests]
    is_drafted = any(run.finished for run in drafting_runs)
    tally = tally or ReviewTally()
    tally.update(events)

    if decision is not None and decision.state == "finished":
        stage = ReviewStage.FINISHED
    elif decision is not None and decision.state == "skipped":
        stage = ReviewStage.SKIPPED
    elif tally.undecided < len(events):
        stage = ReviewStage.STARTED
    elif is_drafted or events:
        stage = ReviewStage.DRAFTED
    else:
        stage = ReviewStage.NEW

    if stage in _CONCLUDED_STAGES:
        needs_drafts = False
        uncertainty = Uncertainty()
    else:
        annotated_without_model = bool(events) and not drafting_runs
        needs_drafts = not (is_drafted or blind or annotated_without_model)
        uncertainty = tally.uncertainty.assess(events, video.duration_us, drafted=is_drafted)

    return ReviewProgress(
        stage=stage,
        events=len(events) - tally.rejected,
        undecided=0 if stage is ReviewStage.SKIPPED else tally.undecided,
        flagged=tally.flagged,
        needs_drafts=needs_drafts,
        uncertainty=uncertainty,
        skip_reason=decision.reason if decision else "",
        search_text=tally.search_text,
    )
