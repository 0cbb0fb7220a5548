"""Send requests to one server, a few at a time, and try again where that could help."""

import asyncio
import json
import logging
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Self, TypeVar

import openai

from dvcapp.core.errors import error_summary
from dvcapp.core.models.server import API_KEY_VARIABLE, ServerConfig, api_key
from dvcapp.server.failures import Failure, RequestError, quotable, server_message, status_error

ResultT = TypeVar("ResultT")
JsonObject = Mapping[str, Any]

FIRST_DELAY_S = 0.5  # before a retry; it doubles with each
_MAX_DELAY_S = 8
_CONNECT_TIMEOUT_S = 10
_RETRIES = {
    Failure.UNREACHABLE: 2,
    Failure.UNAVAILABLE: 5,
    Failure.TIMEOUT: 2,
    Failure.RATE_LIMITED: 8,
    Failure.TRANSIENT: 5,
    Failure.EMPTY: 2,
}
_RETRIES_DURING_RESTART = 12  # over a minute, for a server that has answered before
# Any other header is dropped, such as those that `openai` fills in from OPENAI_* variables.
_SENT_HEADERS = {"accept", "accept-encoding", "connection", "content-length", "content-type"}

logging.getLogger("openai").setLevel(logging.WARNING)  # OPENAI_LOG would log frames and replies


