"""The layout of a video's events in time: their timeline lanes, gaps and neighbours."""

from bisect import bisect_left
from collections.abc import Sequence

from dvcapp.core.annotation.records import Event, EventStatus
from dvcapp.core.time import SECOND_US, Span

_Interval = tuple[int, int]  # a start and an end, which compare faster than a `Span`
_REJECTED = EventStatus.REJECTED  # in a loop, looking up an enum's member is slow


def events_on_track(events: Sequence[Event], track: str) -> list[Event]:
    return [event for event in events if event.track == track]


def without_rejected(events: Sequence[Event]) -> list[Event]:
    return [event for event in events if event.status is not _REJECTED]


def assign_lanes(spans: Sequence[Span]) -> list[int]:
    """Return a lane number for each span, such that no two spans in a lane overlap.

    The shortest spans are placed first, so a span that contains others is drawn below them.
    """
    # An empty or a reversed span is given some length, so that it takes up room too.
    intervals = [
        (min(span.start_us, span.end_us), max(span.start_us + 1, span.end_us)) for span in spans
    ]
    lengths_us = [end_us - start_us for start_us, end_us in intervals]
    lanes: list[list[_Interval]] = []
    lane_numbers = [0] * len(spans)
    for index in sorted(range(len(spans)), key=lengths_us.__getitem__):
        lane_numbers[index] = _insert_in_first_free_lane(lanes, intervals[index])
    return lane_numbers


def _insert_in_first_free_lane(lanes: list[list[_Interval]], interval: _Interval) -> int:
    """Insert an interval, adding a lane if none has room, and return the lane's number."""
    start_us, end_us = interval
    for lane_number, lane in enumerate(lanes):
        position = bisect_left(lane, interval)
        if position > 0 and lane[position - 1][1] > start_us:
            continue  # it overlaps the interval before
        if position < len(lane) and lane[position][0] < end_us:
            continue  # it overlaps the interval after
        lane.insert(position, interval)
        return lane_number
    lanes.append([interval])
    return len(lanes) - 1


def find_gaps(
    events: Sequence[Event], duration_us: int, min_length_us: int = SECOND_US // 2
) -> list[Span]:
    """Return the parts of a video that no event covers, apart from rejected ones.

    `events` must be in start order.
    """
    gaps = []
    covered_until_us = 0
    for event in events:
        span = event.span
        if event.status is _REJECTED or span.start_us > duration_us:
            continue
        if span.start_us - covered_until_us >= min_length_us:
            gaps.append(Span(covered_until_us, span.start_us))
        if span.end_us > covered_until_us:
            covered_until_us = span.end_us
    if duration_us - covered_until_us >= min_length_us:
        gaps.append(Span(covered_until_us, duration_us))
    return gaps


def following_event(event: Event, events: Sequence[Event]) -> Event | None:
    """Return the event that continues this one on its track, and not one around or inside it.

    That is the event that starts nearest to this one's end. Ties go to the other half of the same
    split, and then to the shorter event.
    """

    def sort_key(other: Event) -> tuple[int, bool, int]:
        distance_us = abs(other.span.start_us - event.span.end_us)
        return distance_us, other.origins != event.origins, other.span.length_us

    later_events = [
        other
        for other in without_rejected(events)
        if other.track == event.track
        and other.span.start_us > event.span.start_us
        and other.span.end_us > event.span.end_us
    ]
    return min(later_events, key=sort_key, default=None)
