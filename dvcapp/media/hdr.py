"""Tone mapping: showing HDR frames, in PQ or HLG, within the range of BT.709.

This is FFmpeg's usual recipe: to linear light, to BT.709 primaries, Hable's curve, and BT.1886
gamma. PyAV lacks the zscale filter for the linear steps, and its scaler takes seconds to set up a
tone mapping of its own. So the recipe is computed once for a table of colours, which a filter then
applies to each frame.
"""

import struct
from functools import lru_cache

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import ColorPrimaries, ColorTrc
from numpy.typing import NDArray

from dvcapp.media.filters import add_source, apply_filter

PIXEL_FORMAT = "rgb48le"  # of the frames that go into and come out of a ToneMapper

_DEFAULT_PEAK_NITS = 1000  # HLG's reference display, and the usual one for mastering PQ
_SDR_WHITE_NITS = 100
_PQ_PEAK_NITS = 10_000
_HLG_SYSTEM_GAMMA = 1.2
_DISPLAY_GAMMA = 2.4
_TABLE_LEVELS = 64  # for each of red, green and blue
_TABLE_SIDE = 512  # of the square image that holds the table's 64³ colours
_MAX_SAMPLE = 2**16 - 1

# These convert linear RGB to BT.709's primaries. The first is from ITU-R BT.2407.
_FROM_BT2020 = [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
_FROM_DISPLAY_P3 = [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]]
_TO_BT709: dict[int, NDArray[np.float64]] = {
    ColorPrimaries.BT709: np.eye(3),
    ColorPrimaries.BT2020: np.array(_FROM_BT2020),
    ColorPrimaries.SMPTE432: np.array(_FROM_DISPLAY_P3),
}

# FFmpeg's AVContentLightMetadata up to MaxCLL, and the end of its AVMasteringDisplayMetadata.
_CONTENT_LIGHT = struct.Struct("I")
_MASTERING_PEAK = struct.Struct("72x 2i 4x i")  # a fraction, and whether it is stated


def is_hdr(frame: av.VideoFrame) -> bool:
    return frame.color_trc in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)


def peak_nits(frame: av.VideoFrame) -> float:
    """Return the brightness that is to become white, from the metadata of a video's first frame."""
    stated = 0.0
    content_light = frame.side_data.get("CONTENT_LIGHT_LEVEL")
    if content_light is not None:
        [stated] = _CONTENT_LIGHT.unpack_from(bytes(content_light))
    mastering = frame.side_data.get("MASTERING_DISPLAY_METADATA")
    if stated == 0 and mastering is not None:
        numerator, denominator, is_stated = _MASTERING_PEAK.unpack_from(bytes(mastering))
        if is_stated and denominator != 0:
            stated = numerator / denominator
    return stated if _SDR_WHITE_NITS <= stated <= _PQ_PEAK_NITS else _DEFAULT_PEAK_NITS


class ToneMapper:
    """Tone-maps HDR frames that are in `PIXEL_FORMAT`. Each thread needs its own."""

    def __init__(self, peak: float) -> None:
        self._peak = peak
        self._graph = Graph()
        self._graph_key: tuple[int, ...] | None = None
        self._frame_count = 0

    def apply(self, frame: av.VideoFrame) -> av.VideoFrame:
        key = (frame.width, frame.height, frame.color_trc, frame.color_primaries)
        if key != self._graph_key:
            self._graph = self._build_graph(frame)
            self._graph_key = key
        self._frame_count += 1
        frame.pts = self._frame_count  # the filter needs rising timestamps
        self._graph.vpush(frame, at=0)
        return self._graph.vpull()

    def _build_graph(self, template: av.VideoFrame) -> Graph:
        colours = _colour_table(template.color_trc, template.color_primaries, self._peak)
        table = av.VideoFrame.from_ndarray(colours, format=PIXEL_FORMAT)
        table.pts = 0
        graph = Graph()
        frame_source = add_source(graph, template)
        table_source = add_source(graph, table)
        lookup = graph.add("haldclut", "clut=first")
        frame_source.link_to(lookup, input_idx=0)
        table_source.link_to(lookup, input_idx=1)
        lookup.link_to(graph.add("buffersink"))
        graph.configure()
        table_source.push(table)
        table_source.push(None)
        return graph


@lru_cache(maxsize=4)
def _colour_table(transfer: int, primaries: int, peak: float) -> NDArray[np.uint16]:
    """Return the tone-mapped colours of a Hald table, in which red varies fastest."""
    signal = np.linspace(0, 1, _TABLE_LEVELS)
    nits = _pq_to_nits(signal) if transfer == ColorTrc.SMPTE2084 else _hlg_to_nits(signal)
    levels = nits / _SDR_WHITE_NITS
    blue, green, red = np.meshgrid(levels, levels, levels, indexing="ij")
    linear = np.stack([red, green, blue], axis=-1).reshape(_TABLE_SIDE, _TABLE_SIDE, 3)
    linear = linear @ _TO_BT709.get(primaries, _TO_BT709[ColorPrimaries.BT2020]).T

    frame = av.VideoFrame.from_ndarray(linear.astype(np.float32), format="gbrpf32le")
    frame.color_trc = ColorTrc.LINEAR
    options = f"tonemap=hable:desat=0:peak={peak / _SDR_WHITE_NITS}"
    mapped = apply_filter(frame, "tonemap", options).to_ndarray()
    encoded = mapped.clip(0, 1) ** (1 / _DISPLAY_GAMMA)
    return np.asarray(np.round(encoded * _MAX_SAMPLE), np.uint16)


def _pq_to_nits(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    """Apply the EOTF of ITU-R BT.2100, table 4."""
    m1, m2 = 2610 / 16384, 2523 / 32
    c1, c2, c3 = 3424 / 4096, 2413 / 128, 2392 / 128
    root = signal ** (1 / m2)
    return np.asarray(_PQ_PEAK_NITS * (np.maximum(root - c1, 0) / (c2 - c3 * root)) ** (1 / m1))


def _hlg_to_nits(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    """Apply the EOTF of ITU-R BT.2100, table 5, with the gamma on each channel as in zscale."""
    a, b, c = 0.17883277, 0.28466892, 0.55991073
    scene_light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - c) / a) + b) / 12)
    return np.asarray(_DEFAULT_PEAK_NITS * scene_light**_HLG_SYSTEM_GAMMA)
