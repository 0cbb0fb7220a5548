"""What a captioner must do."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from dvcapp.core.annotation.prompt_context import Hints
from dvcapp.core.annotation.records import Draft
from dvcapp.core.progress import Reporter
from dvcapp.core.time import Span
from dvcapp.core.traces.trials import Trial
from dvcapp.media.probe import Media


class Captioner(Protocol):
    """Its methods write drafts as they are asked for. Only stages before that are shown."""

    provenance: dict[str, object]

    def caption(
        self, media: Media, spans: Sequence[Span], hints: Hints, reporter: Reporter, /
    ) -> Iterator[Draft]:
        """Return a draft for each span, in start order."""

    def attempt(
        self, media: Media, trial: Trial, hints: Hints, reporter: Reporter, /
    ) -> Iterator[Draft]:
        """Return a draft for each of the trial's spans, with all of its attention."""

    def others(
        self, media: Media, span: Span, known: Sequence[str], hints: Hints, reporter: Reporter, /
    ) -> Iterator[Draft]:
        """Return captions for one span that differ from those `known`."""
