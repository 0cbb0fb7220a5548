"""Opening a media file with PyAV, and reading its packets and frames despite damage."""

import stat
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from dvcapp.core import limits
from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.excerpts import file_of

COPY_AGAIN_REMEDY = "Copy or download it again, or choose another video."

# Only these demuxers may be used. FFmpeg would otherwise accept playlists and scripts as videos,
# and open the files and addresses that they name.
_VIDEO_FORMATS = (
    "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,ogg,mxf,nut,"
    "gif,apng,dv,rm,ivf,wtv,yuv4mpegpipe,h264,hevc,m4v,obu"
)
_AUDIO_FORMATS = "wav,mp3,flac,aac"  # opened only so that the error can say they have no video
_BARE_FORMATS = ("mpegvideo", "h264", "hevc", "m4v")  # a codec's output, in no container
# These are plain sequences of packets, which can be read from any byte on.
_STREAMING_FORMATS = ("mpegts", "mpeg", "flv", *_BARE_FORMATS)
_ROW_PADDING_PIXELS = 2**20  # decoders pad their rows, and count the padding towards the limit
_OPEN_OPTIONS = {
    "format_whitelist": f"{_VIDEO_FORMATS},{_AUDIO_FORMATS}",
    "protocol_whitelist": "file",
    "max_pixels": str(limits.MAX_FRAME_PIXELS + _ROW_PADDING_PIXELS),
}


def open_container(path: Path) -> InputContainer:
    """Open a media file for reading. Raises `UserError` if it is missing, empty or not media."""
    path = file_of(path)
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UserError(path, "this is not a file", "Choose a video file.")
        if status.st_size == 0:
            raise UserError(path, "the file is empty", COPY_AGAIN_REMEDY)
        # An absolute path keeps FFmpeg from reading a name such as "a:b.mp4" as a protocol.
        return av.open(str(path.absolute()), options=_OPEN_OPTIONS, metadata_errors="replace")
    except FileNotFoundError as error:
        raise UserError(path, "there is no such file", "Check its name and folder.") from error
    except PermissionError as error:
        raise UserError(path, "you may not read it", "Check the file's permissions.") from error
    except (OSError, av.FFmpegError) as error:
        cause = f"it is not a video, or it is cut short or damaged ({error_summary(error)})"
        raise UserError(path, cause, COPY_AGAIN_REMEDY) from error


def is_bare_stream(container: InputContainer) -> bool:
    return container.format.name in _BARE_FORMATS


def can_seek_to_bytes(container: InputContainer) -> bool:
    return container.format.name in _STREAMING_FORMATS


def demux_packets(container: InputContainer, stream: Any) -> Iterator["av.Packet[Any]"]:
    """Yield a stream's non-empty packets, up to its end or to where the file is truncated."""
    try:
        for packet in container.demux(stream):
            if packet.size:
                yield packet
    except av.FFmpegError:
        return
    except IndexError:  # PyAV can raise this after the last packet, if a stream began in mid-file
        return


def decode_packets(stream: Any, packets: Iterator["av.Packet[Any]"]) -> Iterator[Any]:
    """Decode packets and yield their frames. Damaged packets are skipped."""
    for packet in chain(packets, [None]):  # None flushes the decoder
        try:
            yield from stream.decode(packet)
        except av.FFmpegError:
            continue
