"""How far the review of a video has come."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from dvcapp.core.annotation.intervals import without_rejected
from dvcapp.core.annotation.records import Event, EventStatus, Run, Video, VideoDecision
from dvcapp.core.quality.uncertainty import Uncertainty, assess_uncertainty


class ReviewStage(StrEnum):
    NEW = "not drafted"
    DRAFTED = "to review"
    STARTED = "in progress"
    FINISHED = "finished"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class ReviewProgress:
    stage: ReviewStage = ReviewStage.NEW
    events: int = 0  # not counting rejected ones
    undecided: int = 0
    flagged: int = 0
    needs_drafts: bool = True  # the model has not been through it, and nobody did without it
    uncertainty: Uncertainty = field(default_factory=Uncertainty)
    skip_reason: str = ""  # for skipping it
    search_text: str = ""  # its captions and notes, for searching

    @property
    def is_concluded(self) -> bool:
        return self.stage in (ReviewStage.FINISHED, ReviewStage.SKIPPED)


PROGRESS_NOT_LOADED = ReviewProgress(
    needs_drafts=False
)  # stands in, and is told apart by its identity


def summarise_review(
    video: Video,
    runs: Sequence[Run],
    events: Sequence[Event],
    verdict: VideoDecision | None,
    *,
    blind: bool = False,
) -> ReviewProgress:
    """A `blind` video was handed out to be captioned without drafts."""
    passes = [run for run in runs if not run.suggests]
    drafted = any(run.finished for run in passes)
    concluded = verdict is not None and verdict.state != "reopened"
    kept = without_rejected(events)
    undecided = sum(event.status is EventStatus.DRAFT for event in events)
    if verdict is not None and concluded:
        stage = ReviewStage(verdict.state)
    elif undecided < len(events):
        stage = ReviewStage.STARTED
    else:
        stage = ReviewStage.DRAFTED if drafted or events else ReviewStage.NEW
    return ReviewProgress(
        stage,
        len(kept),
        undecided,
        sum(event.flag is not None for event in events),
        not (drafted or concluded or blind) and bool(passes or not events),
        Uncertainty()
        if concluded
        else assess_uncertainty(events, video.duration_us, drafted=drafted),
        verdict.reason if verdict else "",
        "\n".join(f"{event.text}\n{event.flag or ''}" for event in kept).casefold(),
    )
