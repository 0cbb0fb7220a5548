"""What spares the model work: few key frames, and batches that fit."""

import numpy as np
import pytest
import torch
from helpers import span
from hypothesis import given
from hypothesis import strategies as st
from toys import Notices

from dvcapp.core.errors import ModelError
from dvcapp.core.time import Span
from dvcapp.engine.batching import AdaptiveBatcher
from dvcapp.engine.smolvlm.key_frames import distinct_frame_indices, key_frame_times


@given(st.integers(0, 10**10), st.integers(1, 10**10), st.integers(1, 4))
def test_key_frames_lie_in_order_within_their_span(start_us, length_us, count):
    times_us = key_frame_times(own := Span(start_us, start_us + length_us), count)
    assert len(times_us) == count
    assert times_us == sorted(times_us)
    assert all(map(own.contains, times_us))


def test_key_frames_are_at_round_times_that_a_nudge_leaves_alone():
    assert (
        key_frame_times(span(0, 12), 3) == key_frame_times(span(0.2, 12.3), 3) == [2e6, 6e6, 10e6]
    )


def test_blank_and_repeated_pictures_are_left_out_but_a_small_change_is_not():
    scene = np.tile(np.linspace(0, 200, 384, dtype=np.uint8)[:, None, None], (1, 384, 3))
    black, ball = np.zeros_like(scene), scene.copy()
    ball[40:60, 40:60] = 255
    assert distinct_frame_indices([black, scene, scene + 3, ball]) == [1, 3]
    assert distinct_frame_indices([black] * 3) == [1]


def test_a_batch_that_does_not_fit_is_halved_and_nothing_is_lost():
    batcher, told, room = AdaptiveBatcher("events", torch.device("cuda"), 8, 64), Notices(), 20

    def work(items):
        yield items[0]
        if len(items) > room:
            raise torch.OutOfMemoryError
        yield from items[1:]

    assert list(batcher.run(work, range(100), told)) == list(range(100))
    assert [text.partition("going on with ")[2] for text in told.texts] == [
        "events in batches of 32.",
        "events in batches of 16.",
    ]
    room = 0
    with pytest.raises(ModelError, match="use the CPU"):
        list(batcher.run(work, range(3), told))
