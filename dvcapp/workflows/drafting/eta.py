"""Estimating how long the rest of a batch of videos will take."""

import time


class EtaEstimator:
    """Estimates the remaining time from the mean time per video so far.

    There is no built-in rate, because machines differ tenfold in speed.
    """

    def __init__(self) -> None:
        self._elapsed_s = 0.0
        self._finished_count = 0
        self._started_at_s = 0.0

    def start_video(self) -> None:
        """Start timing a video. Call this after the model has loaded, which happens only once."""
        self._started_at_s = time.monotonic()

    def finish_video(self) -> None:
        self._elapsed_s += time.monotonic() - self._started_at_s
        self._finished_count += 1

    def describe_remaining(self, video_count: int) -> str:
        """Return a text such as "about 2 h 10 min left", or "" until a video has finished."""
        if self._finished_count == 0:
            return ""
        remaining_s = video_count * self._elapsed_s / self._finished_count
        total_minutes = max(1, round(remaining_s / 60))
        hours, minutes = divmod(total_minutes, 60)
        if hours:
            return f"about {hours} h {minutes} min left"
        return f"about {minutes} min left"
