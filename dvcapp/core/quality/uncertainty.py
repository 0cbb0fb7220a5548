"""Why a draft, or a video's drafts, may be wrong."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from dvcapp.core.annotation.intervals import find_gaps
from dvcapp.core.annotation.records import Draft, Event, EventStatus
from dvcapp.core.time import SECOND_US
from dvcapp.core.traces.words import trace_words

_LOW_SCORE = 0.38  # the default model's lowest fifth; see docs/model.md
LOW_WORD_PROBABILITY = 0.2  # chosen on val clips; see docs/model.md
_LONG_GAP_US = 10 * SECOND_US
_SMALL_WORDS = {"and", "are", "from", "her", "his", "its", "that", "the", "their", "with"}


@dataclass(frozen=True)
class Uncertainty:
    reasons: tuple[str, ...] = ()
    min_score: float | None = None  # among the undecided drafts

    @property
    def sort_key(self) -> tuple[int, float]:
        """Sorts the most doubtful first."""
        return -len(self.reasons), 2 if self.min_score is None else self.min_score

    def __str__(self) -> str:
        if self.reasons or self.min_score is None:
            return ", ".join(self.reasons)
        return f"word probability {self.min_score:.2f}"


def content_word_probabilities(draft: Draft) -> Iterator[tuple[slice, float]]:
    """Yield where each word that carries meaning stands in the caption, and its probability."""
    trace = draft.trace
    for word in trace_words(trace):
        if _is_weighty(word.text.lower()):
            stop = len("".join(trace.tokens[: word.token_slice.stop]))
            yield (
                slice(stop - len(word.text), stop),
                math.prod(trace.probabilities[word.token_slice]),
            )


def low_probability_words(draft: Draft) -> list[slice]:
    return [
        place
        for place, probability in content_word_probabilities(draft)
        if probability < LOW_WORD_PROBABILITY
    ]


def _is_weighty(word: str) -> bool:
    return len(word) > 2 and word not in _SMALL_WORDS


def draft_warnings(draft: Draft) -> list[str]:
    words = re.findall(r"[\w']+", draft.text.lower())
    weighty = list(filter(_is_weighty, words))
    found = {
        "cut off": draft.trace.cut_off,
        "repeated words": len(set(weighty)) < len(weighty)
        or any(a == b for a, b in pairwise(words)),
        "low probability": draft.score is not None and draft.score < _LOW_SCORE,
    }
    return [fault for fault, present in found.items() if present]


def assess_uncertainty(events: Sequence[Event], duration_us: int, *, drafted: bool) -> Uncertainty:
    """Judge the undecided drafts. Gaps count only once the whole video is `drafted`."""
    drafts = [e.draft for e in events if e.draft and e.status is EventStatus.DRAFT]
    reasons = sorted({fault for draft in drafts for fault in draft_warnings(draft)})
    if drafted and find_gaps(events, duration_us, _LONG_GAP_US):
        reasons.append("long gap")
    scores = (draft.score for draft in drafts if draft.score is not None)
    return Uncertainty(tuple(reasons), min(scores, default=None))
