"""A thread that serves only the newest request."""

import sys
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

RequestT = TypeVar("RequestT")
_CLOSE_WAIT_S = 3  # a lost sound server can block for ever


class LatestRequestWorker(Generic[RequestT]):
    """Calls `serve` in its own thread. Requests that were overtaken meanwhile are dropped."""

    def __init__(self, serve: Callable[[RequestT | None], None]) -> None:
        self._serve = serve
        self._request: RequestT | None = None
        self._asked = threading.Event()
        self._closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def has_newer_request(self) -> bool:
        return self._asked.is_set()

    def wait(self, seconds: float) -> None:
        """Sleep in the serving thread, but no longer than until the next request."""
        self._asked.wait(seconds)

    def submit(self, request: RequestT | None) -> None:
        """None asks `serve` to stop and to let go of what it holds."""
        self._request = request
        self._asked.set()

    def close(self) -> None:
        self._closed = True
        self.submit(None)
        self._thread.join(_CLOSE_WAIT_S)

    def _run(self) -> None:
        while not self._closed:
            self._asked.wait()
            self._asked.clear()
            try:
                self._serve(self._request)
            except Exception:  # the next request may well succeed
                sys.excepthook(*sys.exc_info())
        self._serve(None)
