"""Settle a case by the vote of its annotators."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from dvcapp.core.annotation.fields import fields_key
from dvcapp.core.annotation.records import FieldValue
from dvcapp.core.quality.adjudication import AdjudicationItem, CandidateEvent
from dvcapp.core.text import split_words
from dvcapp.core.time import SECOND_US, Span

DEFAULT_TOLERANCE_US = SECOND_US // 2
MAJORITY_RULE = (
    "A version has the majority when more than half of the case's annotators agree on it, and "
    '"no event here" is a version too. Two versions agree if their words, ignoring case and '
    "punctuation, and their fields are the same, and their starts and ends are within the "
    "tolerance. If no whole version has the majority, the start, the end, the caption and each "
    "field are voted on separately, and each needs more than half."
)

Version = list[CandidateEvent]  # what one annotator has kept in a case; it may be nothing
_Ballot = TypeVar("_Ballot")


def find_majority(case: AdjudicationItem, tolerance_us: int) -> Version | None:
    """Return the events that win a case by `MAJORITY_RULE`, or None if nothing wins.

    Every time and every caption in the result is one that an annotator gave.
    """
    versions = [case.candidates_of(name) for name in case.events_by_annotator]
    if case.is_unanimous:
        return versions[0]
    versions = [_in_order(version) for version in versions]
    quorum = len(versions) // 2 + 1
    edited = {(event.span, event.text) for event in case.events} - {
        (draft.span, draft.text) for draft in case.drafts
    }
    # Among versions that are equally good, one that someone took the trouble to correct wins.
    versions.sort(key=lambda version: not any((each.span, each.text) in edited for each in version))

    def agree(first: Version, second: Version) -> bool:
        return versions_agree(first, second, tolerance_us)

    winner = _elect(versions, quorum, agree, _version_distance)
    if winner is not None:
        return winner
    [(count, voter_count)] = Counter(map(len, versions)).most_common(1)
    if voter_count < quorum:
        return None
    rows = zip(*(version for version in versions if len(version) == count), strict=True)
    elected = [_elect_by_parts(row, quorum, tolerance_us) for row in rows]
    return None if None in elected else [event for event in elected if event is not None]


def versions_agree(first: Version, second: Version, tolerance_us: int) -> bool:
    """Return whether two versions have the same words and fields at about the same times."""
    if len(first) != len(second):
        return False
    return all(
        _events_agree(one, other, tolerance_us)
        for one, other in zip(_in_order(first), _in_order(second), strict=True)
    )


def _in_order(version: Version) -> Version:
    return sorted(version, key=lambda event: (event.track, event.span))


def _events_agree(first: CandidateEvent, second: CandidateEvent, tolerance_us: int) -> bool:
    allowed_us = _allowed_gap_us([first, second], tolerance_us)
    return (
        abs(first.span.start_us - second.span.start_us) <= allowed_us
        and abs(first.span.end_us - second.span.end_us) <= allowed_us
        and first.track == second.track
        and _have_same_words(first, second)
        and fields_key(first.fields) == fields_key(second.fields)
    )


def _allowed_gap_us(events: Sequence[CandidateEvent], tolerance_us: int) -> int:
    """Return the tolerance, but at most half an event, so that events which agree overlap."""
    return max(0, min(tolerance_us, *(event.span.length_us // 2 for event in events)))


def _have_same_words(first: CandidateEvent, second: CandidateEvent) -> bool:
    return first.text == second.text or split_words(first.text) == split_words(second.text)


def _version_distance(first: Version, second: Version) -> tuple[int, int]:
    """Return how many captions differ at all between two versions, and how far their times do."""
    pairs = list(zip(first, second, strict=True))
    starts_us = sum(abs(one.span.start_us - other.span.start_us) for one, other in pairs)
    ends_us = sum(abs(one.span.end_us - other.span.end_us) for one, other in pairs)
    return sum(one.text != other.text for one, other in pairs), starts_us + ends_us


def _elect(
    ballots: Sequence[_Ballot],
    quorum: int,
    agree: Callable[[_Ballot, _Ballot], bool],
    distance: Callable[[_Ballot, _Ballot], tuple[int, ...]] = lambda first, second: (),
) -> _Ballot | None:
    """Return the ballot that the most agree with, if they reach the quorum.

    A tie goes to the ballot that is nearest to its supporters, and then to the first.
    """

    def rank(ballot: _Ballot) -> tuple[int, ...]:
        distances = [distance(ballot, other) for other in ballots if agree(ballot, other)]
        return -len(distances), *map(sum, zip(*distances, strict=True))

    best = min(ballots, key=rank)
    supporter_count = sum(agree(best, other) for other in ballots)
    return best if supporter_count >= quorum else None


def _elect_by_parts(
    events: Sequence[CandidateEvent], quorum: int, tolerance_us: int
) -> CandidateEvent | None:
    """Vote on each part of several annotators' versions of one event."""
    allowed_us = _allowed_gap_us(events, tolerance_us)
    start_us = _elect_time([event.span.start_us for event in events], quorum, allowed_us)
    end_us = _elect_time([event.span.end_us for event in events], quorum, allowed_us)
    worded = _elect(events, quorum, _have_same_words, lambda a, b: (a.text != b.text,))
    placed = _elect(events, quorum, lambda first, second: first.track == second.track)
    if start_us is None or end_us is None or end_us <= start_us or not worded or not placed:
        return None
    fields: dict[str, FieldValue] = {}
    for name in dict.fromkeys(name for event in events for name in event.fields):
        ballots = [{name: each.fields[name]} if name in each.fields else {} for each in events]
        value = _elect(ballots, quorum, lambda a, b: fields_key(a) == fields_key(b))
        if value is None:
            return None
        fields |= value
    return replace(worded, span=Span(start_us, end_us), track=placed.track, fields=fields)


def _elect_time(times_us: Sequence[int], quorum: int, allowed_us: int) -> int | None:
    return _elect(
        times_us,
        quorum,
        agree=lambda first, second: abs(first - second) <= allowed_us,
        distance=lambda first, second: (abs(first - second),),
    )
