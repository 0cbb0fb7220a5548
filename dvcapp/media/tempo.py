"""Changing the speed of sound without changing its pitch."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain

import av
import numpy as np
from av.filter import Graph

from dvcapp.media.audio import Samples


def change_tempo(blocks: Iterable[Samples], rate_hz: int, speed: float) -> Iterator[Samples]:
    """Yield stereo `blocks` at `speed`, from 0.5 to 4, in pieces of no fixed length."""
    if speed == 1:
        yield from blocks
        return
    # Above 2, one atempo filter skips samples where two in a row blend them.
    factors = [speed] if speed <= 2 else [math.sqrt(speed)] * 2
    graph = Graph()
    graph.link_nodes(
        graph.add_abuffer(
            format="flt", sample_rate=rate_hz, layout="stereo", time_base=Fraction(1, rate_hz)
        ),
        *(graph.add("atempo", str(factor)) for factor in factors),
        graph.add("abuffersink"),
    ).configure()
    for frame in chain(_frames(blocks, rate_hz), [None]):
        graph.push(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                yield np.asarray(graph.pull().to_ndarray(), np.float32).reshape(-1, 2)


def _frames(blocks: Iterable[Samples], rate_hz: int) -> Iterator[av.AudioFrame]:
    position = 0
    for block in blocks:
        frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "flt", "stereo")
        frame.sample_rate, frame.pts = rate_hz, position
        position += len(block)
        yield frame
