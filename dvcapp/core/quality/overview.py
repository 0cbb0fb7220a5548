"""A team's progress, its pace, and what became of the drafts, over time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise

from dvcapp.core.annotation.records import Event, EventStatus
from dvcapp.core.annotation.video_annotations import CONSENSUS, VideoAnnotations
from dvcapp.core.quality.acceptance import AcceptanceRates, draft_fate

PERIODS = {"hour": timedelta(hours=1), "day": timedelta(days=1), "week": timedelta(weeks=1)}
OVERVIEW_EXPLANATION = (
    "Events are the drafts that a person decided on and the events that they wrote or corrected. "
    "Hours add up the time between a person's edits, leaving out breaks of over 10 minutes. "
    "Accepted, Edited and Rejected are shares of the decided drafts. Times are in UTC."
)

_MAX_GAP = timedelta(minutes=10)  # between two edits; a longer one is a break
_MIN_WORKING_TIME = timedelta(minutes=1)  # less gives no meaningful rate, as with a script
_MAX_PERIODS = 60  # the shortest period is chosen that gives no more than this
_PACE_COLUMNS = "Videos", "Events", "Hours", "Events an hour"
_DRAFT_COLUMNS = "Decided", "Accepted", "Edited", "Rejected"


@dataclass
class Activity:
    """When one annotator did their work."""

    edit_times: list[datetime] = field(default_factory=list)  # in order
    # When each event was first accepted, rejected or written, by its video's id and its own.
    decided_at: dict[tuple[str, str], datetime] = field(default_factory=dict)
    concluded_at: dict[str, datetime] = field(default_factory=dict)  # the last decision on a video


@dataclass
class WorkTotals:
    """The work of one annotator, or on one model's drafts, in some stretch of time."""

    videos: int = 0  # that were finished or skipped
    events: int = 0
    working_time: timedelta = timedelta()
    drafts: AcceptanceRates = field(default_factory=AcceptanceRates)

    @property
    def hours(self) -> float:
        return self.working_time / PERIODS["hour"]

    @property
    def events_per_hour(self) -> float | None:
        return self.events / self.hours if self.working_time >= _MIN_WORKING_TIME else None


@dataclass
class WorkSeries:
    """Totals over all time, and for each period in which something was done."""

    total: WorkTotals = field(default_factory=WorkTotals)
    by_period: dict[datetime, WorkTotals] = field(default_factory=dict)  # by the period's start

    def at(self, period_start: datetime) -> tuple[WorkTotals, WorkTotals]:
        """Return the two totals that work in a period counts towards."""
        if period_start not in self.by_period:
            self.by_period[period_start] = WorkTotals()
        return self.total, self.by_period[period_start]


@dataclass(frozen=True)
class TeamOverview:
    """What a team has done in a project."""

    period: str  # a key of `PERIODS`
    video_count: int
    done_count: int  # of the videos that anyone has finished or skipped, or imported labels for
    done_times: list[datetime]  # when each was first done by a person, in order
    annotators: dict[str, WorkSeries]
    models: dict[str, WorkSeries]

    @property
    def summary(self) -> str:
        return f"Videos finished or skipped: {self.done_count:,} of {self.video_count:,}."

    def tables(self) -> list[list[tuple[str, ...]]]:
        """Return a table of annotators and a table of models, leaving out an empty one."""
        annotators: list[tuple[str, ...]] = [("Annotator", *_PACE_COLUMNS, *_DRAFT_COLUMNS)]
        for name, series in self.annotators.items():
            annotators.append((name, *_pace_cells(series.total), *_draft_cells(series.total)))
        models: list[tuple[str, ...]] = [("Model", *_DRAFT_COLUMNS)]
        models += [(name, *_draft_cells(series.total)) for name, series in self.models.items()]
        return [table for table in (annotators, models) if len(table) > 1]


