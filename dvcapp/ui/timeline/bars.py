"""Events in rows, arranged so that drawing them costs by the pixel and not by the event."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PySide6.QtGui import QColor

from dvcapp.core.annotation.intervals import assign_lanes, without_rejected
from dvcapp.core.annotation.records import Event, EventStatus
from dvcapp.ui.widgets import theme

_STATUSES = list(EventStatus)


class EventRow:
    """Events that do not overlap, in start order."""

    def __init__(self, events: Sequence[Event]) -> None:
        self.events = sorted(events, key=lambda e: min(e.span.start_us, e.span.end_us))
        bounds = np.sort([(event.span.start_us, event.span.end_us) for event in self.events])
        self.starts_us, self.ends_us = bounds.T
        self.flagged = np.array([event.flag is not None for event in self.events])
        self._fills = np.array([1 + 2 * _STATUSES.index(event.status) for event in self.events])

    def overlapping(self, start_us: float, end_us: float) -> slice:
        return slice(
            int(self.ends_us.searchsorted(start_us)),
            int(self.starts_us.searchsorted(end_us, "right")),
        )

    def colour_indices(self, edges_us: NDArray[np.float64]) -> NDArray[np.uint8]:
        """Return each column's number in `status_palette`. A bar's first columns are solid."""
        nearest = (self.starts_us.searchsorted(edges_us[1:]) - 1).clip(min=0)
        starts_us, ends_us = self.starts_us[nearest], self.ends_us[nearest]
        pixel_us = edges_us[1] - edges_us[0]
        opening = edges_us[:-1] < starts_us + pixel_us
        covered = (starts_us < edges_us[1:]) & ((ends_us > edges_us[1:] + pixel_us) | opening)
        covered &= ends_us >= edges_us[:-1]
        return np.where(covered, self._fills[nearest] + opening, 0).astype(np.uint8)


def arrange_in_rows(events: Sequence[Event]) -> list[EventRow]:
    kept = without_rejected(events)
    numbers = assign_lanes([event.span for event in kept])
    grouped: list[list[Event]] = [[] for _ in range(max(numbers, default=-1) + 1)]
    for event, number in zip(kept, numbers, strict=True):
        grouped[number].append(event)
    return [EventRow(group) for group in grouped]


def status_palette(alpha: int) -> list[QColor]:
    colours = [theme.symbol_and_colour(status)[1] for status in _STATUSES]
    return [
        QColor(0, 0, 0, 0),
        *(each for c in colours for each in (theme.with_opacity(c, alpha), c)),
    ]
