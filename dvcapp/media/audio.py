"""Decoding sound onto the picture's clock."""

from collections.abc import Iterator
from contextlib import suppress

import av
import numpy as np
from numpy.typing import NDArray

from dvcapp.core.time import SECOND_US
from dvcapp.media.container import decode_packets, demux_packets, open_container
from dvcapp.media.probe import MediaInfo

Samples = NDArray[np.float32]  # [samples, channels]

_PREROLL_US = SECOND_US // 2  # decoders need a few packets to settle after a seek
_JITTER_S = 0.01  # timestamps wander this much without there being a gap


def read_audio_blocks(
    media: MediaInfo,
    rate_hz: int,
    channels: int,
    block: int,
    start_us: int = 0,
    end_us: int | None = None,
) -> Iterator[Samples]:
    """Yield `block` samples at a time, from `start_us` to `end_us` or the picture's end.

    Wherever the file has no sound, the samples are zero, so counting them gives the time. One
    channel is the mean of the file's, as VGGish and Whisper expect.
    """
    remaining = round(((end_us or media.duration_us) - start_us) * rate_hz / SECOND_US)
    pieces = _gapless(media, rate_hz, channels, start_us)
    pending = np.zeros((0, channels), np.float32)
    while remaining > 0:
        wanted = min(block, remaining)
        gathered, count = [pending], len(pending)
        while count < wanted:
            piece = next(pieces, None)
            if piece is None:
                piece = np.zeros((wanted - count, channels), np.float32)
            gathered.append(piece)
            count += len(piece)
        joined = np.concatenate(gathered) if len(gathered) > 1 else pending
        pending = joined[wanted:]
        remaining -= wanted
        yield joined[:wanted]


def _gapless(media: MediaInfo, rate_hz: int, channels: int, start_us: int) -> Iterator[Samples]:
    """Yield the sound from `start_us` on, with gaps filled and overlaps dropped."""
    position = 0
    for time_s, samples in _timed(media, rate_hz, channels, start_us):
        offset = 0
        if time_s is not None:
            offset = round((time_s - (media.origin_us + start_us) / SECOND_US) * rate_hz) - position
        if position and abs(offset) < _JITTER_S * rate_hz:
            offset = 0
        for done in range(0, offset, rate_hz):
            yield np.zeros((min(rate_hz, offset - done), channels), np.float32)
        kept = samples[max(0, -offset) :]
        position += max(0, offset) + len(kept)
        yield kept


def _timed(
    media: MediaInfo, rate_hz: int, channels: int, start_us: int
) -> Iterator[tuple[float | None, Samples]]:
    """Yield resampled pieces with the file's own timestamps."""
    if not media.has_audio:
        return
    with open_container(media.path) as container:
        stream = container.streams[media.audio_tracks[media.audio_track_index].stream_index]
        if start_us > _PREROLL_US:
            with suppress(av.FFmpegError):  # then decode from the start instead
                container.seek(media.origin_us + start_us - _PREROLL_US)
        source = resampler = None
        for frame in decode_packets(stream, demux_packets(container, stream)):
            kind = frame.format.name, frame.layout.name, frame.sample_rate
            if resampler is None or kind != source:  # broadcasts switch layout in mid-stream
                layout = frame.layout if channels == 1 else "stereo"
                source, resampler = kind, av.AudioResampler("flt", layout, rate_hz)
            for piece in resampler.resample(frame):
                samples = np.asarray(piece.to_ndarray(), np.float32).reshape(piece.samples, -1)
                yield piece.time, samples.mean(axis=1, keepdims=True) if channels == 1 else samples