class ServerConnection:
    """The connection to the user's server. It is an asynchronous context manager.

    Nothing is sent to any other address: redirects are not followed, and a server on this machine
    is never reached through a proxy. The client's own retries are off, because they neither cover
    a garbled reply nor tell the user why nothing is happening.
    """

    def __init__(
        self, config: ServerConfig, notify: Callable[[str], None], *, has_answered: bool = False
    ) -> None:
        """`has_answered` says that the server worked earlier, so a restart is worth waiting for."""
        self.config = config
        self.has_answered = has_answered
        self._notify = notify
        self._slots = asyncio.Semaphore(config.concurrency)
        self._timeouts: set[asyncio.Timeout] = set()  # of the requests in flight
        self._reply_count = 0
        self._paused_until_s = 0.0  # by `time.monotonic`

    async def __aenter__(self) -> Self:
        http_client = openai.DefaultAsyncHttpxClient(
            follow_redirects=False,
            trust_env=not self.config.is_loopback,
            event_hooks={"request": [_set_headers]},
        )
        self._client = openai.AsyncOpenAI(
            base_url=self.config.url,
            api_key="unused",  # the client insists on one; `_set_headers` sends the real one
            max_retries=0,
            timeout=openai.Timeout(None, connect=_CONNECT_TIMEOUT_S),
            http_client=http_client,
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.close()

    async def list_models(self) -> list[str]:
        """Return the names of the server's models. Raises `RequestError` without retrying."""
        listing = await self._send(lambda: self._client.get("/models", cast_to=str))
        entries = listing.get("data")
        if not isinstance(entries, list):
            return []
        return [
            quotable(str(each["id"])) for each in entries if isinstance(each, dict) and "id" in each
        ]

    async def post_chat(
        self,
        make_body: Callable[[], JsonObject],
        parse: Callable[[JsonObject], ResultT],
        *,
        retry: bool = True,
    ) -> ResultT:
        """Request a chat completion, and return what `parse` makes of the reply.

        `make_body` is called when it is the request's turn, so it can use what earlier requests
        have found out. `parse` may raise `RequestError`, as this does once it gives up.
        """

        def post() -> Awaitable[str]:
            return self._client.post("/chat/completions", cast_to=str, body=make_body())

        retries = 0
        async with self._slots:  # kept while waiting to retry, which eases the server's load
            while True:
                await asyncio.sleep(self._paused_until_s - time.monotonic())
                earlier_reply_count = self._reply_count
                try:
                    return parse(await self._send(post))
                except RequestError as error:
                    if not retry or retries >= self._retry_limit(error.failure):
                        raise
                    await self._wait_to_retry(error, retries)
                    is_moving = self._reply_count > earlier_reply_count
                    if not (error.failure is Failure.RATE_LIMITED and is_moving):
                        retries += 1  # otherwise it is merely waiting for its turn

    def _retry_limit(self, failure: Failure) -> int:
        if self.has_answered and failure in (Failure.UNREACHABLE, Failure.UNAVAILABLE):
            return _RETRIES_DURING_RESTART
        return _RETRIES.get(failure, 0)

    async def _wait_to_retry(self, error: RequestError, retries: int) -> None:
        self._notify(f"{self.config.host}: {error.cause}. Trying again.")
        # The random part keeps requests that failed together from coming back together.
        delay_s = min(FIRST_DELAY_S * 2**retries, _MAX_DELAY_S) * random.uniform(0.75, 1)
        if error.retry_after_s:  # it holds for all requests
            delay_s = error.retry_after_s
            self._paused_until_s = max(self._paused_until_s, time.monotonic() + delay_s)
        await asyncio.sleep(delay_s)

    async def _send(self, request: Callable[[], Awaitable[str]]) -> JsonObject:
        """Make one attempt. The libraries' errors are not chained, as they may hold the key."""
        _check_api_key()
        timeout = asyncio.timeout(self.config.timeout_s)
        try:
            async with timeout:
                self._timeouts.add(timeout)
                text = await request()
        except openai.APIStatusError as error:
            response = error.response
            raise status_error(response.status_code, response.headers, response.text) from None
        except openai.APIError as error:
            cause = f"the connection failed ({quotable(error_summary(_root_cause(error)))})"
            remedy = "Check that the server is running, and that its URL is right."
            raise RequestError(Failure.UNREACHABLE, cause, remedy) from None
        except TimeoutError:
            cause = f"it sent no reply for {self.config.timeout_s:g} s"
            remedy = "Use fewer frames, or allow it a longer time-out."
            raise RequestError(Failure.TIMEOUT, cause, remedy) from None
        finally:
            self._timeouts.discard(timeout)
        reply = _parse_json(text)
        self._note_reply()
        return reply

    def _note_reply(self) -> None:
        """Restart the other requests' clocks. A server that takes one at a time is not hanging."""
        self.has_answered = True
        self._reply_count += 1
        deadline = asyncio.get_running_loop().time() + self.config.timeout_s
        for timeout in self._timeouts:
            if not timeout.expired():
                timeout.reschedule(deadline)


async def _set_headers(request: Any) -> None:
    for name in set(request.headers) - _SENT_HEADERS:
        del request.headers[name]
    request.headers["Host"] = request.url.netloc.decode()
    request.headers["User-Agent"] = "dvcapp"
    if api_key():
        request.headers["Authorization"] = f"Bearer {api_key()}"


def _check_api_key() -> None:
    """Refuse a key that cannot go in a header, since the HTTP library's error would quote it."""
    key = api_key()
    if not (key.isascii() and key.isprintable()):
        cause = f"the key in {API_KEY_VARIABLE} has a line break or a character outside ASCII"
        raise RequestError(Failure.PERMANENT, cause, "Copy the key again.")


def _parse_json(text: str) -> JsonObject:
    try:
        reply = json.loads(text)
    except (ValueError, RecursionError):
        reply = None
    if not isinstance(reply, dict):
        cause = f"its reply is not a JSON object ({server_message(text) or 'it is empty'})"
        remedy = "Check that the URL ends in /v1, and that no login page stands in between."
        raise RequestError(Failure.TRANSIENT, cause, remedy)
    error = reply.get("error")
    if error:  # some gateways report a failure with the status 200
        code = error.get("code") if isinstance(error, dict) else None
        raise status_error(code if isinstance(code, int) and code >= 400 else 500, {}, text)
    return reply


def _root_cause(error: BaseException) -> BaseException:
    """Return the deepest cause that has a message. The client's own is "Connection error"."""
    root = error
    cause = error.__cause__
    while cause is not None:
        if str(cause):
            root = cause
        cause = cause.__cause__
    return root
