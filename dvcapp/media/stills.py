"""Reading a few downscaled frames from a video file."""

from collections.abc import Sequence
from pathlib import Path

from dvcapp.media.frames import FrameReader, ImageArray
from dvcapp.media.probe import probe


def read_stills(
    path: Path, times_us: Sequence[int], longest_px: int
) -> list[tuple[int, ImageArray]]:
    """Return the frame that is displayed at each time, as (the frame's own time, RGB image).

    A frame whose longer side exceeds `longest_px` is scaled down to that.
    """
    media = probe(path)
    size = _fit_size(media.size, longest_px)
    stills = []
    with FrameReader(media) as reader:
        for time_us in times_us:
            index = media.frame_index_at(time_us)
            stills.append((int(media.frame_times_us[index]), reader.read_rgb(index, size)))
    return stills


def _fit_size(size: tuple[int, int], longest_px: int) -> tuple[int, int]:
    width, height = size
    longest_side = max(width, height)
    if longest_side > longest_px:
        width = width * longest_px // longest_side
        height = height * longest_px // longest_side
    return max(2, width), max(2, height)