def team_overview(
    videos: Sequence[VideoAnnotations],
    activities: Mapping[str, Activity],
    period: str | None = None,
) -> TeamOverview:
    """Add up each annotator's work by period. By default the period suits the time span."""
    activities = {name: each for name, each in activities.items() if name != CONSENSUS}
    tally = _OverviewTally(period or _choose_period(activities.values()))
    done_count = 0
    done_times = []
    for annotations in videos:
        video_id = annotations.video.id
        states = {name: decision.state for name, decision in annotations.decisions.items()}
        concluders = [name for name, state in states.items() if state != "reopened"]
        times = []
        for name, activity in activities.items():
            if name in annotations.revisions:
                tally.add_events(annotations, name, activity)
            if name in concluders and video_id in activity.concluded_at:
                times.append(activity.concluded_at[video_id])
                tally.add_video(name, times[-1])
        if concluders:
            done_count += 1
        if times:
            done_times.append(min(times))
    for name in list(tally.annotators):
        tally.add_working_time(name, activities[name].edit_times)
    return TeamOverview(
        period=tally.period,
        video_count=len(videos),
        done_count=done_count,
        done_times=sorted(done_times),
        annotators=_in_order(tally.annotators),
        models=_in_order(tally.models),
    )


class _OverviewTally:
    def __init__(self, period: str) -> None:
        self.period = period
        self.annotators: dict[str, WorkSeries] = defaultdict(WorkSeries)
        self.models: dict[str, WorkSeries] = defaultdict(WorkSeries)

    def add_video(self, name: str, time: datetime) -> None:
        for totals in self.annotators[name].at(self._period_start(time)):
            totals.videos += 1

    def add_working_time(self, name: str, edit_times: Sequence[datetime]) -> None:
        for earlier, later in pairwise(edit_times):
            if later - earlier <= _MAX_GAP:
                for totals in self.annotators[name].at(self._period_start(later)):
                    totals.working_time += later - earlier

    def add_events(self, annotations: VideoAnnotations, name: str, activity: Activity) -> None:
        """Count an annotator's events in one video, each at the time when it was first decided."""
        models = {draft.id: run.model for run in annotations.runs for draft in run.drafts}
        by_source: dict[str, list[tuple[datetime, Event]]] = defaultdict(list)
        for event in annotations.events_of(name):
            time = activity.decided_at.get((annotations.video.id, event.id))
            if time is not None and event.status is not EventStatus.DRAFT:
                by_source[event.draft.id if event.draft else event.id].append((time, event))
        for parts in by_source.values():  # the halves of a split draft count as one
            start = self._period_start(min(time for time, _ in parts))
            events = [event for _, event in parts]
            own_totals = self.annotators[name].at(start)
            for totals in own_totals:
                totals.events += 1
            draft = events[0].draft
            if draft is not None:
                for totals in (*own_totals, *self.models[models[draft.id]].at(start)):
                    totals.drafts.counts[draft_fate(events)] += 1

    def _period_start(self, time: datetime) -> datetime:
        start = time.replace(minute=0, second=0, microsecond=0)
        if self.period != "hour":
            start = start.replace(hour=0)
        if self.period == "week":
            start -= timedelta(days=start.weekday())
        return start


def _choose_period(activities: Iterable[Activity]) -> str:
    times = [time for activity in activities for time in activity.decided_at.values()]
    duration = max(times) - min(times) if times else timedelta()
    fitting = (name for name, length in PERIODS.items() if duration / length <= _MAX_PERIODS)
    return next(fitting, "week")


def _in_order(series_by_name: Mapping[str, WorkSeries]) -> dict[str, WorkSeries]:
    return {
        name: WorkSeries(series.total, dict(sorted(series.by_period.items())))
        for name, series in sorted(series_by_name.items())
    }


def _pace_cells(totals: WorkTotals) -> list[str]:
    rate = totals.events_per_hour
    pace = "–" if rate is None else f"{rate:,.0f}"
    return [f"{totals.videos:,}", f"{totals.events:,}", f"{totals.hours:,.1f}", pace]


def _draft_cells(totals: WorkTotals) -> list[str]:
    return totals.drafts.table_row[: len(_DRAFT_COLUMNS)]
