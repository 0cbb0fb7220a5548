"""A few frames of a file, small."""

from collections.abc import Sequence
from pathlib import Path

from dvcapp.media.frames import FrameReader, Picture
from dvcapp.media.probe import probe


def stills(path: Path, times_us: Sequence[int], longest_px: int) -> list[tuple[int, Picture]]:
    """Return the frame that shows at each time, with its own time."""
    media = probe(path)
    width, height = (
        max(2, side * longest_px // max(*media.size, longest_px)) for side in media.size
    )
    with FrameReader(media) as reader:
        indices = map(media.index_at, times_us)
        return [(int(media.times_us[n]), reader.picture(n, (width, height))) for n in indices]
