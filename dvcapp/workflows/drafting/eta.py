"""Estimating how long the rest of a batch of videos will take."""

import time

_MIN_SECONDS_PER_VIDEO = 0.001  # a coarse clock may not have moved at all


class ThroughputMeter:
    """Measures videos a minute by the clock, however many are drafted at once.

    There is no built-in rate, because machines differ tenfold in speed.
    """

    def __init__(self) -> None:
        self._running_since_s: float | None = None
        self._elapsed_s = 0.0  # until the latest video was counted
        self._finished_count = 0

    def start(self) -> None:
        """Start the clock, unless it is running. Skipping finished videos should come before."""
        if self._running_since_s is None:
            self.restart()

    def restart(self) -> None:
        """Start the clock, and leave out the time since the latest video was counted."""
        self._running_since_s = time.monotonic()

    def count_videos(self, count: int = 1) -> None:
        now_s = time.monotonic()
        if self._running_since_s is not None:
            self._elapsed_s += now_s - self._running_since_s
        self._running_since_s = now_s
        self._finished_count += count

    def describe_remaining(self, video_count: int) -> str:
        """Return a text such as "about 2 h 10 min left", or "" until a video has finished."""
        if self._finished_count == 0:
            return ""
        seconds = video_count * self._elapsed_s / self._finished_count
        hours, minutes = divmod(max(1, round(seconds / 60)), 60)
        if hours:
            return f"about {hours} h {minutes} min left"
        return f"about {minutes} min left"

    def annotate(self, label: str, remaining_count: int) -> str:
        """Return "label (4.2 videos a minute, about 9 min left)" once a video has finished."""
        if self._finished_count == 0:
            return label
        per_minute = 60 / max(self._elapsed_s / self._finished_count, _MIN_SECONDS_PER_VIDEO)
        rate = f"{per_minute:,.0f}" if per_minute >= 10 else f"{per_minute:#.2g}"
        return f"{label} ({rate} videos a minute, {self.describe_remaining(remaining_count)})"
