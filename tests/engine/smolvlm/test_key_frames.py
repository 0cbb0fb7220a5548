"""Which frames of a span the default model looks at."""

import numpy as np
from helpers import span
from hypothesis import given
from hypothesis import strategies as st

from dvcapp.core.time import Span
from dvcapp.engine.smolvlm.key_frames import distinct_frame_indices, key_frame_times


@given(st.integers(0, 10**10), st.integers(1, 10**10), st.integers(1, 4))
def test_key_frames_lie_in_order_within_their_span(start_us, length_us, count):
    event = Span(start_us, start_us + length_us)
    times_us = key_frame_times(event, count)
    assert len(times_us) == count
    assert times_us == sorted(times_us)
    assert all(event.contains(time_us) for time_us in times_us)


def test_key_frames_are_at_round_times_that_a_nudge_leaves_alone():
    assert key_frame_times(span(0, 12), 3) == [2e6, 6e6, 10e6]
    assert key_frame_times(span(0.2, 12.3), 3) == [2e6, 6e6, 10e6]


def test_blank_and_repeated_images_are_left_out_but_a_small_change_is_not():
    gradient = np.tile(np.linspace(0, 200, 384, dtype=np.uint8)[:, None, None], (1, 384, 3))
    black = np.zeros_like(gradient)
    with_ball = gradient.copy()
    with_ball[40:60, 40:60] = 255
    assert distinct_frame_indices([black, gradient, gradient + 3, with_ball]) == [1, 3]
    assert distinct_frame_indices([black] * 3) == [1]
