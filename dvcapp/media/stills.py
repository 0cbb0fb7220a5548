"""A few frames of a file, small."""

from collections.abc import Sequence
from pathlib import Path

from dvcapp.media.frames import FrameReader, ImageArray
from dvcapp.media.probe import probe


def read_stills(
    path: Path, times_us: Sequence[int], longest_px: int
) -> list[tuple[int, ImageArray]]:
    """Return the frame that shows at each time, with its own time."""
    media = probe(path)
    width, height = (
        max(2, side * longest_px // max(*media.size, longest_px)) for side in media.size
    )
    with FrameReader(media) as reader:
        indices = map(media.frame_index_at, times_us)
        return [
            (int(media.frame_times_us[n]), reader.read_rgb(n, (width, height))) for n in indices
        ]
