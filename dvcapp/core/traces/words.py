"""Group the subword tokens of a trace into the words that people read."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from dvcapp.core.annotation.records import Trace
from dvcapp.core.text import is_unspaced


@dataclass(frozen=True)
class TracedWord:
    """A word or a punctuation mark of a traced caption, with its α values."""

    text: str
    alphas: tuple[float, ...]  # for each layer, the mean over the word's tokens
    token_count: int
    first_token: int  # an index into the trace's tokens

    @property
    def token_slice(self) -> slice:
        return slice(self.first_token, self.first_token + self.token_count)


def trace_words(trace: Trace) -> list[TracedWord]:
    """Group a trace's tokens into words, each of which starts at a space.

    Full stops and commas are kept apart, so that they do not dilute the α of the word before. In
    a script without spaces, each token is a word.
    """
    starts = [
        index
        for index, token in enumerate(trace.tokens)
        if index == 0 or token.startswith(" ") or token in (".", ",") or is_unspaced(token)
    ]
    return [
        TracedWord(
            text="".join(trace.tokens[start:stop]).strip(),
            alphas=tuple(fmean(layer.alpha[start:stop]) for layer in trace.layers),
            token_count=stop - start,
            first_token=start,
        )
        for start, stop in pairwise([*starts, len(trace.tokens)])
    ]
