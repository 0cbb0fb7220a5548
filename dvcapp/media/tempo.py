"""Changing the speed of audio without changing its pitch, with FFmpeg's atempo filter."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction

import av
import numpy as np
from av.filter import Graph

from dvcapp.media.audio import Samples

# Above this factor, one atempo filter skips samples, whereas two in a row blend them.
_MAX_SINGLE_FILTER_SPEED = 2


def change_tempo(blocks: Iterable[Samples], rate_hz: int, speed: float) -> Iterator[Samples]:
    """Yield stereo `blocks` as played at `speed`, from 0.5 to 4, in chunks of varying length."""
    if speed == 1:
        yield from blocks
        return
    graph = _build_filter_graph(rate_hz, speed)
    position = 0
    for block in blocks:
        frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), format="flt", layout="stereo")
        frame.sample_rate = rate_hz
        frame.pts = position
        position += len(block)
        graph.push(frame)
        yield from _pull_available(graph)
    graph.push(None)  # flush the filters
    yield from _pull_available(graph)


def _build_filter_graph(rate_hz: int, speed: float) -> Graph:
    factors = [speed]
    if speed > _MAX_SINGLE_FILTER_SPEED:
        factors = [math.sqrt(speed), math.sqrt(speed)]
    graph = Graph()
    source = graph.add_abuffer(
        format="flt", sample_rate=rate_hz, layout="stereo", time_base=Fraction(1, rate_hz)
    )
    filters = [graph.add("atempo", str(factor)) for factor in factors]
    sink = graph.add("abuffersink")
    graph.link_nodes(source, *filters, sink).configure()
    return graph


def _pull_available(graph: Graph) -> Iterator[Samples]:
    """Yield the graph's output until it needs more input or has ended."""
    while True:
        try:
            frame = graph.pull()
        except (av.BlockingIOError, av.EOFError):
            return
        yield np.asarray(frame.to_ndarray(), np.float32).reshape(-1, 2)
