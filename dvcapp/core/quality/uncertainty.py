"""Why a draft, or a video's drafts, may be wrong."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from dvcapp.core.annotation.intervals import gaps
from dvcapp.core.annotation.records import Draft, Event, Status
from dvcapp.core.time import SECOND_US
from dvcapp.core.traces.words import words_of

_LOW_SCORE = 0.38  # the default model's lowest fifth; see docs/model.md
LOW_WORD = 0.2  # chosen on val clips; see docs/model.md
_LONG_GAP_US = 10 * SECOND_US
_SMALL_WORDS = {"and", "are", "from", "her", "his", "its", "that", "the", "their", "with"}


@dataclass(frozen=True)
class Doubt:
    reasons: tuple[str, ...] = ()
    least_score: float | None = None  # among the undecided drafts

    @property
    def rank(self) -> tuple[int, float]:
        """Sorts the most doubtful first."""
        return -len(self.reasons), 2 if self.least_score is None else self.least_score

    def __str__(self) -> str:
        if self.reasons or self.least_score is None:
            return ", ".join(self.reasons)
        return f"word probability {self.least_score:.2f}"


def weighty_words(draft: Draft) -> Iterator[tuple[slice, float]]:
    """Yield where each word that carries meaning stands in the caption, and its probability."""
    trace = draft.trace
    for word in words_of(trace):
        if _is_weighty(word.text.lower()):
            stop = len("".join(trace.tokens[: word.part.stop]))
            yield slice(stop - len(word.text), stop), math.prod(trace.probabilities[word.part])


def doubtful_words(draft: Draft) -> list[slice]:
    return [place for place, probability in weighty_words(draft) if probability < LOW_WORD]


def _is_weighty(word: str) -> bool:
    return len(word) > 2 and word not in _SMALL_WORDS


def faults(draft: Draft) -> list[str]:
    words = re.findall(r"[\w']+", draft.text.lower())
    weighty = list(filter(_is_weighty, words))
    found = {
        "cut off": draft.trace.cut_off,
        "repeated words": len(set(weighty)) < len(weighty)
        or any(a == b for a, b in pairwise(words)),
        "low probability": draft.score is not None and draft.score < _LOW_SCORE,
    }
    return [fault for fault, present in found.items() if present]


def doubt_of(events: Sequence[Event], duration_us: int, *, drafted: bool) -> Doubt:
    """Judge the undecided drafts. Gaps count only once the whole video is `drafted`."""
    drafts = [e.draft for e in events if e.draft and e.status is Status.DRAFT]
    reasons = sorted({fault for draft in drafts for fault in faults(draft)})
    if drafted and gaps(events, duration_us, _LONG_GAP_US):
        reasons.append("long gap")
    scores = (draft.score for draft in drafts if draft.score is not None)
    return Doubt(tuple(reasons), min(scores, default=None))
