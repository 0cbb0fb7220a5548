"""The captioner of `--model openai:NAME`, which sends each event's frames to the user's server."""

import asyncio
import math
import re
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from statistics import geometric_mean

import cv2

from dvcapp.core.annotation.records import Draft, Trace, normalize_whitespace
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.models.server import api_key
from dvcapp.core.text import pluralize
from dvcapp.core.time import Span
from dvcapp.engine.captioners.base import EngineCaptionContext, EngineLoadContext, Question
from dvcapp.engine.prompted.reply_cache import ReplyCache
from dvcapp.server.chat import ServerDialect
from dvcapp.server.completions import ChatRequest, Completion, JpegFrame
from dvcapp.server.failures import Failure, RequestError
from dvcapp.server.session import ChatSession

_DEFAULT_FRAMES = 8
_MAX_FRAME_SIDE = 512  # eight frames then fit a context of 4,096 tokens in most models
_JPEG_QUALITY = 90
# This many events are prepared for each request in flight, so one slow reply holds up no others.
_WAITING_PER_REQUEST = 4
_SUGGESTION_COUNT = 3
_SUGGESTION_TEMPERATURE = 0.9
_RECHECKED_PROMPT_CHARS = 400  # a prompt that is longer by this much is checked for overflow again
# These may be peculiar to one video. Any other failure ends a batch at once.
_LOCAL_FAILURES = Failure.TRANSIENT, Failure.EMPTY, Failure.INVALID, Failure.TOO_LARGE

_RequestSize = tuple[int, tuple[int, int], int]  # frames, their size, and the prompt's length


class ServerCaptioner:
    """Captions several events at once, and yields their drafts in order."""

    def __init__(self, context: EngineLoadContext) -> None:
        config = context.feature_provider.runtime.server
        assert config is not None, "a model on a server cannot be selected without the server"
        self._name = context.location
        self._config = config
        self._dialect = ServerDialect()
        self._proposal_cache: ReplyCache | None = None  # until its events have their captions
        self._has_answered = False
        self._has_just_failed = False  # on the last video
        self._intact_sizes: set[_RequestSize] = set()  # at which the server dropped no frames
        context.device_name = config.host
        context.provenance = {"default_frames": _DEFAULT_FRAMES, "frame_side": _MAX_FRAME_SIDE}
        # Joining events that read alike would make each draft wait for another request.
        context.proposer_config = replace(context.proposer_config, joins_repeats=False)
        if api_key() and not config.is_private:
            context.warn(f"{config.host} is reached by plain HTTP, so the key goes unencrypted.")

    def caption(self, spans: Sequence[Span], context: EngineCaptionContext) -> Iterator[Draft]:
        frame_count = context.frames_per_event or _DEFAULT_FRAMES
        # The speech is transcribed here, and not between drafts, so that its progress is shown.
        questions = [Question(span, frame_count, context.instruction(span)) for span in spans]
        return self._caption(questions, context)

    def suggest(
        self, span: Span, known_captions: Sequence[str], context: EngineCaptionContext
    ) -> Iterator[Draft]:
        instruction = context.instruction(span)
        if known_captions:
            listed = "".join(f"\n- {caption}" for caption in known_captions)
            instruction += f"\nGive one caption, which must differ from these:{listed}"
        frames = _read_frames(context, span, context.frames_per_event or _DEFAULT_FRAMES)
        request = ChatRequest(frames, instruction, temperature=_SUGGESTION_TEMPERATURE)
        with self._session(context) as session:
            futures = [
                session.start(lambda: session.model.complete(request))
                for _ in range(_SUGGESTION_COUNT)
            ]
            completions = [session.wait_for(future) for future in futures]
        return (_to_draft(span, completion) for completion in completions if completion.text)

    def answer(self, questions: Sequence[Question], context: EngineCaptionContext) -> list[str]:
        cache = self._new_cache(context)
        completions = list(self._complete_all(questions, cache, context))
        if any(question.is_proposal for question in questions):
            self._proposal_cache = cache
        else:
            cache.discard()
        return ["" if completion.cut_off else completion.text for completion in completions]

    def _caption(
        self, questions: Sequence[Question], context: EngineCaptionContext
    ) -> Iterator[Draft]:
        cache = self._new_cache(context)
        proposal_cache, self._proposal_cache = self._proposal_cache, None
        completions = context.close_at_end(self._complete_all(questions, cache, context))
        cut_off_count = 0
        for question, completion in zip(questions, completions, strict=True):
            if completion.is_declined:
                context.warn(
                    f"{context.path.name}: the server declined to describe {question.span}, "
                    "so that draft has no caption."
                )
            cut_off_count += completion.cut_off
            yield _to_draft(question.span, completion)
        if cut_off_count:
            context.warn(
                f"{context.path.name}: the length limit cut off "
                f"{pluralize(cut_off_count, 'caption')}, which the checks list. "
                "Ask for shorter captions, or give the server a larger context."
            )
        cache.discard()
        if proposal_cache is not None:
            proposal_cache.discard()

    def _new_cache(self, context: EngineCaptionContext) -> ReplyCache:
        return ReplyCache(self._config.url, self._name, context.media.fingerprint)

    def _complete_all(
        self, questions: Sequence[Question], cache: ReplyCache, context: EngineCaptionContext
    ) -> Generator[Completion, None, None]:
        """Yield the answers in order, while later frames are being read and sent.

        The first request of each size is also checked for dropped frames.
        """
        max_pending = _WAITING_PER_REQUEST * self._config.concurrency
        pending: deque[Future[Completion]] = deque()
        checks: dict[_RequestSize, Future[None]] = {}
        with self._session(context) as session:
            for question in questions:
                cached = cache.load(question)
                if cached is not None:
                    future: Future[Completion] = Future()
                    future.set_result(cached)
                else:
                    frames = _read_frames(context, question.span, question.frame_count)
                    request = ChatRequest(
                        frames, question.instruction, json_schema=question.json_schema
                    )
                    future = session.start(partial(_complete, session, request, question, cache))
                    prompt_length = len(question.instruction) // _RECHECKED_PROMPT_CHARS
                    size = (len(frames), _frame_size(context), prompt_length)
                    if size not in checks and size not in self._intact_sizes:
                        check = partial(self._check_frames, session, request, future, size, cache)
                        checks[size] = session.start(check)
                pending.append(future)
                while pending and (pending[0].done() or len(pending) >= max_pending):
                    yield session.wait_for(pending.popleft())
            while pending:
                yield session.wait_for(pending.popleft())
            for started_check in checks.values():
                session.wait_for(started_check)

    async def _check_frames(
        self,
        session: ChatSession,
        request: ChatRequest,
        answer: Future[Completion],
        size: _RequestSize,
        cache: ReplyCache,
    ) -> None:
        """Once a request is answered, tell the user if the server dropped some of its frames."""
        completion = await asyncio.wrap_future(answer)
        if not await session.model.drops_frames(request, completion):
            self._intact_sizes.add(size)
            return
        cache.discard()  # a run on the mended server must not resume with these replies
        session.notify(
            f"{self._config.host} seems to have dropped frames: it counted only "
            f"{completion.prompt_tokens:,} tokens for "
            f"{pluralize(len(completion.frames_us), 'frame')}, so drafts may miss the start of "
            "their events. Use fewer frames per event, or give the server a larger context (for "
            "Ollama, OLLAMA_CONTEXT_LENGTH), and draft again."
        )

    @contextmanager
    def _session(self, context: EngineCaptionContext) -> Iterator[ChatSession]:
        """Open a session, and turn the failure of any of its requests into a `UserError`."""
        session = ChatSession(
            self._name,
            self._config,
            self._dialect,
            context.reporter,
            has_answered=self._has_answered,
        )
        try:
            with session:
                yield session
        except RequestError as error:
            raise self._user_error(error, context) from None
        else:
            self._has_just_failed = False
        finally:
            self._has_answered = session.connection.has_answered

    def _user_error(self, error: RequestError, context: EngineCaptionContext) -> UserError:
        """Return an error for this video alone or, if the next would fail too, a `ModelError`."""
        is_local = error.failure in _LOCAL_FAILURES and not self._has_just_failed
        self._has_just_failed = True
        if error.failure is Failure.INVALID:
            self._dialect = ServerDialect()  # leaving out the parameters did not help
        remedy = f"{error.remedy} The drafts so far are kept, and drafting again resumes."
        if is_local:
            return UserError(f"{context.path.name} on {self._config.host}", error.cause, remedy)
        return ModelError(self._config.host, error.cause, remedy)


