"""`dvcapp still`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from dvcapp.cli.printing import print_status, print_warning
from dvcapp.core.errors import UserError
from dvcapp.core.time import format_timestamp
from dvcapp.formats.times import TimeParser
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe
from dvcapp.system.files import atomic_write

_SUFFIXES = ".png", ".jpg", ".jpeg"


def still(
    video: Annotated[Path, Argument(help="The video file.", readable=False)],
    at: Annotated[str, Option(metavar="SECONDS", help="Such as 83.5 or 1:23.5.")],
    output: Annotated[Path, Option("--output", "-o", help="The picture, NAME.png or NAME.jpg.")],
) -> None:
    """Save the frame that shows at a time, upright and at display size."""
    import cv2  # slow to load, and no other command needs it

    try:
        time_us = TimeParser().parse_us(at)
    except ValueError as error:
        raise BadParameter(str(error), param_hint="--at") from error
    if output.suffix.lower() not in _SUFFIXES:
        raise BadParameter("the name must end in .png or .jpg", param_hint="--output")
    media = probe(video)
    if media.warning:
        print_warning(media.warning)
    if not 0 <= media.snap_to_frame_boundary(time_us) <= media.duration_us:
        remedy = f"Choose a time from 0 to {format_timestamp(media.duration_us)}."
        raise UserError(video, f"it has no frame at {at}", remedy)
    index = media.frame_index_at(media.snap_to_frame_boundary(time_us))
    with FrameReader(media) as reader:
        frame = reader.read_frame(index)
        picture = reader.to_rgb(frame, media.size)
    if frame.index != index:
        print_warning(f"{video}: frame {index} is damaged, so this is its neighbour.")
    with atomic_write(output) as scratch:
        scratch.write_bytes(cv2.imencode(output.suffix, picture[:, :, ::-1])[1].tobytes())
    print_status(f"Wrote frame {frame.index}, which shows during {media.frame_span(frame.index)}.")
