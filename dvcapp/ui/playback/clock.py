"""The clock that video frames and audio share during playback."""

import time

from dvcapp.core.time import SECOND_US, Span

_MAX_DRIFT_US = 8_000  # a smaller difference from the audio is not corrected


class PlaybackClock:
    """Tells the current position in the video while one span is being played.

    The clock stays at the start of the span until it is started. It then runs on the system's
    timer, and the audio thread corrects it if there is audio. Playback therefore goes on unchanged
    if the audio device is absent or is lost.
    """

    def __init__(self, span: Span, speed: float) -> None:
        self.span = span
        self.speed = speed
        self._started_at_us: int | None = None  # on the system's timer

    @property
    def started(self) -> bool:
        return self._started_at_us is not None

    def start(self, delay_us: int = 0) -> None:
        self._started_at_us = _now_us() + delay_us

    def time_us(self) -> int:
        """Return the position in the video. It runs on past the end of the span."""
        if self._started_at_us is None:
            return self.span.start_us
        elapsed_us = max(0, _now_us() - self._started_at_us)
        return self.span.start_us + round(elapsed_us * self.speed)

    def sync_to_audio(self, played_us: int) -> None:
        """Correct the clock by how long the speakers have played. The audio thread calls this."""
        started_at_us = _now_us() - played_us
        if self._started_at_us is None or abs(started_at_us - self._started_at_us) > _MAX_DRIFT_US:
            self._started_at_us = started_at_us


def _now_us() -> int:
    return round(time.perf_counter() * SECOND_US)
