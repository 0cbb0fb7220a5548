"""The address of an OpenAI-compatible server, and how hard to press it."""

import ipaddress
import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from dvcapp.core.errors import ModelError

SERVER_BACKEND = "openai"  # as in `--model openai:NAME`
API_KEY_VARIABLE = "DVCAPP_API_KEY"
EXAMPLE_URL = "http://localhost:8000/v1"
DEFAULT_CONCURRENCY = 8
MAX_CONCURRENCY = 64
DEFAULT_TIMEOUT_S = 180
MAX_TIMEOUT_S = 3600

_MIN_DISTINCTIVE_KEY_CHARS = 8  # a shorter one, such as "ollama", can occur in any text by chance


@dataclass(frozen=True)
class ServerConfig:
    """A server that the user has chosen. It holds no key, so it may be stored in their settings."""

    url: str = field(repr=False)  # from `parse_server_url`; jobs are logged by their `repr`
    concurrency: int = DEFAULT_CONCURRENCY  # the most requests at once
    timeout_s: float = DEFAULT_TIMEOUT_S  # the longest wait without a reply to any request

    @property
    def host(self) -> str:
        """The host and the port, which is how messages name the server."""
        return urlsplit(self.url).netloc

    @property
    def is_loopback(self) -> bool:
        """Whether the server runs on this machine."""
        hostname = urlsplit(self.url).hostname or ""
        try:
            address = ipaddress.ip_address(hostname)
        except ValueError:
            return hostname == "localhost"
        return address.is_loopback or address.is_unspecified  # servers print 0.0.0.0 as their own

    @property
    def is_private(self) -> bool:
        """Whether the requests are encrypted, or else stay on this machine."""
        return self.is_loopback or urlsplit(self.url).scheme == "https"


def is_server_model(name: str) -> bool:
    """Return whether a value of `--model` names a model behind a server."""
    return name.partition(":")[0] == SERVER_BACKEND


def parse_server_url(text: str) -> str:
    """Return the base URL in what a user typed. A bare host gets the usual path, /v1.

    Raises `ModelError`, which never quotes the text, since that may hold a password.
    """
    subject = "The server's URL"
    text = text.strip()
    if any(sign in text for sign in "@?#") or without_api_key(text) != text:
        cause = "it has a user name, a password, a key or a query, which could end up in a log"
        raise ModelError(subject, cause, f"Leave that out, and put the key in {API_KEY_VARIABLE}.")
    remedy = f"Give one such as {EXAMPLE_URL}."
    try:
        parts = urlsplit(text)
        has_address = bool(parts.hostname) and parts.port != 0
    except ValueError:
        has_address = False
    if not text.lower().startswith(("http://", "https://")):
        raise ModelError(subject, "it does not start with http:// or https://", remedy)
    if not has_address or not text.isprintable() or " " in text or "\\" in text:
        raise ModelError(subject, "it is not a valid address", remedy)
    path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
    return f"{parts.scheme}://{parts.netloc}{path}"


def api_key() -> str:
    """Return the user's key, or "" if they have none. It is read when needed, and never stored."""
    return os.environ.get(API_KEY_VARIABLE, "").strip()


def without_api_key(text: str, *, however_short: bool = False) -> str:
    """Return a text with the user's key blanked out, in case a server has echoed it."""
    key = api_key()
    if len(key) >= _MIN_DISTINCTIVE_KEY_CHARS or (key and however_short):
        return text.replace(key, "[key]")
    return text
