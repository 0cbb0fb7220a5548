from itertools import combinations

import pytest
from helpers import draft, span
from hypothesis import given
from hypothesis import strategies as st

from dvcapp.core.annotation.intervals import assign_lanes, find_gaps, following_event
from dvcapp.core.annotation.records import Event, EventStatus
from dvcapp.core.quality.uncertainty import assess_uncertainty, draft_warnings
from dvcapp.core.text import Replacement, word_diff
from dvcapp.core.time import Span


def event(start, end, status=EventStatus.DRAFT):
    return Event(f"{start}-{end}", span(start, end), "Text.", status, draft(start, end, "Text."))


def test_events_that_contain_others_get_lower_lanes():
    assert assign_lanes([span(0, 9), span(0, 4), span(4, 8), span(3, 8)]) == [2, 0, 0, 1]


@given(st.lists(st.builds(Span, st.integers(0, 30), st.integers(0, 30)), max_size=30))
def test_no_two_spans_in_a_lane_overlap(spans):
    for (a, lane_a), (b, lane_b) in combinations(zip(spans, assign_lanes(spans), strict=True), 2):
        assert lane_a != lane_b or not a.overlap_us(b)


def test_gaps_ignore_rejected_events_and_slivers():
    events = [event(1, 6), event(2, 3), event(6.1, 8), event(8, 20, EventStatus.REJECTED)]
    assert find_gaps(events, 20_000_000) == [span(0, 1), span(8, 20)]
    assert assess_uncertainty(events, 20_000_000, drafted=True).reasons == ("long gap",)
    assert assess_uncertainty(events, 20_000_000, drafted=False).reasons == ()


def test_the_following_event_is_the_next_of_the_same_scale():
    events = [event(0, 4), event(0, 20), event(2, 3), event(4, 8), event(4, 30), event(20, 40)]
    assert following_event(events[0], events) == events[3]
    assert following_event(events[1], events) == events[5]
    assert following_event(events[5], events) is None


@pytest.mark.parametrize(
    ("text", "warnings"),
    [
        ("The man and the dog are in the park with a ball.", []),
        ("A man is talking to a man.", ["repeated words"]),
        ("He is is here.", ["repeated words"]),
    ],
)
def test_repeated_words(text, warnings):
    assert draft_warnings(draft(0, 1, text)) == warnings


@pytest.mark.parametrize(
    ("replacement", "expected"),
    [
        (Replacement("oar", "paddle"), "Paddle, board and paddle (1+1)."),
        (Replacement("oar", "paddle", match_case=True), "Oar, board and paddle (1+1)."),
        (Replacement("oar", "x", whole_words=False), "X, bxd and x (1+1)."),
        (Replacement("(1+1)", r"\1"), r"Oar, board and oar \1."),
        (Replacement("board", ""), "Oar, and oar (1+1)."),
        (Replacement("boar", "x"), None),
        (Replacement(" ", "x"), None),
    ],
)
def test_replacing_is_literal(replacement, expected):
    assert replacement.apply("Oar, board and oar (1+1).") == expected


def test_the_diff_compares_whole_words():
    assert word_diff("A man rows.", "A woman rows away.") == [
        ("same", " A"),
        ("removed", " man"),
        ("added", " woman"),
        ("same", " rows"),
        ("added", " away"),
        ("same", "."),
    ]
