"""A captioner that names the strongest primary colour of each event."""

from collections.abc import Iterator, Sequence

from dvcapp.api import CaptionContext, CaptionerBackend, LoadContext, Span

COLOURS = "red", "green", "blue"


class ColourCaptioner:
    def __init__(self, context: LoadContext) -> None:
        # A real model would import torch here, and load its weights onto `context.device`.
        self.subject = context.location or "picture"

    def caption(self, spans: Sequence[Span], context: CaptionContext) -> Iterator[str]:
        for span in spans:
            frames = context.frames(span, count=3, size=(32, 32))  # each is [height, width, RGB]
            strengths = sum(frame.mean(axis=(0, 1)) for frame in frames)
            yield f"The {self.subject} is mostly {COLOURS[strengths.argmax()]}."


BACKEND = CaptionerBackend(
    title="Strongest colour",
    load=ColourCaptioner,
    location_help="the noun that captions begin with",
    identify=lambda location: "version 1",  # change it whenever the captions would change
)
