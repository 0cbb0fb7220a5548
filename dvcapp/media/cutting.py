"""Cutting a clip out of a video, as an MP4 file of its own."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter
from av.video.stream import VideoStream

from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.progress import CancelledError
from dvcapp.core.time import SECOND_US, Span
from dvcapp.media.audio import read_audio_blocks
from dvcapp.media.frames import FrameReader, ImageArray
from dvcapp.media.picture import BT709_MATRIX
from dvcapp.media.probe import MediaInfo

_TICKS_PER_SECOND = 90_000
_TIME_BASE = Fraction(1, _TICKS_PER_SECOND)
_MAX_RATE_DENOMINATOR = 1001  # enough for NTSC's 30000/1001 frames per second
# These keep the bytes from depending on the processor's instructions or on the timing of threads.
# An export cuts several clips at once, so one thread for each is enough.
_X264_OPTIONS = {
    "crf": "20",
    "preset": "veryfast",
    "threads": "1",
    "x264-params": "cpu-independent=1",
}
_MUXER_OPTIONS = {"fflags": "+bitexact"}
_SAMPLE_RATE_HZ = 48_000
_AAC_FRAME_SAMPLES = 1024


class ClipShape(NamedTuple):
    """The size and the rate of a clip. Whatever is None stays as it is in the video."""

    longest_side: int | None = None  # larger frames are scaled down to this
    size: tuple[int, int] | None = None  # frames are scaled to cover it, and cropped at the centre
    fps: float | None = None


_UNCHANGED = ClipShape()


def cut_clip(
    media: MediaInfo,
    span: Span,
    output: Path,
    shape: ClipShape = _UNCHANGED,
    should_stop: Callable[[], bool] = lambda: False,
) -> None:
    """Write the frames that are displayed during `span`, upright, as H.264 with AAC audio.

    The clip shows the player's picture, and is tagged as BT.709. It is encoded again.
    Copying packets would be faster, but could start only at a keyframe. At any rate, its first
    and last frames are those of the span. Raises `CancelledError` once `should_stop` returns true.
    """
    start_us = media.snap_to_frame_boundary(span.start_us)
    end_us = min(media.snap_to_frame_boundary(span.end_us), media.duration_us)
    span = Span(start_us, end_us)
    try:
        with av.open(str(output.absolute()), "w", "mp4", dict(_MUXER_OPTIONS)) as container:
            # Every stream must be added before the first packet is written.
            video_stream = _add_video_stream(container, media, shape)
            audio_stream = None
            if media.has_audio:
                audio_stream = container.add_stream("aac", _SAMPLE_RATE_HZ, layout="stereo")
            for frame in _read_timed_frames(media, span, shape):
                if should_stop():
                    raise CancelledError
                container.mux(video_stream.encode(frame))
            container.mux(video_stream.encode())  # flush the encoder
            if audio_stream is not None:
                _write_audio(container, audio_stream, media, span)
    except av.FFmpegError as error:
        cause = f"{span} cannot be cut from it ({error_summary(error)})"
        raise UserError(media.path, cause, "Check that the disk has free space.") from error


def _add_video_stream(
    container: OutputContainer, media: MediaInfo, shape: ClipShape
) -> VideoStream:
    stream = container.add_stream("libx264", _frame_rate(media, shape), dict(_X264_OPTIONS))
    stream.width, stream.height = shape.size or _scaled_size(media, shape)
    stream.pix_fmt = "yuv420p"
    stream.codec_context.time_base = _time_base(media, shape)
    stream.codec_context.max_b_frames = 0
    stream.codec_context.colorspace = BT709_MATRIX
    stream.codec_context.color_primaries = ColorPrimaries.BT709
    stream.codec_context.color_trc = ColorTrc.BT709
    stream.codec_context.color_range = ColorRange.MPEG
    return stream


def _frame_rate(media: MediaInfo, shape: ClipShape) -> Fraction:
    """Return the rate that was asked for, or else the video's mean rate."""
    mean_rate = Fraction(len(media.frame_times_us) * SECOND_US, media.duration_us)
    return Fraction(shape.fps or mean_rate).limit_denominator(_MAX_RATE_DENOMINATOR)


