"""Which of the shown video's events are selected."""

from collections.abc import Sequence
from typing import Literal

from dvcapp.core.annotation.records import Event, EventStatus

# As in a file manager: a plain click, a click with Ctrl, and a click with Shift.
SelectionCommand = Literal["replace", "toggle", "extend"]


class EventSelection:
    """The selected events. One of them is `current`, which is the one that the editor shows."""

    def __init__(self) -> None:
        self.current: Event | None = None
        self.others: list[Event] = []  # in the list's order
        self._anchor_id = ""  # where a range that is extended begins

    def clear(self) -> None:
        self.current = None
        self.others = []

    def select(self, events: Sequence[Event], event_id: str, command: SelectionCommand) -> None:
        """Change the selection as a click on one of `events` does. An unknown id is ignored."""
        clicked = next((event for event in events if event.id == event_id), None)
        if clicked is None:
            return
        if command == "replace" or self.current is None:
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
            self.current = found or _closest_event(previous, events)
            self.others = []
        return found is not None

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
        self.others = [event for event in events if event.id in other_ids] if other_ids else []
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
