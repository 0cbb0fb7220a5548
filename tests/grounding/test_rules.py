"""The rules by which frames' scores become moments, and the index that they come from."""

import numpy as np
import pytest
from helpers import span, write_video
from hypothesis import given
from hypothesis import strategies as st

from dvcapp.core.progress import CancelledError, NullReporter
from dvcapp.core.time import Span
from dvcapp.engine.grounding.indexing import build_index
from dvcapp.grounding.calibration import pool_frames, probability
from dvcapp.grounding.index import VideoIndex, load_index
from dvcapp.grounding.moments import best_moments
from dvcapp.grounding.words import content_words
from dvcapp.media.probe import probe


def slots_of(logits):
    return [(each.slots.start, each.slots.stop) for each in best_moments(np.array(logits, float))]


def test_several_good_frames_beat_one_that_is_a_little_better():
    assert slots_of([0, 6, 0, 0, 0, 5, 5, 5, 5, 0, 0, 0]) == [(5, 9), (1, 2)]


def test_a_moment_covers_a_long_steady_stretch():
    assert slots_of([0] * 20 + [5] * 100 + [0] * 20) == [(20, 120)]


def test_a_video_that_never_changes_is_one_moment_with_its_own_score():
    [moment] = best_moments(np.full(50, 3.0))
    assert moment == (slice(0, 50), pytest.approx(3))


@given(st.lists(st.floats(-20, 20), min_size=1, max_size=80))
def test_moments_never_touch_and_come_best_first(logits):
    moments = list(best_moments(np.array(logits)))
    scores = [moment.logit for moment in moments]
    assert scores == sorted(scores, reverse=True)
    assert scores[0] <= max(logits) + 1e-6
    edges = [edge for slots in sorted(slots_of(logits)) for edge in slots]
    assert edges == sorted(set(edges))
    assert 0 <= edges[0] < edges[-1] <= len(logits)


def test_pooling_favours_the_best_frames_and_ignores_the_length():
    logits = np.array([4.0, -4.0])
    assert 3 < pool_frames(logits) < 4
    assert pool_frames(np.tile(logits, 50)) == pytest.approx(pool_frames(logits))
    assert (probability(-1e6), probability(0), probability(1e6)) == (0, 0.5, 1)


@given(st.integers(40_000, 10**8), st.integers(-(10**6), 10**8), st.integers(0, 10**8))
def test_the_slots_of_a_span_are_those_whose_frames_it_holds(duration_us, start_us, length_us):
    index = VideoIndex(duration_us, 0, np.zeros((0, 0), np.float16))
    event = Span(start_us, start_us + length_us)
    times_us = index.frame_times_us()
    chosen = times_us[index.slots_in(event)]
    # A frame's time is rounded down to a microsecond, so one at the very edge may go either way.
    assert all(event.start_us - 1 <= time_us <= event.end_us for time_us in chosen)
    assert {time for time in times_us if event.start_us < time < event.end_us - 1} <= set(chosen)
    assert index.span_of(slice(0, index.frame_count)) == Span(0, duration_us)


@pytest.mark.parametrize(
    ("caption", "words"),
    [
        ("A man's T-shirt is on the bed.", ["man's", "T-shirt", "bed"]),
        ("Zoë jumps 🐕 twice", ["Zoë", "jumps", "twice"]),
        ("It is... there!", []),
    ],
)
def test_content_words(caption, words):
    assert [caption[position] for position in content_words(caption)] == words


def test_indexing_goes_on_where_it_was_cancelled(siglip, tmp_path):
    class CancelsAtThree(NullReporter):
        def progress(self, stage, done=0, total=0):
            if done == 3:
                raise CancelledError

    colours = [(200, 0, 0), (0, 200, 0), (0, 0, 200)] * 2
    media = probe(write_video(tmp_path / "v.mp4", colours, 50))
    with pytest.raises(CancelledError):
        build_index(siglip, media, CancelsAtThree())
    assert not load_index(media.fingerprint).is_complete
    index = build_index(siglip, media, NullReporter())
    assert siglip.counts["frames"] == index.frame_count == 6
    assert np.array_equal(index.embeddings[:3], index.embeddings[3:])
    assert index.span_of(slice(1, 3)) == span(2, 6)
