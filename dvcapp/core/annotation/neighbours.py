"""The events beside an event in its row of the timeline, with which it may merge or move."""

from collections.abc import Sequence
from dataclasses import dataclass

from dvcapp.core.annotation.edits import MIN_LENGTH_US
from dvcapp.core.annotation.intervals import assign_lanes, without_rejected
from dvcapp.core.annotation.records import Event
from dvcapp.core.time import Span, to_ms


def events_in_row(event: Event, events: Sequence[Event]) -> list[Event]:
    """Return the other events of `event`'s track that are in the same row as it.

    The other half of a split counts too, although overlaps may have put it in another row. A
    rejected event is in no row, so it is placed as if it had been restored.
    """
    others = [
        other
        for other in without_rejected(events)
        if other.track == event.track and other.id != event.id
    ]
    placed = sorted([*others, event], key=lambda each: (each.span, each.id))
    rows = assign_lanes([each.span for each in placed])
    own_row = next(row for each, row in zip(placed, rows, strict=True) if each is event)
    return [
        other
        for other, row in zip(placed, rows, strict=True)
        if other is not event and (row == own_row or _are_halves(event, other))
    ]


def _are_halves(first: Event, second: Event) -> bool:
    return bool(first.origins) and first.origins == second.origins


@dataclass(frozen=True)
class SharedBoundaries:
    """The events that end where an event starts and that start where it ends, in its own row."""

    before: Event | None = None
    after: Event | None = None

    @property
    def earliest_start_us(self) -> int | None:
        """How early the event may start without swallowing the one before it."""
        return self.before.span.start_us + MIN_LENGTH_US if self.before else None

    @property
    def latest_end_us(self) -> int | None:
        """How late the event may end without swallowing the one after it."""
        return self.after.span.end_us - MIN_LENGTH_US if self.after else None

    def moved_spans(self, old: Span, new: Span) -> list[tuple[Event, Span]]:
        """Return each neighbour that changes with the event's span, and its own new span."""
        moved = []
        if self.before is not None and to_ms(new.start_us) != to_ms(old.start_us):
            moved.append((self.before, Span(self.before.span.start_us, new.start_us)))
        if self.after is not None and to_ms(new.end_us) != to_ms(old.end_us):
            moved.append((self.after, Span(new.end_us, self.after.span.end_us)))
        return moved


def shared_boundaries(event: Event, events: Sequence[Event]) -> SharedBoundaries:
    """Find the neighbours whose boundary is the event's own, to the millisecond."""
    start_ms, end_ms = to_ms(event.span.start_us), to_ms(event.span.end_us)
    row = [other for other in events_in_row(event, events) if other.span.length_us > 0]
    row.sort(key=lambda other: not _are_halves(event, other))
    return SharedBoundaries(
        before=next((other for other in row if to_ms(other.span.end_us) == start_ms), None),
        after=next((other for other in row if to_ms(other.span.start_us) == end_ms), None),
    )
