"""Playing a video's sound through sounddevice."""

import time
from typing import Any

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

_BLOCK = 1024
_LATENCY_S = 0.1  # enough to ride out the window's longest repaint
_RACING_S = 0.5
_START_US = 150_000
_TAIL_S = 0.1


class AudioOutput(QObject):
    unavailable = Signal(str)  # why; playback goes on in silence

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.volume = 1.0
        self._works = True  # as far as is known
        self._thread: LatestRequestWorker[tuple[MediaInfo, PlaybackClock]] = LatestRequestWorker(
            self._serve
        )

    def play(self, media: MediaInfo, clock: PlaybackClock) -> None:
        """Start `clock`, leaving the sound a moment to begin if there is going to be any."""
        clock.start(_START_US if media.has_audio and self._works else 0)
        self._thread.submit((media, clock) if media.has_audio else None)

    def stop(self) -> None:
        self._thread.submit(None)

    def close(self) -> None:
        self._thread.close()

    def _serve(self, request: tuple[MediaInfo, PlaybackClock] | None) -> None:
        """In the sound thread, the only one that touches PortAudio."""
        if request is None:
            return
        self._works = False
        try:
            import sounddevice  # raises OSError where PortAudio is not installed
        except OSError:
            self.unavailable.emit(". ".join(NO_PORTAUDIO))
            return
        try:
            stream = sounddevice.OutputStream(channels=2, dtype="float32", latency=_LATENCY_S)
            try:
                stream.start()
                self._works = True
                self._feed(stream, *request)
            finally:
                stream.close()  # drops what is still buffered
        except (sounddevice.PortAudioError, OSError) as error:
            self.unavailable.emit(
                f"no sound device works ({error_summary(error)}). Connect one and restart dvcapp."
            )
        except UserError as error:
            self.unavailable.emit(str(error))

    def _feed(self, stream: Any, media: MediaInfo, clock: PlaybackClock) -> None:
        rate_hz, written, began = round(stream.samplerate), 0, time.monotonic()
        blocks = read_audio_blocks(
            media, rate_hz, 2, _BLOCK, clock.span.start_us, clock.span.end_us
        )
        for block in change_tempo(blocks, rate_hz, clock.speed):
            if self._thread.has_newer_request:
                return
            stream.write(block * np.float32(self.volume**2))  # squared, as loudness is heard
            written += len(block)
            # Whatever has been written, less what still waits in the buffer, has been heard.
            heard_s = (written + stream.write_available) / rate_hz - stream.latency
            heard_s = min(heard_s, written / rate_hz)
            elapsed_s = time.monotonic() - began
            if heard_s > 1.05 * elapsed_s + _RACING_S:  # as ALSA's null device does
                raise OSError("it takes sound faster than it could play it")
            clock.sync_to_audio(to_us(min(heard_s, 1.05 * elapsed_s)))
        self._thread.wait(stream.latency + _TAIL_S)
