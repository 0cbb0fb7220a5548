"""How well a video's frames support its captions, as `dvcapp verify` measures it."""

from collections.abc import Mapping
from dataclasses import dataclass

from dvcapp.core.time import Span

# docs/verify.md says how often right and wrong captions fall below these.
LOW_SUPPORT = 0.25
LOW_WORD_SUPPORT = 0.5
VERY_LOW_WORD_SUPPORT = 0.1

# All that a result depends on, besides the video. Equal captions of two annotators share one.
CaptionKey = tuple[Span, str]


@dataclass(frozen=True)
class WordSupport:
    """How well the frames of a caption's span show one of its words, from 0 to 1."""

    word: str
    start: int  # its position in the caption, in characters
    support: float

    @property
    def position(self) -> slice:
        return slice(self.start, self.start + len(self.word))

    def __str__(self) -> str:
        return f"{self.word} {self.support:.2f}"


@dataclass(frozen=True)
class CaptionSupport:
    """The result of verifying one caption against the frames of its span."""

    span: Span
    text: str
    support: float  # from 0 to 1; at 0.5, its own video and an unrelated one are equally likely
    least_supported_words: tuple[WordSupport, ...] = ()  # a few, the least supported first
    better_span: Span | None = None  # another stretch of the video that it fits clearly better

    @property
    def key(self) -> CaptionKey:
        return self.span, self.text

    @property
    def marked_words(self) -> list[WordSupport]:
        """The least supported word, followed by any others that are probably not shown."""
        return self.unseen_words or list(self.least_supported_words[:1])

    @property
    def unseen_words(self) -> list[WordSupport]:
        """The words that the frames probably do not show, the least supported first."""
        return [word for word in self.least_supported_words if word.support < LOW_WORD_SUPPORT]

    @property
    def doubt(self) -> str | None:
        """The reason why someone should look at the caption again, if there is one."""
        if self.support < LOW_SUPPORT:
            return f"support {self.support:.2f}"
        words = self.least_supported_words
        if words and words[0].support < VERY_LOW_WORD_SUPPORT:
            return f"“{words[0].word}” not seen"
        if self.better_span is not None:
            return f"fits {self.better_span} better"
        return None


SupportByCaption = Mapping[CaptionKey, CaptionSupport]
