"""Run a connection's requests in a background thread, for a caller that is not asynchronous."""

from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack
from typing import Self, TypeVar

from anyio.from_thread import start_blocking_portal

from dvcapp.core.models.server import ServerConfig
from dvcapp.core.progress import ProgressReporter
from dvcapp.server.chat import ChatModel, ServerDialect
from dvcapp.server.connection import ServerConnection

ResultT = TypeVar("ResultT")

_POLL_INTERVAL_S = 0.2


class ChatSession:
    """A context manager within which requests run. Leaving it breaks off those still in flight."""

    def __init__(
        self,
        model_name: str,
        config: ServerConfig,
        dialect: ServerDialect,
        reporter: ProgressReporter,
        *,
        has_answered: bool,
    ) -> None:
        self._reporter = reporter
        self._notices: deque[str] = deque()  # from the background thread, which must not report
        self._given_notices: set[str] = set()
        self.connection = ServerConnection(config, self.notify, has_answered=has_answered)
        self.model = ChatModel(model_name, self.connection, dialect, self.notify)
        self._exit_stack = ExitStack()
        self._cancel_requests: list[Callable[[], bool]] = []

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            stack.enter_context(self._portal.wrap_async_context_manager(self.connection))
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        for cancel in self._cancel_requests:
            cancel()
        self._exit_stack.close()

    def start(self, request: Callable[[], Awaitable[ResultT]]) -> Future[ResultT]:
        """Start a coroutine that uses `model`."""
        future = self._portal.start_task_soon(request)
        self._cancel_requests.append(future.cancel)
        return future

    def wait_for(self, future: Future[ResultT]) -> ResultT:
        """Return a request's result. Meanwhile notices are passed on, and the user can cancel."""
        while True:
            is_done = bool(wait([future], _POLL_INTERVAL_S).done)
            self.give_notices()
            if is_done:
                return future.result()
            self._reporter.progress("Waiting for the server")

    def notify(self, text: str) -> None:
        """Queue a notice, from any thread. The same text is given only once."""
        self._notices.append(text)

    def give_notices(self) -> None:
        while self._notices:
            text = self._notices.popleft()
            if text not in self._given_notices:
                self._given_notices.add(text)
                self._reporter.notice(text)
