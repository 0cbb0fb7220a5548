"""Transcripts of the speech in a video."""

from dataclasses import dataclass

from dvcapp.core.time import Span


@dataclass(frozen=True)
class Utterance:
    """One stretch of transcribed speech."""

    span: Span
    text: str


@dataclass(frozen=True)
class Transcript:
    """The speech in a video, as far as it has been transcribed."""

    utterances: tuple[Utterance, ...] = ()  # in time order, and never overlapping
    transcribed_us: int = 0  # how far into the video the transcript reaches

    def text_during(self, span: Span) -> str:
        """Join the utterances that lie mostly inside `span`, or that fill most of it."""
        return " ".join(
            utterance.text
            for utterance in self.utterances
            if _share_half_of_shorter(utterance.span, span)
        )


def _share_half_of_shorter(first: Span, second: Span) -> bool:
    # Unlike `Span.overlap_us`, this is negative for spans that lie apart. That keeps a span of
    # zero length from matching everything.
    shared_us = min(first.end_us, second.end_us) - max(first.start_us, second.start_us)
    return 2 * shared_us >= min(first.length_us, second.length_us)
