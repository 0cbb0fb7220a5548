"""How long the rest of a batch will take."""

import time


class EtaEstimator:
    """Goes by the videos done so far, since machines differ tenfold."""

    def __init__(self) -> None:
        self._spent_s = 0.0
        self._done = 0
        self._since = 0.0

    def start_video(self) -> None:
        """Call this once the model is loaded, since loading happens only once."""
        self._since = time.monotonic()

    def finish_video(self) -> None:
        self._spent_s += time.monotonic() - self._since
        self._done += 1

    def describe_remaining(self, remaining: int) -> str:
        """Return something like "about 2 h 10 min left", or nothing before the first video."""
        if not self._done:
            return ""
        hours, minutes = divmod(max(1, round(remaining * self._spent_s / self._done / 60)), 60)
        return f"about {f'{hours} h ' if hours else ''}{minutes} min left"
