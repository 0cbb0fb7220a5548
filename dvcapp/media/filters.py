"""Running decoded frames through FFmpeg's filters, and deinterlacing them with one."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, groupby

import av
from av.filter import Graph
from av.filter.context import FilterContext

_MIN_SIDE_TO_DEINTERLACE = 16  # bwdif refuses planes of only a few pixels
# One frame comes out for each that goes in, and progressive frames pass unchanged.
_BWDIF_OPTIONS = "mode=send_frame:parity=auto:deint=interlaced"


@dataclass(frozen=True)
class DecodedFrame:
    """A decoded frame that is not yet rotated, scaled or converted to RGB."""

    index: int
    av_frame: av.VideoFrame
    pixel_aspect: Fraction  # the width of a pixel over its height


def add_source(graph: Graph, template: av.VideoFrame) -> FilterContext:
    """Add an input for frames that are like `template`."""
    return graph.add(
        "buffer",
        video_size=f"{template.width}x{template.height}",
        pix_fmt=template.format.name,
        colorspace=str(template.colorspace),
        range=str(template.color_range),
        time_base="1/1",
    )


def build_graph(template: av.VideoFrame, name: str, options: str) -> Graph:
    """Return a graph that applies one filter to frames that are like `template`."""
    graph = Graph()
    source = add_source(graph, template)
    graph.link_nodes(source, graph.add(name, options), graph.add("buffersink")).configure()
    return graph


def apply_filter(frame: av.VideoFrame, name: str, options: str) -> av.VideoFrame:
    """Return a single frame as a filter changes it."""
    graph = build_graph(frame, name, options)
    graph.vpush(frame)
    return graph.vpull()


def deinterlace(frames: Iterator[DecodedFrame], *, keep_first: bool) -> Iterator[DecodedFrame]:
    """Pass on consecutive frames, and deinterlace those that are flagged as interlaced.

    Deinterlacing draws on the frames on both sides. So an interlaced first frame is left out,
    unless `keep_first` says that there is none before it or that an approximation will do.
    """
    for _, alike in groupby(frames, key=_frame_format):
        yield from _deinterlace_alike(alike, keep_first)
        keep_first = True


def _frame_format(frame: DecodedFrame) -> tuple[object, ...]:
    """Return what must stay the same for the frames in one filter graph."""
    image = frame.av_frame
    return image.width, image.height, image.format.name, image.colorspace, image.color_range


def _deinterlace_alike(frames: Iterator[DecodedFrame], keep_first: bool) -> Iterator[DecodedFrame]:
    previous = None
    for frame in frames:
        image = frame.av_frame
        if image.interlaced_frame and min(image.width, image.height) >= _MIN_SIDE_TO_DEINTERLACE:
            first_frames = [frame] if previous is None else [previous, frame]
            filtered = _run_bwdif(first_frames, frames)
            if previous is not None or not keep_first:
                next(filtered)
            yield from filtered
            return
        previous = frame
        yield frame


def _run_bwdif(
    first_frames: list[DecodedFrame], later_frames: Iterator[DecodedFrame]
) -> Iterator[DecodedFrame]:
    graph = build_graph(first_frames[0].av_frame, "bwdif", _BWDIF_OPTIONS)
    waiting: deque[DecodedFrame] = deque()
    for frame in chain(first_frames, later_frames):
        frame.av_frame.pts = frame.index
        graph.vpush(frame.av_frame)
        waiting.append(frame)
        if len(waiting) > 1:  # the filter is one frame behind
            yield replace(waiting.popleft(), av_frame=graph.vpull())
    graph.vpush(None)
    yield replace(waiting.popleft(), av_frame=graph.vpull())
