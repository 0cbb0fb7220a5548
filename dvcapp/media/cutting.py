"""Writing a stretch of a video as a file of its own."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av

from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.time import SECOND_US, Span
from dvcapp.media.audio import read_audio_blocks
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import MediaInfo

_TICKS = 90_000  # a second
_RATE_HZ, _BLOCK = 48_000, 1024


def cut_clip(media: MediaInfo, span: Span, output: Path) -> None:
    """Write the frames that show during `span`, upright, as H.264 with AAC.

    Copying packets would be quicker, but could begin only at a keyframe.
    """
    span = Span(
        media.snap_to_frame_boundary(span.start_us),
        min(media.snap_to_frame_boundary(span.end_us), media.duration_us),
    )
    width, height = (max(2, side - side % 2) for side in media.size)
    rate = Fraction(len(media.frame_times_us) * SECOND_US, media.duration_us).limit_denominator(
        1001
    )
    try:
        with av.open(str(output.absolute()), "w", "mp4", {"fflags": "+bitexact"}) as container:
            # A fixed number of threads gives the same bytes on every machine.
            picture = container.add_stream(
                "libx264", rate, {"crf": "20", "preset": "veryfast", "threads": "2"}
            )
            picture.width, picture.height, picture.pix_fmt = width, height, "yuv420p"
            picture.codec_context.time_base, picture.codec_context.max_b_frames = (
                Fraction(1, _TICKS),
                0,
            )
            sound = (
                container.add_stream("aac", _RATE_HZ, layout="stereo") if media.has_audio else None
            )
            for frame in _frames(media, span, (width, height)):
                container.mux(picture.encode(frame))
            container.mux(picture.encode())
            if sound is not None:
                for number, block in enumerate(
                    read_audio_blocks(media, _RATE_HZ, 2, _BLOCK, span.start_us, span.end_us)
                ):
                    samples = av.AudioFrame.from_ndarray(block.T.copy(), "fltp", "stereo")
                    samples.sample_rate, samples.pts = _RATE_HZ, number * _BLOCK
                    container.mux(sound.encode(samples))
                container.mux(sound.encode())
    except av.FFmpegError as error:
        cause = f"{span} cannot be cut from it ({error_summary(error)})"
        raise UserError(media.path, cause, "Check that the disk has room.") from error


def _frames(media: MediaInfo, span: Span, size: tuple[int, int]) -> Iterator[av.VideoFrame]:
    first, last = media.frame_index_at(span.start_us), -1
    with FrameReader(media) as reader:
        for index in range(first, max(first, media.frame_index_at(span.end_us - 1)) + 1):
            frame = av.VideoFrame.from_ndarray(reader.read_rgb(index, size), "rgb24")
            since_us = media.frame_span(index).start_us - span.start_us
            last = max(last + 1, since_us * _TICKS // SECOND_US)
            frame.pts, frame.time_base = last, Fraction(1, _TICKS)
            yield frame
