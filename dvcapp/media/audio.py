"""Decoding a video's audio, aligned with the times of its frames."""

from collections.abc import Iterator
from contextlib import suppress

import av
import numpy as np
from numpy.typing import NDArray

from dvcapp.core.time import SECOND_US
from dvcapp.media.container import decode_packets, demux_packets, open_container
from dvcapp.media.probe import MediaInfo

Samples = NDArray[np.float32]  # [samples, channels]

_PREROLL_US = SECOND_US // 2  # after a seek, decoders need a few packets to settle
_JITTER_S = 0.01  # timestamps can be off by this much without there being a gap or an overlap


def read_audio_blocks(
    media: MediaInfo,
    rate_hz: int,
    channels: int,
    block_size: int,
    start_us: int = 0,
    end_us: int | None = None,
) -> Iterator[Samples]:
    """Yield the audio from `start_us` to `end_us`, or to the video's end, in blocks.

    Each block but the last has `block_size` samples. Wherever the file has no audio, the samples
    are zero, so counting samples gives the time. `channels` is 1 or 2. Mono is the mean of the
    file's channels, as VGGish and Whisper expect.
    """
    length_us = (end_us or media.duration_us) - start_us
    remaining = round(length_us * rate_hz / SECOND_US)
    chunks = _read_gapless_chunks(media, rate_hz, channels, start_us)
    buffered = _silence(0, channels)
    while remaining > 0:
        size = min(block_size, remaining)
        if len(buffered) < size:
            buffered = _fill_buffer(buffered, chunks, size)
        yield buffered[:size]
        buffered = buffered[size:]
        remaining -= size


def _silence(sample_count: int, channels: int) -> Samples:
    return np.zeros((sample_count, channels), np.float32)


def _fill_buffer(buffered: Samples, chunks: Iterator[Samples], size: int) -> Samples:
    """Extend a buffer to at least `size` samples, with silence once `chunks` has run out."""
    parts = [buffered]
    sample_count = len(buffered)
    while sample_count < size:
        chunk = next(chunks, None)
        if chunk is None:
            chunk = _silence(size - sample_count, channels=buffered.shape[1])
        parts.append(chunk)
        sample_count += len(chunk)
    return np.concatenate(parts)


def _read_gapless_chunks(
    media: MediaInfo, rate_hz: int, channels: int, start_us: int
) -> Iterator[Samples]:
    """Yield the audio from `start_us` on, with gaps filled by silence and overlaps dropped."""
    start_s = (media.origin_us + start_us) / SECOND_US  # in the file's own timestamps
    position = 0  # the number of samples yielded so far
    for time_s, samples in _decode_chunks(media, rate_hz, channels, start_us):
        gap = 0  # in samples; negative for an overlap
        if time_s is not None:
            gap = round((time_s - start_s) * rate_hz) - position
        if position > 0 and abs(gap) < _JITTER_S * rate_hz:
            gap = 0
        if gap > 0:
            for filled in range(0, gap, rate_hz):  # a second at a time, since it may be hours
                yield _silence(min(rate_hz, gap - filled), channels)
            position += gap
        elif gap < 0:
            samples = samples[-gap:]
        position += len(samples)
        yield samples


def _decode_chunks(
    media: MediaInfo, rate_hz: int, channels: int, start_us: int
) -> Iterator[tuple[float | None, Samples]]:
    """Yield resampled chunks from shortly before `start_us`, each with its time in the file."""
    if not media.has_audio:
        return
    with open_container(media.path) as container:
        track = media.audio_tracks[media.audio_track_index]
        stream = container.streams[track.stream_index]
        if start_us > _PREROLL_US:
            with suppress(av.FFmpegError):  # if seeking fails, decode from the start
                container.seek(media.origin_us + start_us - _PREROLL_US)

        resampler = None
        resampler_input = None
        for frame in decode_packets(stream, demux_packets(container, stream)):
            # Broadcast recordings can switch their channel layout in mid-stream.
            frame_format = (frame.format.name, frame.layout.name, frame.sample_rate)
            if resampler is None or frame_format != resampler_input:
                layout = frame.layout if channels == 1 else "stereo"
                resampler = av.AudioResampler(format="flt", layout=layout, rate=rate_hz)
                resampler_input = frame_format
            for resampled in resampler.resample(frame):
                interleaved = np.asarray(resampled.to_ndarray(), np.float32)
                samples = interleaved.reshape(resampled.samples, -1)
                if channels == 1:
                    samples = samples.mean(axis=1, keepdims=True)
                yield resampled.time, samples
