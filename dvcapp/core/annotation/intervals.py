"""How a video's events lie in time: their lanes, their gaps and their neighbours."""

from bisect import bisect_left
from collections.abc import Sequence

from dvcapp.core.annotation.records import Event, EventStatus
from dvcapp.core.time import SECOND_US, Span


def without_rejected(events: Sequence[Event]) -> list[Event]:
    return [event for event in events if event.status is not EventStatus.REJECTED]


def assign_lanes(spans: Sequence[Span]) -> list[int]:
    """Give each span a lane in which it overlaps nothing. Spans that contain others go lower."""
    taken: list[list[tuple[int, int]]] = []
    placed = [0] * len(spans)
    bounds = [(min(s.start_us, s.end_us), max(s.start_us + 1, s.end_us)) for s in spans]
    for index in sorted(range(len(spans)), key=lambda n: bounds[n][1] - bounds[n][0]):
        start, end = bounds[index]
        for lane in taken:
            at = bisect_left(lane, (start, end))
            if (not at or lane[at - 1][1] <= start) and (at == len(lane) or end <= lane[at][0]):
                lane.insert(at, (start, end))
                break
            placed[index] += 1
        else:
            taken.append([(start, end)])
    return placed


def find_gaps(
    events: Sequence[Event], duration_us: int, least_us: int = SECOND_US // 2
) -> list[Span]:
    """Return the stretches that only rejected events cover, if any. `events` is in start order."""
    found, covered_us = [], 0
    for span in (
        *(event.span for event in without_rejected(events)),
        Span(duration_us, duration_us),
    ):
        gap = Span(covered_us, min(span.start_us, duration_us))
        if gap.length_us >= least_us:
            found.append(gap)
        covered_us = max(covered_us, span.end_us)
    return found


def following_event(event: Event, events: Sequence[Event]) -> Event | None:
    """Return the event that carries on from this one; not one around it or inside it."""
    start_us, end_us = event.span.start_us, event.span.end_us
    later = (
        e for e in without_rejected(events) if e.span.start_us > start_us and e.span.end_us > end_us
    )
    return min(
        later,
        key=lambda e: (abs(e.span.start_us - end_us), event.origins != e.origins, e.span.length_us),
        default=None,
    )
