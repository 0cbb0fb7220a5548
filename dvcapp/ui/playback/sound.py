"""Playing a video's audio through sounddevice, the Python binding of PortAudio."""

import time
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.time import to_us
from dvcapp.media.audio import read_audio_blocks
from dvcapp.media.probe import MediaInfo
from dvcapp.media.tempo import change_tempo
from dvcapp.ui.playback.clock import PlaybackClock
from dvcapp.ui.playback.latest import LatestRequestWorker
from dvcapp.ui.system_check import NO_PORTAUDIO

_CHANNELS = 2
_BLOCK_SAMPLES = 1024
_LATENCY_S = 0.1  # enough to ride out the window's longest repaint
_START_DELAY_US = 150_000  # how long the clock waits for the device to open
_DRAIN_MARGIN_S = 0.1  # the stream stays open this much longer than its buffer lasts

# A real device plays about as fast as the system's timer runs. ALSA's null device takes samples as
# fast as they come, and following it would race through the video.
_MAX_DEVICE_SPEED = 1.05
_MAX_DEVICE_LEAD_S = 0.5


class _AudioRequest(NamedTuple):
    media: MediaInfo
    clock: PlaybackClock


class AudioOutput(QObject):
    """Plays audio in a worker thread, and keeps the playback clock in step with what is heard."""

    unavailable = Signal(str)  # the reason; playback goes on in silence

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.volume = 1.0  # from 0 to 1
        self._device_works = True  # assumed, until opening it fails
        self._worker: LatestRequestWorker[_AudioRequest] = LatestRequestWorker(self._handle)

    def play(self, media: MediaInfo, clock: PlaybackClock) -> None:
        """Start `clock` and play its span. If there will be audio, the clock waits a moment."""
        if not media.has_audio:
            clock.start()
            self.stop()
            return
        clock.start(delay_us=_START_DELAY_US if self._device_works else 0)
        self._worker.submit(_AudioRequest(media, clock))

    def stop(self) -> None:
        self._worker.submit(None)

    def close(self) -> None:
        self._worker.close()

    def _handle(self, request: _AudioRequest | None) -> None:
        """Open the device and play. This runs in the only thread that touches PortAudio."""
        if request is None:
            return
        self._device_works = False
        try:
            import sounddevice  # raises OSError where PortAudio is not installed
        except OSError:
            self.unavailable.emit(". ".join(NO_PORTAUDIO))
            return
        try:
            stream = sounddevice.OutputStream(
                channels=_CHANNELS, dtype="float32", latency=_LATENCY_S
            )
            try:
                stream.start()
                self._device_works = True
                self._write_audio(stream, request.media, request.clock)
            finally:
                stream.close()  # drops what is still buffered
        except (sounddevice.PortAudioError, OSError) as error:
            self.unavailable.emit(
                f"no sound device works ({error_summary(error)}). Connect one and restart dvcapp."
            )
        except UserError as error:
            self.unavailable.emit(str(error))

    def _write_audio(self, stream: Any, media: MediaInfo, clock: PlaybackClock) -> None:
        rate_hz = round(stream.samplerate)
        written_samples = 0
        started_at = time.monotonic()
        blocks = read_audio_blocks(
            media, rate_hz, _CHANNELS, _BLOCK_SAMPLES, clock.span.start_us, clock.span.end_us
        )
        for block in change_tempo(blocks, rate_hz, clock.speed):
            if self._worker.has_newer_request:
                return
            gain = np.float32(self.volume**2)  # squared, so that the slider's steps sound even
            stream.write(block * gain)
            written_samples += len(block)
            played_s = _played_seconds(stream, written_samples, rate_hz)
            plausible_s = _MAX_DEVICE_SPEED * (time.monotonic() - started_at)
            if played_s > plausible_s + _MAX_DEVICE_LEAD_S:
                raise OSError("the device accepts audio faster than it could play it")
            clock.sync_to_audio(to_us(min(played_s, plausible_s)))
        self._worker.wait(stream.latency + _DRAIN_MARGIN_S)


def _played_seconds(stream: Any, written_samples: int, rate_hz: int) -> float:
    """Return how much has been heard: what was written, less what still waits in the buffer."""
    played_s: float = (written_samples + stream.write_available) / rate_hz - stream.latency
    return min(played_s, written_samples / rate_hz)
