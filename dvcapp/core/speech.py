"""What is said in a video."""

from dataclasses import dataclass

from dvcapp.core.time import Span


@dataclass(frozen=True)
class Utterance:
    span: Span
    text: str


@dataclass(frozen=True)
class Transcript:
    utterances: tuple[Utterance, ...] = ()  # in time order, and never overlapping
    transcribed_us: int = 0  # how far into the video it goes

    def text_during(self, span: Span) -> str:
        """Return the utterances that lie mostly in `span`, or that fill most of it."""

        def belongs(own: Span) -> bool:
            shared_us = min(own.end_us, span.end_us) - max(own.start_us, span.start_us)
            return 2 * shared_us >= min(own.length_us, span.length_us)

        return " ".join(each.text for each in self.utterances if belongs(each.span))
