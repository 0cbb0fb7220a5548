"""The interface that every captioner implements."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.annotation.records import Draft
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import Span
from dvcapp.core.traces.trials import Trial
from dvcapp.media.probe import MediaInfo


class Captioner(Protocol):
    """A captioner writes drafts for spans of a video.

    Each method returns a lazy iterator, so that a draft can be shown while the next is being
    written. Progress stages that a method reports before it returns are shown to the user. After
    that, the user sees the count of drafts, and a report serves only to notice cancellation.
    """

    provenance: dict[str, object]  # what each run records about the model, as plain JSON data

    def caption(
        self,
        media: MediaInfo,
        spans: Sequence[Span],
        prompt_context: PromptContext,
        reporter: ProgressReporter,
        /,
    ) -> Iterator[Draft]:
        """Return a draft for each span, in start order."""

    def trace(
        self,
        media: MediaInfo,
        trial: Trial,
        prompt_context: PromptContext,
        reporter: ProgressReporter,
        /,
    ) -> Iterator[Draft]:
        """Return a draft for each of the trial's spans, with its attention at full resolution."""

    def suggest(
        self,
        media: MediaInfo,
        span: Span,
        known_captions: Sequence[str],
        prompt_context: PromptContext,
        reporter: ProgressReporter,
        /,
    ) -> Iterator[Draft]:
        """Return drafts for one span that differ from `known_captions` and from each other."""