async def _complete(
    session: ChatSession, request: ChatRequest, question: Question, cache: ReplyCache
) -> Completion:
    completion = await session.model.complete(request)
    cache.store(question, completion)  # at once, since an earlier event may yet fail
    return completion


def _frame_size(context: EngineCaptionContext) -> tuple[int, int]:
    width, height = context.media.size
    scale = min(_MAX_FRAME_SIDE / max(width, height), 1)
    return math.ceil(width * scale), math.ceil(height * scale)


def _read_frames(context: EngineCaptionContext, span: Span, count: int) -> tuple[JpegFrame, ...]:
    """Return up to `count` frames that are spread evenly over the span. None is repeated."""
    media = context.media
    span = Span(span.start_us, min(span.end_us, media.duration_us))
    images = context.frames(span, count, _frame_size(context))
    frames = {}
    for time_us, image in zip(span.centres(count), images, strict=True):
        bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
        _, jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
        index = media.frame_index_at(time_us)
        # A frame that came on screen before the span is given the span's start as its time.
        shown_us = max(int(media.frame_times_us[index]), span.start_us)
        frames[index] = JpegFrame(shown_us, jpeg.tobytes())
    return tuple(frames.values())


def _to_draft(span: Span, completion: Completion) -> Draft:
    text = normalize_whitespace(completion.text)
    tokens = tuple(re.sub(r"\s+", " ", token) for token in completion.tokens)
    trace = Trace(key_frames_us=tuple(completion.frames_us), cut_off=completion.cut_off)
    if not tokens or "".join(tokens) != text:
        return Draft(span, text, score=None, trace=trace)
    probabilities = tuple(completion.probabilities)
    score = geometric_mean(probabilities) if all(probabilities) else 0.0
    return Draft(span, text, score, replace(trace, tokens=tokens, probabilities=probabilities))
