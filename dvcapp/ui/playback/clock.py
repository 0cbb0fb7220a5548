"""Where playback is."""

import time

from dvcapp.core.time import SECOND_US

_TOLERANCE_US = 15_000


class Clock:
    """Runs on its own from a starting time, and follows the sound when there is any.

    Playback therefore goes on unchanged if the sound device is absent or is lost.
    """

    def __init__(self, start_us: int) -> None:
        self.start_us = start_us
        self._zero_us = _now_us() - start_us

    def time_us(self) -> int:
        return max(self.start_us, _now_us() - self._zero_us)

    def follow(self, heard_us: int) -> None:
        """Called by the sound thread with the time that is coming out of the speakers."""
        zero_us = _now_us() - heard_us
        if abs(zero_us - self._zero_us) > _TOLERANCE_US:
            self._zero_us = zero_us


def _now_us() -> int:
    return round(time.perf_counter() * SECOND_US)
