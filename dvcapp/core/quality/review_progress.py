"""How far one annotator has come with the review of a video."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from dvcapp.core.annotation.intervals import without_rejected
from dvcapp.core.annotation.records import Event, EventStatus, Run, Video, VideoDecision
from dvcapp.core.quality.uncertainty import Uncertainty, assess_uncertainty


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
    search_text: str = ""  # its captions and notes, case-folded

    @property
    def is_concluded(self) -> bool:
        """Whether the video was finished or skipped."""
        return self.stage in _CONCLUDED_STAGES


# The placeholder for a video whose events have not been read yet. Test for it with `is`.
PROGRESS_NOT_LOADED = ReviewProgress(needs_drafts=False)


def summarise_review(
    video: Video,
    runs: Sequence[Run],
    events: Sequence[Event],
    decision: VideoDecision | None,
    *,
    blind: bool = False,
) -> ReviewProgress:
    """Summarise one annotator's work on a video.

    A `blind` video was assigned to be captioned without drafts, so it never needs any.
    """
    drafting_runs = [run for run in runs if not run.suggests]
    is_drafted = any(run.finished for run in drafting_runs)
    undecided = sum(event.status is EventStatus.DRAFT for event in events)

    if decision is not None and decision.state == "finished":
        stage = ReviewStage.FINISHED
    elif decision is not None and decision.state == "skipped":
        stage = ReviewStage.SKIPPED
    elif undecided < len(events):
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
        uncertainty = assess_uncertainty(events, video.duration_us, drafted=is_drafted)

    kept = without_rejected(events)
    return ReviewProgress(
        stage=stage,
        events=len(kept),
        undecided=0 if stage is ReviewStage.SKIPPED else undecided,
        flagged=sum(event.flag is not None for event in events),
        needs_drafts=needs_drafts,
        uncertainty=uncertainty,
        skip_reason=decision.reason if decision else "",
        search_text="\n".join(f"{event.text}\n{event.flag or ''}" for event in kept).casefold(),
    )
