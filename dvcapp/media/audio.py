"""Decoding a video's audio, aligned with the times of its frames."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from dvcapp.core.time import SECOND_US, Span
from dvcapp.media.container import can_seek_to_bytes, decode_packets, demux_packets, open_container
from dvcapp.media.probe import MediaInfo
from dvcapp.media.timestamps import RepairedTimestamps

Samples = NDArray[np.float32]  # [samples, channels]

_PREROLL_US = SECOND_US // 2  # after a seek, decoders need a few packets to settle
_JITTER_S = 0.01  # timestamps can be off by this much without there being a gap or an overlap
_MAX_INTERLEAVING_US = 2 * SECOND_US  # how far in a file sound may lie from its picture
_MAX_SOUND_LEAD_US = SECOND_US // 10  # sound that is stored before a first frame is no later
_CANCELLED_ENERGY = (
    0.1  # channels are in opposite phase if their sum is 10 dB below their difference
)
_MIN_AMPLITUDE = 1e-4  # 80 dB below full scale; the phase of anything quieter is left alone
_PHASE_CHECK_RATE_HZ = 16_000
_STEREO = 2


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
    file's channels, as VGGish and Whisper expect. In any second in which left and right would
    cancel out, the right is inverted first.

    Raises `UserError` if the file has been cut short since it was probed.
    """
    length_us = (end_us or media.duration_us) - start_us
    remaining = round(length_us * rate_hz / SECOND_US)
    if channels == 1:
        chunks = _read_mono_chunks(media, rate_hz, start_us)
    else:
        chunks = _read_gapless_chunks(media, rate_hz, start_us, for_mono=False)
    buffered = _silence(0, channels)
    while remaining > 0:
        size = min(block_size, remaining)
        if len(buffered) < size:
            buffered = _fill_buffer(buffered, chunks, size)
        yield buffered[:size]
        buffered = buffered[size:]
        remaining -= size


def has_opposite_phase(media: MediaInfo, span: Span) -> bool:
    """Return whether the channels cancel out in any second that overlaps `span`."""
    first_second = span.start_us // SECOND_US
    count = math.ceil(span.end_us / SECOND_US) - first_second
    seconds = _read_seconds(media, _PHASE_CHECK_RATE_HZ, first_second)
    return any(_cancels_out(sides) for sides in islice(seconds, count))


def _read_mono_chunks(media: MediaInfo, rate_hz: int, start_us: int) -> Iterator[Samples]:
    # The phase is judged by whole seconds of the video, so that it is the same from any start.
    first_second, skipped_us = divmod(start_us, SECOND_US)
    skipped = round(skipped_us * rate_hz / SECOND_US)
    for sides in _read_seconds(media, rate_hz, first_second):
        left, right = sides[:, :1], sides[:, 1:]
        mono = left - right if _cancels_out(sides) else left + right
        yield mono[skipped:]
        skipped = 0


def _read_seconds(media: MediaInfo, rate_hz: int, first_second: int) -> Iterator[Samples]:
    """Yield a second at a time of what `_split_mean` returns, until the audio ends."""
    chunks = _read_gapless_chunks(media, rate_hz, first_second * SECOND_US, for_mono=True)
    buffered = _silence(0, _STEREO)
    for chunk in chunks:
        buffered = _fill_buffer(np.concatenate([buffered, chunk]), chunks, rate_hz)
        while len(buffered) >= rate_hz:
            yield buffered[:rate_hz]
            buffered = buffered[rate_hz:]
    yield buffered


def _split_mean(samples: Samples) -> Samples:
    """Return two columns whose sum is the mean of all channels: the left ones, and the right.

    The usual layouts alternate between left and right. A centre channel can go with either.
    """
    channels = samples.shape[1]
    sides = _silence(len(samples), _STEREO)
    for channel in range(channels):
        sides[:, channel % _STEREO] += samples[:, channel]
    sides /= channels
    return sides


