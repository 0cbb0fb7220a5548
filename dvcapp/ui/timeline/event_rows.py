"""Arranging events in rows in which no two overlap, and keeping those rows up to date."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.annotation.intervals import assign_lanes
from dvcapp.core.annotation.records import Event, EventStatus
from dvcapp.core.sequences import changed_slices
from dvcapp.ui.timeline.bars import BAR_FIELDS, FILL_INDICES, EventRow

_NO_ROW = -1


class EventArrangement:
    """Arranges the events that are not rejected, as `assign_lanes` does.

    After an edit, only the events that are linked to it by overlaps are placed again.
    """

    def __init__(self) -> None:
        self.rows: list[EventRow] = []
        self._events: Sequence[Event] = ()
        self._bars = _to_bars(())  # these two have an element for each event
        self._row_numbers = np.zeros(0, np.int64)

    def update(self, events: Sequence[Event]) -> None:
        if events is self._events:
            return
        removed, added = changed_slices(self._events, events)
        new_bars = _to_bars(events[added])
        before, after = self._bars[: removed.start], self._bars[removed.stop :]
        # Both the old and the new events may link their neighbours.
        changed = np.concatenate([self._bars[removed], new_bars])
        kept_before, kept_after = _count_unlinked(before, changed, after)
        self._row_numbers = np.concatenate(
            [
                self._row_numbers[:kept_before],
                _assign_rows(events[kept_before : len(events) - kept_after]),
                self._row_numbers[len(self._events) - kept_after :],
            ]
        )
        self._events = events
        self._bars = np.concatenate([before, new_bars, after])
        row_count = self._row_numbers.max(initial=_NO_ROW) + 1
        self.rows = [EventRow(self._bars[self._row_numbers == row]) for row in range(row_count)]


def _to_bars(events: Sequence[Event]) -> NDArray[np.void]:
    bars = []
    for event in events:
        # An imported event may end before it starts, so its earlier time counts as its start.
        start_us, end_us = sorted((event.span.start_us, event.span.end_us))
        reach_us = end_us if event.span.length_us > 0 else end_us + 1
        is_flagged = event.flag is not None
        bars.append((event, start_us, end_us, reach_us, is_flagged, FILL_INDICES[event.status]))
    return np.array(bars, dtype=BAR_FIELDS)


def _count_unlinked(
    before: NDArray[np.void], changed: NDArray[np.void], after: NDArray[np.void]
) -> tuple[int, int]:
    """Count the first and the last bars that no chain of overlaps links to the changed ones."""
    parts = before, changed, after
    starts_us = np.concatenate([part["start_us"] for part in parts])
    latest_ends_us = np.maximum.accumulate(np.concatenate([part["reach_us"] for part in parts]))
    earliest_starts_us = np.minimum.accumulate(starts_us[::-1])[::-1]
    cuts = 1 + np.flatnonzero(latest_ends_us[:-1] <= earliest_starts_us[1:])
    total = len(starts_us)
    first_cut = cuts[cuts <= len(before)].max(initial=0)
    last_cut = cuts[cuts >= total - len(after)].min(initial=total)
    return int(first_cut), total - int(last_cut)


def _assign_rows(events: Sequence[Event]) -> NDArray[np.int64]:
    shown = [n for n, event in enumerate(events) if event.status is not EventStatus.REJECTED]
    row_numbers = np.full(len(events), _NO_ROW)
    row_numbers[shown] = assign_lanes([events[index].span for index in shown])
    return row_numbers
