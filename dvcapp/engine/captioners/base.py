"""What a captioner must do."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.annotation.records import Draft
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import Span
from dvcapp.core.traces.trials import Trial
from dvcapp.media.probe import MediaInfo


class Captioner(Protocol):
    """Its methods write drafts as they are asked for. Only stages before that are shown."""

    provenance: dict[str, object]

    def caption(
        self,
        media: MediaInfo,
        spans: Sequence[Span],
        hints: PromptContext,
        reporter: ProgressReporter,
        /,
    ) -> Iterator[Draft]:
        """Return a draft for each span, in start order."""

    def trace(
        self, media: MediaInfo, trial: Trial, hints: PromptContext, reporter: ProgressReporter, /
    ) -> Iterator[Draft]:
        """Return a draft for each of the trial's spans, with all of its attention."""

    def suggest(
        self,
        media: MediaInfo,
        span: Span,
        known: Sequence[str],
        hints: PromptContext,
        reporter: ProgressReporter,
        /,
    ) -> Iterator[Draft]:
        """Return captions for one span that differ from those `known`."""
