"""How far the review of a video has come."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from dvcapp.core.annotation.intervals import standing
from dvcapp.core.annotation.records import Event, Run, Status, Verdict, Video
from dvcapp.core.quality.uncertainty import Doubt, doubt_of


class Stage(StrEnum):
    NEW = "not drafted"
    DRAFTED = "to review"
    STARTED = "in progress"
    FINISHED = "finished"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Summary:
    stage: Stage = Stage.NEW
    events: int = 0  # not counting rejected ones
    undecided: int = 0
    flagged: int = 0
    wants_drafts: bool = True  # the model has not been through it, and nobody did without it
    doubt: Doubt = field(default_factory=Doubt)
    reason: str = ""  # for skipping it
    words: str = ""  # its captions and notes, for searching

    @property
    def concluded(self) -> bool:
        return self.stage in (Stage.FINISHED, Stage.SKIPPED)


UNREAD = Summary(wants_drafts=False)  # stands in, and is told apart by its identity


def summarise(
    video: Video,
    runs: Sequence[Run],
    events: Sequence[Event],
    verdict: Verdict | None,
    *,
    blind: bool = False,
) -> Summary:
    """A `blind` video was handed out to be captioned without drafts."""
    passes = [run for run in runs if not run.suggests]
    drafted = any(run.finished for run in passes)
    concluded = verdict is not None and verdict.state != "reopened"
    kept = standing(events)
    undecided = sum(event.status is Status.DRAFT for event in events)
    if verdict is not None and concluded:
        stage = Stage(verdict.state)
    elif undecided < len(events):
        stage = Stage.STARTED
    else:
        stage = Stage.DRAFTED if drafted or events else Stage.NEW
    return Summary(
        stage,
        len(kept),
        undecided,
        sum(event.flag is not None for event in events),
        not (drafted or concluded or blind) and bool(passes or not events),
        Doubt() if concluded else doubt_of(events, video.duration_us, drafted=drafted),
        verdict.reason if verdict else "",
        "\n".join(f"{event.text}\n{event.flag or ''}" for event in kept).casefold(),
    )
