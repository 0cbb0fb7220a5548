"""Ask a model about frames, and adapt the requests to what its server turns out to accept."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from dvcapp.core.annotation.instruction import MAX_FRAMES_PER_EVENT
from dvcapp.core.text import pluralize
from dvcapp.server.completions import ChatRequest, Completion, parse_completion
from dvcapp.server.connection import JsonObject, ServerConnection
from dvcapp.server.failures import Failure, RequestError

# A reply that is cut off gets the next of these. Only a model that is still thinking gets the last.
_TOKEN_LIMITS = 512, 2048, 8192
_COUNTING_TOKEN_LIMIT = 16  # for a request that is sent only to learn its number of tokens
_RETRY_TEMPERATURE = 0.7  # after an empty reply
_MIN_TOKENS_PER_FRAME = 12  # more than a frame's time takes, and less than any frame


@dataclass
class ServerDialect:
    """What requests have found out about a server's parameters. It is kept between videos."""

    refused_parameters: set[str] = field(default_factory=set)
    token_limit_name: str = "max_tokens"
    first_token_limit: int = _TOKEN_LIMITS[0]  # more, once the model has needed that to think


class ChatModel:
    """One model behind an open connection. Its methods raise `RequestError`."""

    def __init__(
        self,
        name: str,
        connection: ServerConnection,
        dialect: ServerDialect,
        notify: Callable[[str], None],
    ) -> None:
        self._name = name
        self._connection = connection
        self._dialect = dialect
        self._notify = notify
        self._max_frames = MAX_FRAMES_PER_EVENT

    async def complete(self, request: ChatRequest, *, retry: bool = True) -> Completion:
        """Return the model's answer. If that is cut off, it is asked for again with more room."""
        limits = [limit for limit in _TOKEN_LIMITS if limit >= self._dialect.first_token_limit]
        limit = limits[0]
        completion = await self._complete_with_fewer_frames(request, limit, retry=retry)
        for higher_limit in limits[1:]:
            is_thinking = not completion.text
            if not completion.cut_off or (higher_limit == _TOKEN_LIMITS[-1] and not is_thinking):
                break
            try:
                longer = await self._complete(request, higher_limit, retry=retry)
            except RequestError as error:
                if error.failure in (Failure.TOO_LARGE, Failure.INVALID):
                    break  # the server has no more room to give
                raise
            completion, limit = longer, higher_limit
            if is_thinking and completion.text:
                self._dialect.first_token_limit = max(self._dialect.first_token_limit, limit)
        if completion.cut_off and not completion.text:
            cause = f"the model spent all of its {limit:,} tokens on thinking, and gave no answer"
            remedy = "Switch thinking off on the server, or choose an instruct model."
            raise RequestError(Failure.EMPTY, cause, remedy)
        return completion

    async def drops_frames(self, request: ChatRequest, completion: Completion) -> bool:
        """Return whether the server answered a request without reading all of its frames.

        Ollama silently drops the start of a prompt that overflows its context. The tokens per frame
        differ by model, so the request is repeated without its first frame, and the counts are
        compared. If the server gives no counts, this cannot tell.
        """
        sent = tuple(frame for frame in request.frames if frame.time_us in completion.frames_us)
        if not completion.prompt_tokens:
            return False
        if completion.prompt_tokens < _MIN_TOKENS_PER_FRAME * len(sent):
            return True
        try:
            shorter = replace(request, frames=sent[1:])
            counted = await self._complete(shorter, _COUNTING_TOKEN_LIMIT, retry=False)
        except RequestError:
            return False
        # The count may even rise, since some models split a lone image into tiles.
        return abs(completion.prompt_tokens - counted.prompt_tokens) < _MIN_TOKENS_PER_FRAME

    async def _complete_with_fewer_frames(
        self, request: ChatRequest, token_limit: int, *, retry: bool
    ) -> Completion:
        """Halve the number of frames for as long as the server finds the request too large."""
        while True:
            frame_count = min(len(request.frames), self._max_frames)
            try:
                return await self._complete(request, token_limit, retry=retry)
            except RequestError as error:
                if error.failure is not Failure.TOO_LARGE or frame_count <= 1:
                    raise
                if frame_count // 2 < self._max_frames:
                    self._max_frames = frame_count // 2
                    frames = pluralize(self._max_frames, "frame")
                    host = self._connection.config.host
                    self._notify(f"{host}: {error.cause}. Sending {frames} at a time instead.")

    async def _complete(self, request: ChatRequest, token_limit: int, *, retry: bool) -> Completion:
        """Make one request, and repeat it without any optional parameter that is refused."""
        sent = request
        parameters: dict[str, object] = {}

        def make_body() -> JsonObject:
            nonlocal sent, parameters
            sent = request.with_at_most(self._max_frames)
            parameters = self._parameters(request, token_limit)
            return {"model": self._name, "messages": sent.to_messages(), **parameters}

        def parse(reply: JsonObject) -> Completion:
            nonlocal request
            try:
                return parse_completion(reply)
            except RequestError as error:
                if error.failure is Failure.EMPTY:  # greedy decoding would give the same again
                    request = replace(request, temperature=_RETRY_TEMPERATURE)
                raise

        while True:
            try:
                completion = await self._connection.post_chat(make_body, parse, retry=retry)
            except RequestError as error:
                if error.failure is Failure.DECLINED:
                    return Completion(is_declined=True)
                if error.failure is not Failure.INVALID or not self._adapt(parameters, error):
                    raise
            else:
                return replace(completion, frames_us=[frame.time_us for frame in sent.frames])

    def _parameters(self, request: ChatRequest, token_limit: int) -> dict[str, object]:
        optional: dict[str, object] = {
            "temperature": request.temperature,
            "logprobs": True,
            "chat_template_kwargs": {"enable_thinking": False},  # for vLLM and llama.cpp
        }
        if request.json_schema is not None:
            schema = {"name": "answer", "strict": True, "schema": request.json_schema}
            optional["response_format"] = {"type": "json_schema", "json_schema": schema}
        refused = self._dialect.refused_parameters
        accepted = {name: value for name, value in optional.items() if name not in refused}
        return {self._dialect.token_limit_name: token_limit, **accepted}

    def _adapt(self, parameters: dict[str, object], error: RequestError) -> bool:
        """Change the dialect to meet an objection, and return whether there was a way to."""
        message = error.server_message
        if "max_tokens" in parameters and "max_completion_tokens" in message:
            self._dialect.token_limit_name = "max_completion_tokens"  # OpenAI's reasoning models
            return True
        optional = parameters.keys() - {"max_tokens", "max_completion_tokens"}
        named = {name for name in optional if name in message}
        # An objection that names none of them may still be to one, so they are all left out.
        self._dialect.refused_parameters |= named or optional
        return bool(optional)
