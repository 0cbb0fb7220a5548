"""A worker thread that handles only the newest request."""

import sys
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

RequestT = TypeVar("RequestT")
_CLOSE_TIMEOUT_S = 3  # a lost sound server can block the thread for ever


class LatestRequestWorker(Generic[RequestT]):
    """Calls `handler` in a thread of its own, with one request at a time.

    Of the requests that arrive while the handler is busy, all but the newest are dropped. A long
    handler should check `has_newer_request` and return early.
    """

    def __init__(self, handler: Callable[[RequestT | None], None]) -> None:
        self._handler = handler
        self._request: RequestT | None = None
        self._submitted = threading.Event()
        self._is_closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def has_newer_request(self) -> bool:
        return self._submitted.is_set()

    def wait(self, seconds: float) -> None:
        """Sleep in the worker thread, but wake up as soon as another request is submitted."""
        self._submitted.wait(seconds)

    def submit(self, request: RequestT | None) -> None:
        """Replace the pending request. None tells the handler to stop and release its resources."""
        self._request = request
        self._submitted.set()

    def close(self) -> None:
        self._is_closed = True
        self.submit(None)
        self._thread.join(_CLOSE_TIMEOUT_S)

    def _run(self) -> None:
        while not self._is_closed:
            self._submitted.wait()
            self._submitted.clear()
            try:
                self._handler(self._request)
            except Exception:  # the thread must survive, since the next request may succeed
                sys.excepthook(*sys.exc_info())
        self._handler(None)
