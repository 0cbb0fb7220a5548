"""Cutting a clip out of a video, as an MP4 file of its own."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
from av.audio.stream import AudioStream
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter
from av.video.stream import VideoStream

from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.time import SECOND_US, Span
from dvcapp.media.audio import read_audio_blocks
from dvcapp.media.frames import FrameReader
from dvcapp.media.picture import BT709_MATRIX
from dvcapp.media.probe import MediaInfo

_TICKS_PER_SECOND = 90_000
_TIME_BASE = Fraction(1, _TICKS_PER_SECOND)
_MAX_RATE_DENOMINATOR = 1001  # enough for NTSC's 30000/1001 frames per second
# A fixed number of threads, with "bitexact", gives the same bytes on every machine.
_X264_OPTIONS = {"crf": "20", "preset": "veryfast", "threads": "2"}
_MUXER_OPTIONS = {"fflags": "+bitexact"}
_SAMPLE_RATE_HZ = 48_000
_AAC_FRAME_SAMPLES = 1024


def cut_clip(media: MediaInfo, span: Span, output: Path) -> None:
    """Write the frames that are displayed during `span`, upright, as H.264 with AAC audio.

    The clip shows the player's picture, and is tagged as BT.709. It is encoded again.
    Copying packets would be faster, but could start only at a keyframe.
    """
    start_us = media.snap_to_frame_boundary(span.start_us)
    end_us = min(media.snap_to_frame_boundary(span.end_us), media.duration_us)
    span = Span(start_us, end_us)
    try:
        with av.open(str(output.absolute()), "w", "mp4", dict(_MUXER_OPTIONS)) as container:
            # Every stream must be added before the first packet is written.
            video_stream = _add_video_stream(container, media)
            audio_stream = None
            if media.has_audio:
                audio_stream = container.add_stream("aac", _SAMPLE_RATE_HZ, layout="stereo")
            _write_video(container, video_stream, media, span)
            if audio_stream is not None:
                _write_audio(container, audio_stream, media, span)
    except av.FFmpegError as error:
        cause = f"{span} cannot be cut from it ({error_summary(error)})"
        raise UserError(media.path, cause, "Check that the disk has free space.") from error


def _add_video_stream(container: OutputContainer, media: MediaInfo) -> VideoStream:
    mean_rate = Fraction(len(media.frame_times_us) * SECOND_US, media.duration_us)
    rate = mean_rate.limit_denominator(_MAX_RATE_DENOMINATOR)
    stream = container.add_stream("libx264", rate, dict(_X264_OPTIONS))
    stream.width, stream.height = _even_size(media)
    stream.pix_fmt = "yuv420p"
    stream.codec_context.time_base = _TIME_BASE
    stream.codec_context.max_b_frames = 0
    stream.codec_context.colorspace = BT709_MATRIX
    stream.codec_context.color_primaries = ColorPrimaries.BT709
    stream.codec_context.color_trc = ColorTrc.BT709
    stream.codec_context.color_range = ColorRange.MPEG
    return stream


def _even_size(media: MediaInfo) -> tuple[int, int]:
    """Return the video's size rounded down to even numbers, which 4:2:0 chroma requires."""
    width, height = media.size
    return max(2, width - width % 2), max(2, height - height % 2)


def _write_video(
    container: OutputContainer, stream: VideoStream, media: MediaInfo, span: Span
) -> None:
    for frame in _read_timed_frames(media, span):
        container.mux(stream.encode(frame))
    container.mux(stream.encode())  # flush the encoder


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


def _read_timed_frames(media: MediaInfo, span: Span) -> Iterator[av.VideoFrame]:
    """Yield the frames of `span`, at least one, with timestamps that count from its start."""
    size = _even_size(media)
    first_index = media.frame_index_at(span.start_us)
    last_index = max(first_index, media.frame_index_at(span.end_us - 1))
    reformatter = VideoReformatter()
    pts = -1
    with FrameReader(media) as reader:
        for index in range(first_index, last_index + 1):
            rgb = av.VideoFrame.from_ndarray(reader.read_rgb(index, size), format="rgb24")
            frame = reformatter.reformat(
                rgb,
                format="yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
            )
            offset_us = media.frame_span(index).start_us - span.start_us
            # Timestamps must increase, and the first frame may have appeared before the span.
            pts = max(pts + 1, offset_us * _TICKS_PER_SECOND // SECOND_US)
            frame.pts = pts
            frame.time_base = _TIME_BASE
            yield frame
