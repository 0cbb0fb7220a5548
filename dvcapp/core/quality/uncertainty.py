"""Signs that a draft may be wrong, which tell an annotator where to look first."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from dvcapp.core.annotation.intervals import find_gaps
from dvcapp.core.annotation.records import Draft, Event, EventStatus
from dvcapp.core.text import is_unspaced, split_words
from dvcapp.core.time import SECOND_US
from dvcapp.core.traces.words import trace_words

LOW_WORD_PROBABILITY = 0.2  # chosen on validation clips; see docs/model.md

_LOW_DRAFT_SCORE = 0.38  # see docs/model.md
_LONG_GAP_US = 10 * SECOND_US
_MIN_CONTENT_WORD_CHARS = 3
_STOP_WORDS = {"and", "are", "from", "her", "his", "its", "that", "the", "their", "with"}


@dataclass(frozen=True)
class Uncertainty:
    """The reasons to doubt a video's unreviewed drafts, and the lowest score among them."""

    reasons: tuple[str, ...] = ()
    min_score: float | None = None

    @property
    def sort_key(self) -> tuple[int, float]:
        """A key that sorts the most uncertain first: by the number of reasons, then by score."""
        score = math.inf if self.min_score is None else self.min_score
        return -len(self.reasons), score

    def __str__(self) -> str:
        if self.reasons:
            return ", ".join(self.reasons)
        if self.min_score is not None:
            return f"word probability {self.min_score:.2f}"
        return ""


def content_word_probabilities(draft: Draft) -> Iterator[tuple[slice, float]]:
    """Yield each content word's position in the caption's text, and the word's probability."""
    trace = draft.trace
    for word in trace_words(trace):
        if _is_content_word(word.text.lower()):
            end = len("".join(trace.tokens[: word.token_slice.stop]))
            probability = math.prod(trace.probabilities[word.token_slice])
            yield slice(end - len(word.text), end), probability


def low_probability_words(draft: Draft) -> list[slice]:
    """Return the positions in the caption's text of the content words that are least certain."""
    return [
        position
        for position, probability in content_word_probabilities(draft)
        if probability < LOW_WORD_PROBABILITY
    ]


def draft_warnings(draft: Draft) -> list[str]:
    """Return a short label for each reason to doubt a draft."""
    warnings = []
    if draft.trace.cut_off:
        warnings.append("cut off")
    if _repeats_words(draft.text):
        warnings.append("repeated words")
    if draft.score is not None and draft.score < _LOW_DRAFT_SCORE:
        warnings.append("low probability")
    return warnings


class UncertaintyTally:
    """The warnings and scores of a video's unreviewed drafts, counted one event at a time."""

    def __init__(self) -> None:
        self._warnings: Counter[str] = Counter()
        self._scores: Counter[float] = Counter()

    def count(self, event: Event, step: int) -> None:
        """Add an event with a `step` of 1, or take it away with -1."""
        if event.draft is None or event.status is not EventStatus.DRAFT:
            return
        for warning in draft_warnings(event.draft):
            self._warnings[warning] += step
        if event.draft.score is not None:
            self._scores[event.draft.score] += step

    def assess(self, events: Sequence[Event], duration_us: int, *, drafted: bool) -> Uncertainty:
        """Return what `assess_uncertainty` does, given the events that have been counted."""
        reasons = sorted(warning for warning, count in self._warnings.items() if count)
        if drafted and find_gaps(events, duration_us, min_length_us=_LONG_GAP_US):
            reasons.append("long gap")
        scores = [score for score, count in self._scores.items() if count]
        return Uncertainty(tuple(reasons), min_score=min(scores, default=None))


def assess_uncertainty(events: Sequence[Event], duration_us: int, *, drafted: bool) -> Uncertainty:
    """Assess the unreviewed drafts of a video.

    A long gap between events counts as a reason only once the whole video is `drafted`.
    """
    tally = UncertaintyTally()
    for event in events:
        tally.count(event, 1)
    return tally.assess(events, duration_us, drafted=drafted)


def _repeats_words(text: str) -> bool:
    """Return whether a content word occurs twice anywhere, or any word twice in a row."""
    words = split_words(text)
    content_words = [word for word in words if _is_content_word(word)]
    if len(set(content_words)) < len(content_words):
        return True
    # A doubled character is usual in Chinese and Japanese.
    return any(word == next_word and not is_unspaced(word) for word, next_word in pairwise(words))


def _is_content_word(word: str) -> bool:
    return len(word) >= _MIN_CONTENT_WORD_CHARS and word not in _STOP_WORDS
