"""Where playback is."""

import time

from dvcapp.core.time import SECOND_US, Span

_TOLERANCE_US = 8_000


class PlaybackClock:
    """Stands at its span's start until started, and then follows the sound when there is any.

    Playback therefore goes on unchanged if the sound device is absent or is lost.
    """

    def __init__(self, span: Span, speed: float) -> None:
        self.span = span
        self.speed = speed
        self._began_us: int | None = None

    @property
    def started(self) -> bool:
        return self._began_us is not None

    def start(self, delay_us: int = 0) -> None:
        self._began_us = _now_us() + delay_us

    def time_us(self) -> int:
        elapsed_us = 0 if self._began_us is None else max(0, _now_us() - self._began_us)
        return self.span.start_us + round(elapsed_us * self.speed)

    def sync_to_audio(self, heard_us: int) -> None:
        """Called by the sound thread with how long the speakers have been playing."""
        began_us = _now_us() - heard_us
        if self._began_us is None or abs(began_us - self._began_us) > _TOLERANCE_US:
            self._began_us = began_us


def _now_us() -> int:
    return round(time.perf_counter() * SECOND_US)
