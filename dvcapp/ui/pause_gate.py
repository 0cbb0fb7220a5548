"""The one way in which background work is paused: a gate that is closed for named reasons."""

import math
import threading
import time
from enum import Enum, auto


class PauseReason(Enum):
    DECODING = auto()  # a seek or playback needs every core
    TIMELINE_MOVING = auto()  # the window is repainting as fast as it can
    FINETUNING = auto()
    DRAFTING_STOPPED = auto()  # by the user, or by a model that cannot be loaded


class PauseGate:
    """Open while no reason to pause holds. Any thread may use it."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._expiry_times: dict[PauseReason, float] = {}

    @property
    def is_open(self) -> bool:
        with self._condition:
            return self._seconds_left() <= 0

    def is_paused_for(self, reason: PauseReason) -> bool:
        with self._condition:
            return self._expiry_times.get(reason, 0.0) > time.monotonic()

    def pause(self, reason: PauseReason, seconds: float = math.inf) -> None:
        """Close the gate for this reason, until `resume` or until the time is up."""
        with self._condition:
            self._expiry_times[reason] = time.monotonic() + seconds

    def resume(self, reason: PauseReason) -> None:
        with self._condition:
            self._expiry_times.pop(reason, None)
            self._condition.notify_all()

    def wait(self) -> None:
        """Block until the gate is open."""
        with self._condition:
            while (seconds := self._seconds_left()) > 0:
                self._condition.wait(None if math.isinf(seconds) else seconds)

    def _seconds_left(self) -> float:
        return max(self._expiry_times.values(), default=0.0) - time.monotonic()