def _cancels_out(sides: Samples) -> bool:
    left, right = sides.T
    with np.errstate(over="ignore", invalid="ignore"):  # floating-point audio can hold anything
        sum_energy = np.square(left + right).sum()
        difference_energy = np.square(left - right).sum()
    is_audible = difference_energy > _MIN_AMPLITUDE**2 * len(sides)
    return bool(is_audible and sum_energy < _CANCELLED_ENERGY * difference_energy)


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
    media: MediaInfo, rate_hz: int, start_us: int, *, for_mono: bool
) -> Iterator[Samples]:
    """Yield two channels from `start_us` on, with gaps filled by silence and overlaps dropped.

    They are plain stereo or, `for_mono`, what `_split_mean` returns.
    """
    start_s = (media.origin_us + start_us) / SECOND_US  # in the file's own timestamps
    position = 0  # the number of samples yielded so far
    for time_s, samples in _decode_chunks(media, rate_hz, start_us, for_mono):
        gap = 0  # in samples; negative for an overlap
        if time_s is not None:
            gap = round((time_s - start_s) * rate_hz) - position
        if position > 0 and abs(gap) < _JITTER_S * rate_hz:
            gap = 0
        if gap > 0:
            for filled in range(0, gap, rate_hz):  # a second at a time, since it may be hours
                yield _silence(min(rate_hz, gap - filled), _STEREO)
            position += gap
        elif gap < 0:
            samples = samples[-gap:]
        position += len(samples)
        yield samples


def _decode_chunks(
    media: MediaInfo, rate_hz: int, start_us: int, for_mono: bool
) -> Iterator[tuple[float | None, Samples]]:
    """Yield resampled chunks from shortly before `start_us`, each with its time in the file."""
    if not media.has_audio:
        return
    media.check_still_whole()
    with open_container(media.path) as container:
        track = media.audio_tracks[media.audio_track_index]
        stream = container.streams[track.stream_index]
        if media.repaired is not None and media.is_joined:
            packets = _read_joined_packets(container, stream, media, media.repaired, start_us)
        else:
            if start_us > _PREROLL_US:
                with suppress(av.FFmpegError):  # if seeking fails, decode from the start
                    container.seek(media.origin_us + start_us - _PREROLL_US)
            packets = demux_packets(container, stream)

        resampler = None
        resampler_input = None
        for frame in decode_packets(stream, packets):
            # Broadcast recordings can switch their channel layout in mid-stream.
            frame_format = (frame.format.name, frame.layout.name, frame.sample_rate)
            if resampler is None or frame_format != resampler_input:
                layout = frame.layout if for_mono else "stereo"
                resampler = av.AudioResampler(format="flt", layout=layout, rate=rate_hz)
                resampler_input = frame_format
            for resampled in resampler.resample(frame):
                interleaved = np.asarray(resampled.to_ndarray(), np.float32)
                samples = interleaved.reshape(resampled.samples, -1)
                yield resampled.time, _split_mean(samples) if for_mono else samples
    media.check_still_whole()  # or else the rest would pass for silence


def _read_joined_packets(
    container: InputContainer,
    stream: Any,
    media: MediaInfo,
    repaired: RepairedTimestamps,
    start_us: int,
) -> Iterator["av.Packet[Any]"]:
    """Yield the packets of joined recordings from shortly before `start_us`, all on one clock."""
    if start_us > _MAX_INTERLEAVING_US and can_seek_to_bytes(container):
        earlier_pts = media.pts[media.frame_index_at(start_us - _MAX_INTERLEAVING_US)]
        number = (repaired.pts == earlier_pts).argmax()
        position = int(repaired.packets["position"][: number + 1].max())
        container.seek(max(0, position), unsupported_byte_offset=True)

    recordings = repaired.recordings
    current = 0
    for packet in demux_packets(container, stream):
        if packet.pts is not None:
            time_us = round(packet.pts * packet.time_base * SECOND_US)
            if packet.pos is not None:
                current = _recording_of(recordings, packet.pos, time_us)
            _, _, _, end_us, shift_us = recordings[current].item()
            outlasts_picture = time_us >= end_us and current < len(recordings) - 1
            is_too_early = time_us + shift_us < media.origin_us + start_us - _PREROLL_US
            if outlasts_picture or is_too_early:
                continue
            packet.pts += round(shift_us / SECOND_US / packet.time_base)
            packet.dts = packet.pts
        yield packet


def _recording_of(recordings: NDArray[np.void], position: int, time_us: int) -> int:
    """Return the recording that an audio packet belongs to, from its position and its time."""
    started = max(0, int(recordings["first_position"].searchsorted(position, side="right")) - 1)
    if started == len(recordings) - 1 or position <= recordings["last_position"][started]:
        return started
    # Between the pictures of two recordings lie the last sound of one and the first of the next.
    after_end_us = time_us - recordings["end_us"][started]
    after_next_start_us = time_us - recordings["start_us"][started + 1]
    is_nearer_to_next = abs(after_next_start_us) < abs(after_end_us)
    if is_nearer_to_next and after_next_start_us <= _MAX_SOUND_LEAD_US:
        return started + 1
    return started
