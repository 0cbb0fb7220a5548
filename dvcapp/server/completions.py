"""The shapes of a chat completion's request and reply."""

import base64
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from dvcapp.core.annotation.replies import without_thinking
from dvcapp.core.limits import MAX_CAPTION_CHARS
from dvcapp.core.models.server import without_api_key
from dvcapp.core.time import to_seconds
from dvcapp.server.failures import Failure, RequestError


@dataclass(frozen=True)
class JpegFrame:
    """One frame of a video, ready to be sent."""

    time_us: int
    jpeg: bytes


@dataclass(frozen=True)
class ChatRequest:
    """Some frames, and what to ask about them."""

    frames: tuple[JpegFrame, ...]
    instruction: str
    temperature: float = 0.0
    json_schema: Mapping[str, object] | None = None  # of the answer; not every server enforces it

    def with_at_most(self, frame_count: int) -> Self:
        """Return the request with no more than this many of its frames, evenly spread."""
        total = len(self.frames)
        if total <= frame_count:
            return self
        indices = [total * (2 * part + 1) // (2 * frame_count) for part in range(frame_count)]
        return replace(self, frames=tuple(self.frames[index] for index in indices))

    def to_messages(self) -> list[dict[str, object]]:
        """Return the chat, in which each frame follows its time, since an image carries none.

        The instruction comes last, because a server that runs out of context drops the start.
        """
        content: list[dict[str, object]] = []
        for frame in self.frames:
            url = f"data:image/jpeg;base64,{base64.b64encode(frame.jpeg).decode()}"
            content.append({"type": "text", "text": f"<{to_seconds(frame.time_us):.1f} seconds>"})
            content.append({"type": "image_url", "image_url": {"url": url}})
        content.append({"type": "text", "text": self.instruction})
        return [{"role": "user", "content": content}]


@dataclass(frozen=True)
class Completion:
    """A model's answer, without its thinking."""

    text: str = ""
    cut_off: bool = False  # by the limit on its tokens
    is_declined: bool = False  # by the model or by a content filter; the text is then empty
    tokens: Sequence[str] = ()  # joined, they spell the text; not every server reports them
    probabilities: Sequence[float] = ()  # one per token
    prompt_tokens: int = 0  # as the server counted them, or 0 if it did not say
    frames_us: Sequence[int] = ()  # the times of the frames that were sent


def parse_completion(reply: Mapping[str, Any]) -> Completion:
    """Read a server's reply. Raises `RequestError` if it is malformed, or empty for no reason."""
    try:
        choice = reply["choices"][0]
        message = choice["message"]
        text = without_thinking(_content_text(message.get("content")))
    except (LookupError, TypeError, AttributeError):
        remedy = "Check that the URL is that of an OpenAI-compatible server."
        raise RequestError(Failure.TRANSIENT, "its reply is no chat completion", remedy) from None
    if message.get("refusal") or choice.get("finish_reason") == "content_filter":
        return Completion(is_declined=True)
    cut_off = choice.get("finish_reason") == "length" or len(text) > MAX_CAPTION_CHARS
    if not text and not cut_off:
        remedy = "Check that the model takes images, or try another prompt."
        raise RequestError(Failure.EMPTY, "its reply has no text", remedy)

    # JSON can spell half of a surrogate pair, which no file could store.
    text = without_api_key(text)[:MAX_CAPTION_CHARS].encode(errors="replace").decode()
    tokens, probabilities = _token_probabilities(choice, text)
    return Completion(
        text=text,
        cut_off=cut_off,
        tokens=tokens,
        probabilities=probabilities,
        prompt_tokens=_prompt_tokens(reply),
    )


def _content_text(content: object) -> str:
    """Return a message's text. Some services send a list of parts, with the thinking among them."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    if content is not None and not isinstance(content, str):
        raise TypeError("the content is not text")
    return content or ""


def _prompt_tokens(reply: Mapping[str, Any]) -> int:
    usage = reply.get("usage")
    count = usage.get("prompt_tokens") if isinstance(usage, dict) else None
    return count if isinstance(count, int) else 0


def _token_probabilities(choice: Mapping[str, Any], text: str) -> tuple[list[str], list[float]]:
    """Return the tokens that spell the text, and their probabilities, or nothing if none do.

    Any tokens of thinking come before those of the text, and an end token may come after them.
    """
    try:
        entries = choice["logprobs"]["content"]
        all_tokens: list[str] = [entry["token"] for entry in entries]
        log_probabilities = [min(float(entry["logprob"]), 0) for entry in entries]
        start = "".join(all_tokens).rindex(text)
    except (LookupError, TypeError, ValueError, OverflowError):
        return [], []
    if any(math.isnan(value) for value in log_probabilities):
        return [], []
    tokens, probabilities = [], []
    offset = -start  # of the next token, in the text
    for token, log_probability in zip(all_tokens, log_probabilities, strict=True):
        piece = text[max(offset, 0) : max(offset + len(token), 0)]
        offset += len(token)
        if piece:
            tokens.append(piece)
            probabilities.append(math.exp(log_probability))
    return tokens, probabilities
