"""Opening a media file, with an explanation when it cannot be opened."""

import stat
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from dvcapp.core import limits
from dvcapp.core.errors import UserError, error_summary

# Only these are opened. FFmpeg also takes playlists and scripts for videos, and follows them.
_CONTAINERS = (
    *("mov", "matroska", "avi", "mpeg", "mpegts", "mpegvideo", "asf", "flv", "ogg", "mxf", "nut"),
    *("gif", "apng", "dv", "rm", "ivf", "wtv", "yuv4mpegpipe", "h264", "hevc", "m4v", "obu"),
    *("wav", "mp3", "flac", "aac"),  # to be told apart as sound alone
)
_OPTIONS = {
    "format_whitelist": ",".join(_CONTAINERS),
    "protocol_whitelist": "file",
    "max_pixels": str(limits.MAX_FRAME_PIXELS + 2**20),  # decoders pad their rows
}
COPY_AGAIN_REMEDY = "Copy or download it again, or choose another video."


def open_container(path: Path) -> InputContainer:
    """Open `path` for reading. Raises `UserError` if it is missing, empty or not media."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UserError(path, "this is not a file", "Choose a video file.")
        if not status.st_size:
            raise UserError(path, "the file is empty", COPY_AGAIN_REMEDY)
        # An absolute path keeps a name like "a:b.mp4" from being read as a protocol.
        return av.open(str(path.absolute()), options=_OPTIONS, metadata_errors="replace")
    except FileNotFoundError as error:
        raise UserError(path, "there is no such file", "Check its name and folder.") from error
    except PermissionError as error:
        raise UserError(path, "you may not read it", "Check the file's permissions.") from error
    except (OSError, av.FFmpegError) as error:
        cause = f"it is not a video, or it is cut short or damaged ({error_summary(error)})"
        raise UserError(path, cause, COPY_AGAIN_REMEDY) from error


def demux_packets(container: InputContainer, stream: Any) -> Iterator["av.Packet[Any]"]:
    """Yield a stream's packets that hold data, up to the end or to where the file breaks off."""
    try:
        yield from (packet for packet in container.demux(stream) if packet.size)
    except av.FFmpegError:
        return


def decode_packets(stream: Any, source: Iterator["av.Packet[Any]"]) -> Iterator[Any]:
    """Yield the frames of `source`, passing over damaged packets."""
    for packet in chain(source, [None]):
        try:
            yield from stream.decode(packet)
        except av.FFmpegError:
            continue
