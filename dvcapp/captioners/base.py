"""The description of a kind of captioner, which built-in captioners and plug-ins both use.

`dvcapp.api` exports `CaptionerBackend`, `LoadContext` and `CaptionContext`, so their public names
must keep working.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from dvcapp.core.annotation.records import Draft
from dvcapp.core.time import Span

if TYPE_CHECKING:  # NumPy would make `dvcapp.api` slow to import
    import numpy as np
    from numpy.typing import NDArray


class LoadContext(Protocol):
    """What a captioner is told when it is loaded."""

    @property
    def location(self) -> str:
        """The text after the colon in `--model NAME:LOCATION`, as it was typed. It may be empty."""

    @property
    def device(self) -> str:
        """The name of the torch device to run on, such as "cpu" or "cuda:1"."""

    def warn(self, message: str) -> None:
        """Tell the user something that does not stop the job."""


class CaptionContext(Protocol):
    """What a captioner can ask about the video that it is captioning.

    The topic, the glossary and the speech are empty unless its backend supports prompt context.
    The prompt, the language and the frame count are the defaults unless it supports prompts.
    """

    @property
    def path(self) -> Path:
        """The video's file."""

    @property
    def topic(self) -> str:
        """What the project's videos are about."""

    @property
    def glossary(self) -> tuple[str, ...]:
        """The terms that the project's captions should use."""

    @property
    def frames_per_event(self) -> int:
        """How many frames the project wants a model to see, or 0 to leave that to the captioner."""

    def instruction(self, span: Span) -> str:
        """Return the project's prompt for a span, with its topic, glossary, speech and language."""

    def frames(
        self, span: Span, count: int, size: tuple[int, int] | None = None
    ) -> "list[NDArray[np.uint8]]":
        """Return the frames at the times `span.centres(count)`, as upright RGB arrays.

        Each is [height, width, 3]. They are scaled to `size`, (width, height), if it is given.
        """

    def speech(self, span: Span) -> str:
        """Return what is said during a span, if the project gives captioners a transcript."""

    def warn(self, message: str) -> None:
        """Tell the user something that does not stop the job."""


class Captioner(Protocol):
    """A loaded model. `CaptionerBackend` lists the methods that it may have besides this one."""

    def caption(self, spans: Sequence[Span], context: CaptionContext, /) -> Iterable[str | Draft]:
        """Yield one caption for each span, in the same order. The spans are sorted by start.

        Each is saved and shown as soon as it is yielded. Plug-ins yield text. A built-in
        captioner may yield a `Draft`, which also has a score and a trace.
        """


@dataclass(frozen=True, kw_only=True)
class CaptionerBackend:
    """A kind of captioner: how to load it, what identifies it, and what it can do.

    The window reads this description, so the module that defines it should import torch and other
    large libraries only inside `load`.

    Attributes:
        title: The name that the model dialog shows.
        load: Returns the captioner, and is called in the model process. It is a class or a
            function, or else its "module:attribute", which is imported only in that process.
        location_help: What LOCATION is in `--model NAME:LOCATION`, such as "a folder of weights".
            None means that the backend takes no location.
        identify: Given the location, returns a text that changes whenever the captions would, such
            as a version or a hash of the weights. Runs record it, and it decides whether a video
            is already drafted. It may raise `UserError` to refuse the location.
        supports_suggestions: Whether the captioner has `suggest(span, known_captions, context)`,
            which yields other captions for one span.
        supports_prompt_context: Whether it uses the context's topic, glossary or speech.
        supports_prompts: Whether it follows the context's `instruction` and `frames_per_event`.
        supports_proposals: Whether it has `answer(questions, context)`, with which it can be asked
            for a video's events. The types that this needs are not public.
        supports_fields: Whether it has `draft_fields(requests, context)`, whose types are not
            public. Without that, one that supports proposals is asked for fields through `answer`.
        supports_tracing: Whether it records α, and has `trace(trial, context)` for teacher forcing
            and ablations. The types that this needs are not public.
        supports_finetuning: Whether dvcapp can fine-tune its checkpoints on corrections.
    """

    title: str
    load: Callable[[LoadContext], Captioner] | str
    location_help: str | None = None
    identify: Callable[[str], str] | None = None
    supports_suggestions: bool = False
    supports_prompt_context: bool = False
    supports_prompts: bool = False
    supports_proposals: bool = False
    supports_fields: bool = False
    supports_tracing: bool = False
    supports_finetuning: bool = False
