"""What each way in which a request can fail means, and whether trying again could help."""

import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from dvcapp.core.annotation.records import normalize_whitespace
from dvcapp.core.models.server import API_KEY_VARIABLE, api_key, without_api_key

MAX_RETRY_AFTER_S = 120  # a server that asks for a longer wait gets none; the job ends instead

_MAX_QUOTED_CHARS = 240
_TOO_LARGE = re.compile(
    r"context[ _](length|size|window)|maximum (context|model length)|max[ _-]model[ _-]len"
    r"|too (long|large)|too many (images|tokens)|at most \d+ image|(one|single) image"
    r"|(number|maximum) of (\d+ )?images",
    re.IGNORECASE,
)
_DECLINED = re.compile(r"content[ _](policy|filter|management)", re.IGNORECASE)
_NO_VISION = re.compile(
    r"mmproj|not (a )?multimodal|not support(ed)? (image|vision)|image.{0,30}(not|only) supported",
    re.IGNORECASE,
)
_SEE_LOG = "The server's own log may say why."


class Failure(Enum):
    """The kinds of failure that call for different answers."""

    UNREACHABLE = auto()  # no connection; the server may be restarting
    UNAVAILABLE = auto()  # a proxy answers for it, or it is loading its model
    TIMEOUT = auto()
    RATE_LIMITED = auto()
    TRANSIENT = auto()  # an internal error, or a garbled reply
    EMPTY = auto()  # a reply without a caption
    TOO_LARGE = auto()  # more frames than the model or its context takes
    DECLINED = auto()  # a content filter does not let these frames through
    INVALID = auto()  # any other objection to the request
    PERMANENT = auto()  # every request would fail alike, until the user does something


@dataclass(eq=False)
class RequestError(Exception):
    """A request has failed. Its texts are as in `UserError`, and never hold the key."""

    failure: Failure
    cause: str
    remedy: str = _SEE_LOG
    server_message: str = ""
    retry_after_s: float | None = None


def status_error(status: int, headers: Mapping[str, str], body: str) -> RequestError:
    """Return the error for a response that is not a success."""
    if status in (401, 403):
        return _key_error(status)  # the body is left out, because some quote a part of the key
    if 300 <= status < 400:
        cause = f"it redirects the request elsewhere (HTTP {status}), where no frames are sent"
        return RequestError(Failure.PERMANENT, cause, "Give the server's final URL.")

    message = server_message(body)
    detail = f"HTTP {status}: {message}" if message else f"HTTP {status}"
    retry_after_s = _retry_after_s(headers)
    if status == 402 or "insufficient_quota" in body:
        cause = f"the account's quota is used up ({detail})"
        return RequestError(Failure.PERMANENT, cause, "Add credit to the account.")
    if status in (404, 405):
        remedy = "Check the model's name, and that the URL ends in /v1."
        return RequestError(Failure.PERMANENT, f"it has no such model or path ({detail})", remedy)
    if retry_after_s is not None and retry_after_s > MAX_RETRY_AFTER_S:
        cause = f"it asks for a wait of {retry_after_s:,.0f} s ({detail})"
        return RequestError(Failure.PERMANENT, cause, "Try again after that.")
    if status == 429:
        cause = f"it limits the rate of requests ({detail})"
        remedy = "Wait a little, or send fewer requests at once."
        return RequestError(Failure.RATE_LIMITED, cause, remedy, message, retry_after_s)
    if _NO_VISION.search(message):
        remedy = "Choose a vision model. llama-server also needs --mmproj."
        return RequestError(Failure.PERMANENT, f"the model takes no images ({detail})", remedy)
    if status == 413 or _TOO_LARGE.search(body):
        remedy = "Give the server a larger context, or shorten the prompt."
        cause = f"the request is too large for it ({detail})"
        return RequestError(Failure.TOO_LARGE, cause, remedy, message)
    if status >= 500 or status in (408, 409):
        failure = Failure.UNAVAILABLE if status in (502, 503, 504) else Failure.TRANSIENT
        return RequestError(failure, f"it failed ({detail})", _SEE_LOG, message, retry_after_s)
    failure = Failure.DECLINED if _DECLINED.search(body) else Failure.INVALID
    return RequestError(failure, f"it refused the request ({detail})", _SEE_LOG, message)


def server_message(body: str) -> str:
    """Return the start of the message in an error's body, in any of the shapes that servers use."""
    message: object = body
    try:
        message = json.loads(body)
    except (ValueError, RecursionError):
        message = re.sub(r"<[^<>]*>", " ", without_api_key(body, however_short=True))  # a web page
    for key in ("error", "detail", "message"):
        if isinstance(message, dict) and message.get(key):
            message = message[key]
    return quotable(str(message))


def quotable(text: str) -> str:
    """Return the start of a server's or a library's text, on one line and without the key."""
    text = normalize_whitespace(without_api_key(text, however_short=True))
    text = "".join(char for char in text[: _MAX_QUOTED_CHARS + 1] if char.isprintable())
    if len(text) > _MAX_QUOTED_CHARS:
        return f"{text[:_MAX_QUOTED_CHARS]}…"
    return text.rstrip(".")


def _key_error(status: int) -> RequestError:
    if api_key():
        cause = f"it does not accept the key in {API_KEY_VARIABLE} for this model (HTTP {status})"
        return RequestError(Failure.PERMANENT, cause, "Correct the key, and start dvcapp again.")
    remedy = f"Put it in the environment variable {API_KEY_VARIABLE}, and start dvcapp again."
    return RequestError(Failure.PERMANENT, f"it needs a key (HTTP {status})", remedy)


def _retry_after_s(headers: Mapping[str, str]) -> float | None:
    """Return the wait that a response asks for, in milliseconds, in seconds or as a date."""
    for header, unit_s in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            wait_s = float(headers.get(header, "")) * unit_s
        except ValueError:
            continue
        if math.isfinite(wait_s):
            return max(wait_s, 0)
    try:
        return max(
            parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0
        )
    except (ValueError, OverflowError):
        return None
