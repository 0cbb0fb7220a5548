"""The `dvcapp still` command, which saves one frame of a video as an image."""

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

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")


def still(
    video: Annotated[Path, Argument(help="The video file.", readable=False)],
    at: Annotated[
        str, Option(metavar="SECONDS", help="The time of the frame, such as 83.5 or 1:23.5.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", help="The image file to write (NAME.png or NAME.jpg).")
    ],
) -> None:
    """Save the frame that is on screen at a given time as an image.

    The frame is rotated and scaled as a video player would display it.
    """
    import cv2  # OpenCV is slow to import, and `dvcapp --help` imports this module.

    try:
        time_us = TimeParser().parse_us(at)
    except ValueError as error:
        raise BadParameter(str(error), param_hint="--at") from error
    if output.suffix.lower() not in _IMAGE_SUFFIXES:
        raise BadParameter("the file name must end in .png or .jpg", param_hint="--output")

    media = probe(video)
    if media.warning:
        print_warning(media.warning)
    time_us = media.snap_to_frame_boundary(time_us)
    if not 0 <= time_us <= media.duration_us:
        remedy = f"Choose a time from 0 to {format_timestamp(media.duration_us)}."
        raise UserError(video, f"it has no frame at {at}", remedy)

    index = media.frame_index_at(time_us)
    with FrameReader(media) as reader:
        frame = reader.read_frame(index)
        rgb = reader.to_rgb(frame, media.size)
    if frame.index != index:
        print_warning(f"{video}: frame {index} is damaged, so a neighbouring frame is saved.")

    bgr = rgb[:, :, ::-1]  # OpenCV's channel order
    _, encoded = cv2.imencode(output.suffix, bgr)
    with atomic_write(output) as temporary:
        temporary.write_bytes(encoded.tobytes())
    span = media.frame_span(frame.index)
    print_status(f"Wrote frame {frame.index}, which is on screen during {span}.")