def _time_base(media: MediaInfo, shape: ClipShape) -> Fraction:
    """Return the unit of the clip's timestamps. At a constant rate, they count frames."""
    return 1 / _frame_rate(media, shape) if shape.fps else _TIME_BASE


def _scaled_size(media: MediaInfo, shape: ClipShape) -> tuple[int, int]:
    """Return the size of the frames before any cropping."""
    width, height = media.size
    if shape.size is not None:
        target_width, target_height = shape.size
        scale = max(target_width / width, target_height / height)
        return round(width * scale), round(height * scale)
    if shape.longest_side is not None and max(width, height) > shape.longest_side:
        scale = shape.longest_side / max(width, height)
        width, height = round(width * scale), round(height * scale)
    return max(2, width - width % 2), max(2, height - height % 2)  # 4:2:0 needs even sides


def _crop_centre(image: ImageArray, size: tuple[int, int]) -> ImageArray:
    width, height = size
    top = (image.shape[0] - height) // 2
    left = (image.shape[1] - width) // 2
    return np.ascontiguousarray(image[top : top + height, left : left + width])


def _write_audio(
    container: OutputContainer, stream: AudioStream, media: MediaInfo, span: Span
) -> None:
    blocks = read_audio_blocks(
        media,
        rate_hz=_SAMPLE_RATE_HZ,
        channels=2,
        block_size=_AAC_FRAME_SAMPLES,
        start_us=span.start_us,
        end_us=span.end_us,
    )
    for position, block in enumerate(blocks):
        frame = av.AudioFrame.from_ndarray(block.T.copy(), format="fltp", layout="stereo")
        frame.sample_rate = _SAMPLE_RATE_HZ
        frame.pts = position * _AAC_FRAME_SAMPLES
        container.mux(stream.encode(frame))
    container.mux(stream.encode())  # flush the encoder


def _read_timed_frames(media: MediaInfo, span: Span, shape: ClipShape) -> Iterator[av.VideoFrame]:
    """Yield the frames of `span`, at least one, with timestamps that count from its start."""
    size = _scaled_size(media, shape)
    time_base = _time_base(media, shape)
    first_index = media.frame_index_at(span.start_us)
    indices = range(first_index, max(first_index, media.frame_index_at(span.end_us - 1)) + 1)
    if shape.fps:
        timing = _at_constant_rate(media, span, indices, _frame_rate(media, shape))
    else:
        timing = _at_own_times(media, span, indices)
    reformatter = VideoReformatter()
    with FrameReader(media) as reader:
        for index, pts in timing:
            image = reader.read_rgb(index, size)
            if shape.size is not None:
                image = _crop_centre(image, shape.size)
            frame = reformatter.reformat(
                av.VideoFrame.from_ndarray(image, format="rgb24"),
                format="yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
            )
            frame.pts = pts
            frame.time_base = time_base
            yield frame


def _at_own_times(media: MediaInfo, span: Span, indices: range) -> Iterator[tuple[int, int]]:
    """Yield each frame's index with its timestamp in the clip."""
    pts = -1
    for index in indices:
        offset_us = media.frame_span(index).start_us - span.start_us
        # Timestamps must increase, and the first frame may have appeared before the span.
        pts = max(pts + 1, offset_us * _TICKS_PER_SECOND // SECOND_US)
        yield index, pts


def _at_constant_rate(
    media: MediaInfo, span: Span, indices: range, rate: Fraction
) -> Iterator[tuple[int, int]]:
    """Yield the index of the frame to show at each tick of a rate, with the tick's number.

    The last tick shows the span's last frame, so that the end of an action is never dropped.
    """
    count = max(round(span.length_us * rate / SECOND_US), min(2, len(indices)))
    for tick in range(count - 1):
        time_us = media.snap_to_frame_boundary(span.start_us + round(tick * SECOND_US / rate))
        yield min(media.frame_index_at(time_us), indices[-1]), tick
    yield indices[-1], count - 1
