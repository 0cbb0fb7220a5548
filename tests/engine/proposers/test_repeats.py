"""Joining neighbouring drafts that read alike, and the score that counts extra proposals."""

import pytest
from helpers import draft, span

from dvcapp.engine.proposers.change_points import ChangePointConfig
from dvcapp.engine.proposers.repeats import join_repeats
from dvcapp.scoring.proposals import one_to_one_score


def joined(*drafts, new_text="Seen whole."):
    results = join_repeats(
        [draft(*each) for each in drafts], lambda whole: draft(*whole.seconds, new_text)
    )
    return [(*each.span.seconds, each.text) for each in results]


def test_a_run_of_repeats_is_captioned_afresh_as_one_event():
    drafts = (0, 2, "A car drives."), (2, 5, "The car drives."), (5, 6, "a car drives")
    assert joined(*drafts, (6, 9, "A dog barks.")) == [
        (0, 6, "Seen whole."),
        (6, 9, "A dog barks."),
    ]
    assert joined(*drafts) == [(0, 6, "Seen whole.")]


def test_a_joined_event_goes_on_joining():
    drafts = (0, 2, "A car stops."), (2, 5, "A car stops."), (5, 6, "A car drives.")
    assert joined(*drafts, new_text="A car drives.") == [(0, 6, "A car drives.")]


@pytest.mark.parametrize(
    "drafts",
    [
        [],
        [(0, 2, "A man walks in."), (2, 4, "A man walks out.")],
        [(0, 2, "A man walks."), (3, 4, "A man walks.")],
        [(0, 2, "A man walks."), (2, 3, "An empty room."), (3, 4, "A man walks.")],
    ],
)
def test_other_drafts_are_left_alone(drafts):
    assert joined(*drafts) == drafts


def test_asking_for_more_events_switches_joining_off():
    usual = ChangePointConfig()
    assert usual.joins_repeats
    assert usual.with_granularity(-1).joins_repeats
    assert not usual.with_granularity(1).joins_repeats
    assert not usual.with_longer_events().joins_repeats


def test_the_one_to_one_score_charges_for_each_extra_proposal():
    events = [span(0, 4), span(4, 8)]
    assert one_to_one_score(events, events) == 1
    assert one_to_one_score([*events, span(0, 8)], events) == pytest.approx(2 * 2 / 5)
    assert one_to_one_score([span(0, 8)], events) == pytest.approx(2 * 0.5 / 3)
    assert one_to_one_score([], events) == 0
