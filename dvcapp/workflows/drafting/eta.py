"""Estimating how long the rest of a batch of videos will take."""

import time

_MIN_SECONDS_PER_VIDEO = 0.001  # a coarse clock may not have moved at all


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
        return _describe_time_left(video_count * self._elapsed_s / self._finished_count)


class ThroughputMeter:
    """Measures a batch's videos a minute by the clock, however many are drafted at once."""

    def __init__(self) -> None:
        self._started_at_s: float | None = None
        self._finished_count = 0

    def start(self) -> None:
        """Start the clock, unless it is running. Skipping finished videos should come before."""
        if self._started_at_s is None:
            self._started_at_s = time.monotonic()

    def count_video(self) -> None:
        self._finished_count += 1

    def annotate(self, label: str, remaining_count: int) -> str:
        """Return "label (4.2 videos a minute, about 9 min left)" once a video has finished."""
        if self._started_at_s is None or self._finished_count == 0:
            return label
        seconds_each = (time.monotonic() - self._started_at_s) / self._finished_count
        per_minute = 60 / max(seconds_each, _MIN_SECONDS_PER_VIDEO)
        rate = f"{per_minute:,.0f}" if per_minute >= 10 else f"{per_minute:#.2g}"
        time_left = _describe_time_left(remaining_count * seconds_each)
        return f"{label} ({rate} videos a minute, {time_left})"


def _describe_time_left(seconds: float) -> str:
    hours, minutes = divmod(max(1, round(seconds / 60)), 60)
    if hours:
        return f"about {hours} h {minutes} min left"
    return f"about {minutes} min left"
