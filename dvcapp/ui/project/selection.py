"""Which of the shown video's events are selected."""

from collections.abc import Sequence
from typing import Literal

from dvcapp.core.annotation.intervals import events_on_track
from dvcapp.core.annotation.records import DEFAULT_TRACK, Event, EventStatus

# As in a file manager: a plain click, a click with Ctrl, and a click with Shift.
SelectionCommand = Literal["replace", "toggle", "extend"]


class EventSelection:
    """The selected events. One of them is `current`, which is the one that the editor shows.

    They are on the current track. If the user has gone to a track without events, none is selected.
    """

    def __init__(self) -> None:
        self.current: Event | None = None
        self.others: list[Event] = []  # in the list's order
        self._anchor_id = ""  # where a range that is extended begins
        self._last_track: str | None = None  # None until an event or a track has been selected

    @property
    def track(self) -> str:
        """The name of the current track."""
        return self.current.track if self.current else self._last_track or DEFAULT_TRACK

    def clear(self) -> None:
        self.current = None
        self.others = []
        self._last_track = None

    def select_track(self, events: Sequence[Event], track: str, time_us: int) -> None:
        """Go to a track, and select its event that is nearest to a time."""

        def distance(event: Event) -> tuple[bool, int]:
            outside_us = max(event.span.start_us - time_us, time_us - event.span.end_us + 1, 0)
            return event.status is EventStatus.REJECTED, outside_us

        self.current = min(events_on_track(events, track), key=distance, default=None)
        self.others = []
        self._last_track = track

    def select(self, events: Sequence[Event], event_id: str, command: SelectionCommand) -> None:
        """Change the selection as a click on one of `events` does. An unknown id is ignored."""
        clicked = next((event for event in events if event.id == event_id), None)
        if clicked is None:
            return
        if command == "replace" or self.current is None or clicked.track != self.track:
            self._set(events, clicked, other_ids=set())
        elif command == "extend":
            event_ids = [event.id for event in events]
            anchor_id = self._anchor_id if self.others else self.current.id
            first, last = sorted((event_ids.index(anchor_id), event_ids.index(event_id)))
            self._set(events, clicked, set(event_ids[first : last + 1]), anchor_id)
        else:
            self._toggle(events, self.current, clicked)

    def select_all(self, events: Sequence[Event]) -> None:
        if self.current is not None:
            self._set(events, self.current, {event.id for event in events})

    def follow(self, events: Sequence[Event], wanted_ids: Sequence[str]) -> bool:
        """Select among the events as they are after a change, and return whether one was found.

        The first of `wanted_ids` that exists becomes current, or else the current event stays. If
        that has gone too, the event most like it takes its place.
        """
        previous = self.current
        wanted_ids = [*wanted_ids, previous.id] if previous else wanted_ids
        wanted = set(wanted_ids)
        events_by_id = {event.id: event for event in events if event.id in wanted}
        found = next((events_by_id[key] for key in wanted_ids if key in events_by_id), None)
        if found is not None and previous is not None and found.id == previous.id:
            self._set(events, found, {event.id for event in self.others}, self._anchor_id)
        else:
            self.current = found or _closest_event(previous, self._candidates(events))
            self.others = []
        return found is not None

    def _candidates(self, events: Sequence[Event]) -> Sequence[Event]:
        """Return the events of the current track or, in a video just shown, of one with work."""
        if self.current is not None:
            self._last_track = self.current.track
        if self._last_track is not None:
            return events_on_track(events, self._last_track)
        undecided = [event for event in events if event.status is EventStatus.DRAFT]
        return (
            events_on_track(undecided, DEFAULT_TRACK)
            or undecided
            or events_on_track(events, DEFAULT_TRACK)
            or events
        )

    def _toggle(self, events: Sequence[Event], current: Event, clicked: Event) -> None:
        other_ids = {event.id for event in self.others}
        if clicked.id in other_ids:
            self._set(events, current, other_ids - {clicked.id})
        elif clicked.id != current.id:
            self._set(events, clicked, other_ids | {current.id})
        elif self.others:  # the last selected event cannot be deselected
            self._set(events, self.others[0], other_ids)

    def _set(
        self, events: Sequence[Event], current: Event, other_ids: set[str], anchor_id: str = ""
    ) -> None:
        other_ids = other_ids - {current.id}
        self.current = current
        others = [event for event in events if event.id in other_ids] if other_ids else []
        self.others = events_on_track(others, current.track)
        is_anchor_selected = any(event.id == anchor_id for event in self.others)
        self._anchor_id = anchor_id if is_anchor_selected else current.id


def _closest_event(removed: Event | None, events: Sequence[Event]) -> Event | None:
    """Return the event most like one that has gone or, at first, the first undecided one."""
    if removed is None:
        return min(events, key=lambda event: event.status is not EventStatus.DRAFT, default=None)

    span = removed.span
    overlapping = [
        event
        for event in events
        if event.span.end_us > span.start_us and event.span.start_us < span.end_us
    ]

    def start_distance_us(event: Event) -> int:
        return abs(event.span.start_us - span.start_us)

    if overlapping:
        return min(overlapping, key=lambda event: (-event.span.iou(span), start_distance_us(event)))
    return min(events, key=start_distance_us, default=None)
