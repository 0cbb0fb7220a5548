"""A trace's tokens, gathered into the words that people read."""

from dataclasses import dataclass
from statistics import fmean

from dvcapp.core.annotation.records import Trace


@dataclass(frozen=True)
class TracedWord:
    text: str
    alphas: tuple[float, ...]  # per layer, the mean over the word's tokens
    token_count: int
    first_token: int  # of its tokens

    @property
    def token_slice(self) -> slice:
        return slice(self.first_token, self.first_token + self.token_count)


def trace_words(trace: Trace) -> list[TracedWord]:
    """Split at spaces. Closing punctuation stays apart, so it does not dilute a word's α."""
    starts = [n for n, t in enumerate(trace.tokens) if n == 0 or t[:1] == " " or t in (".", ",")]
    return [
        TracedWord(
            "".join(trace.tokens[first:stop]).strip(),
            tuple(fmean(layer.alpha[first:stop]) for layer in trace.layers),
            stop - first,
            first,
        )
        for first, stop in zip(starts, [*starts[1:], len(trace.tokens)], strict=False)
    ]
