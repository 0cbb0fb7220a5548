"""The video player, which plays, pauses, seeks and steps by frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from PySide6.QtCore import QObject, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QImage

from dvcapp.core.time import Span
from dvcapp.media.probe import MediaInfo
from dvcapp.ui.pause_gate import PauseGate
from dvcapp.ui.playback.clock import PlaybackClock
from dvcapp.ui.playback.picture import FrameDecoder, FrameRequest, fitted_size
from dvcapp.ui.playback.read_ahead import ReadAhead
from dvcapp.ui.playback.sound import AudioOutput

SPEEDS = 0.5, 0.75, 1.0, 1.25, 1.5, 2.0, 2.5, 3.0
_TICK_MS = 5
_PLAYHEAD_STEP_US = 40_000  # how often the playhead moves when frames are far apart
_INITIAL_OUTPUT_SIZE = QSize(640, 360)


@dataclass(frozen=True)
class _Playback:
    """The span that is being played, and what happens at its end."""

    span: Span
    can_loop: bool = False  # it repeats while `Player.looping` is on
    rest_at_start: bool = False  # the playhead returns to the start, instead of the last frame


class Player(QObject):
    """Holds the playhead, and drives the frame decoder and the audio output from one clock.

    The player paints nothing. It emits each frame through `frame_changed`.
    """

    position_changed = Signal(object)  # microseconds, which outgrow Qt's int
    changed = Signal()  # `media`, `playing` or `speed` has changed
    frame_changed = Signal(QImage, bool)  # the image (null without media), and if it is a preview

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.media: MediaInfo | None = None
        self.time_us = 0
        self.speed = 1.0
        self.looping = False
        self.shown_index = -1  # of the frame on screen, or -1 if there is none
        self.audio = AudioOutput(self)
        self.background_gate = PauseGate()  # closed while a seek or playback needs every core
        self._read_ahead = ReadAhead(self.background_gate)
        self.decoder = FrameDecoder(self, self.background_gate, self._read_ahead.take_reader)
        self.decoder.decoded.connect(self._on_frame_decoded)
        self.decoder.failed.connect(self._stop_playback)
        self._output_size = _INITIAL_OUTPUT_SIZE
        self._request: FrameRequest | None = None
        self._was_read_ahead = False  # the request's frame was ready, and has been shown
        self._destinations: Sequence[tuple[MediaInfo, int]] = ()
        self._playback: _Playback | None = None
        self._timer = QTimer(self, interval=_TICK_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)

    @property
    def playing(self) -> bool:
        return self._playback is not None

    @property
    def playing_event(self) -> bool:
        return self._playback is not None and self._playback.can_loop

    @property
    def frame_span(self) -> Span:
        """The span of the frame on screen or, during a seek, of the frame that is coming."""
        if self.media is None:
            return Span(self.time_us, self.time_us)
        clock = self._request.clock if self._request else None
        if clock is not None and clock.started:
            return self.media.frame_span(self.shown_index)
        return self.media.frame_span(self.media.frame_index_at(self.time_us))

    def load(self, media: MediaInfo | None, first_frame: QImage | None = None) -> None:
        """Show `media` at the playhead. Passing its `first_frame` saves waiting for the decoder."""
        self._stop_playback()
        self.media = media
        self._request = None
        self.decoder.submit(None)
        if first_frame is not None and self.time_us == 0:
            self.shown_index = 0
            self.frame_changed.emit(first_frame, False)
        else:
            self.shown_index = -1
            self.frame_changed.emit(QImage(), False)
        self.seek(self.time_us)
        self.changed.emit()

    def set_output_size(self, size: QSize) -> None:
        """Scale the frames to fit a view of this many device pixels."""
        self._output_size = size
        if not self.playing:
            self._show_frame_at(self.time_us)
        self.read_ahead_at(self._destinations)

    def read_ahead_at(self, destinations: Sequence[tuple[MediaInfo, int]]) -> None:
        """Get ready to go to any of these videos and times, of which the likeliest comes first."""
        self._destinations = destinations
        requests = []
        for media, time_us in destinations:
            index = media.frame_index_at(media.snap_to_frame_boundary(time_us))
            requests.append(FrameRequest(media, index, fitted_size(media, self._output_size)))
        self._read_ahead.submit(requests)

    def set_speed(self, speed: float) -> None:
        self.speed = speed
        self._apply_settings()

    def step_speed(self, offset: int) -> None:
        """Move by `offset` places in `SPEEDS`, stopping at either end."""
        index = SPEEDS.index(self.speed) + offset
        self.set_speed(SPEEDS[min(max(index, 0), len(SPEEDS) - 1)])

    def set_track(self, track_index: int) -> None:
        """Switch to another of the video's audio tracks."""
        if self.media is not None:
            self.media = replace(self.media, audio_track_index=track_index)
            self._apply_settings()

    def toggle(self) -> None:
        """Pause, or play on from the playhead. On the last frame, play from the beginning."""
        if self.playing:
            self.pause()
        elif self.media is not None:
            is_at_end = self.frame_span.end_us >= self.media.duration_us
            self._play_to_end(self.media, from_us=0 if is_at_end else self.time_us)

    def play_event(self, span: Span) -> None:
        """Play an event's span, and repeat it for as long as `looping` is on."""
        self._start_playback(_Playback(span, can_loop=True), span.start_us)

    def preview_span(self, span: Span, *, rest_at_start: bool) -> None:
        """Play a span once, and then rest on its first or its last frame."""
        self._start_playback(_Playback(span, rest_at_start=rest_at_start), span.start_us)

    def pause(self) -> None:
        """Stop on the frame that is on screen."""
        if self.playing:
            on_screen = self.frame_span
            self._stop_playback()
            time_us = self.time_us if on_screen.contains(self.time_us) else on_screen.start_us
            self._show_frame_at(time_us)

    def seek(self, time_us: int) -> None:
        """Move the playhead. If the video is playing, it plays on from there."""
        if self.media is not None:
            time_us = self.media.snap_to_frame_boundary(time_us)
        if self.playing and self.media is not None:
            self._play_to_end(self.media, from_us=time_us)
        else:
            self._show_frame_at(time_us)

    def scrub(self, time_us: int) -> None:
        """Pause and move the playhead, showing nearby frames until the exact one is decoded."""
        self._stop_playback()
        self._show_frame_at(time_us, scrubbing=True)

    def step(self, frames: int) -> None:
        """Pause and move by a number of frames, which is negative to go back."""
        if self.media is not None:
            self.pause()
            index = self.media.frame_index_at(self.time_us) + frames
            index = min(max(index, 0), len(self.media.frame_times_us) - 1)
            self._show_frame_at(self.media.frame_span(index).start_us, backwards=frames < 0)

    def close(self) -> None:
        self._stop_playback()
        self.audio.close()
        self.decoder.close()  # this opens the gate, at which reading ahead may be waiting
        self._read_ahead.close()

    def _apply_settings(self) -> None:
        """Restart any playback where it is, so that a new speed or audio track takes effect."""
        if self._playback is not None:
            self._start_playback(self._playback, self.time_us)
        self.changed.emit()

    def _play_to_end(self, media: MediaInfo, from_us: int) -> None:
        self._start_playback(_Playback(Span(0, media.duration_us)), from_us)

    def _start_playback(self, playback: _Playback, from_us: int) -> None:
        media = self.media
        if media is None:
            return
        self.audio.stop()
        self._move_playhead(media.snap_to_frame_boundary(from_us))
        end_us = min(media.snap_to_frame_boundary(playback.span.end_us), media.duration_us)
        remaining = Span(self.time_us, max(end_us, self.time_us + 1))
        self._playback = playback
        self._submit(
            FrameRequest(
                media,
                index=media.frame_index_at(self.time_us),
                size=fitted_size(media, self._output_size),
                clock=PlaybackClock(remaining, self.speed),
            )
        )
        self._timer.start()
        self.changed.emit()

    def _stop_playback(self) -> None:
        if self._playback is not None:
            self._playback = None
            self._timer.stop()
            self.audio.stop()
            self.changed.emit()

    def _tick(self) -> None:
        """Show the frame that is due, and move the playhead. The timer calls this while playing."""
        request = self._request
        playback = self._playback
        if request is None or request.clock is None or playback is None:
            return
        clock = request.clock
        media = request.media if self.media is None else self.media
        if not clock.started:
            if not request.queue:
                return  # the audio waits for the first frame, which may take long to decode
            self.audio.play(media, clock)
        time_us = clock.time_us()
        has_new_frame = self._show_due_frame(request, time_us)
        if time_us < clock.span.end_us:
            if has_new_frame or time_us - self.time_us >= _PLAYHEAD_STEP_US:
                self._move_playhead(time_us)
        elif playback.can_loop and self.looping:
            self._start_playback(playback, playback.span.start_us)
        elif playback.rest_at_start:
            self._finish_playback(rest_us=media.snap_to_frame_boundary(playback.span.start_us))
        else:
            self._finish_playback(rest_us=clock.span.end_us - 1)

    def _show_due_frame(self, request: FrameRequest, time_us: int) -> bool:
        """Show the newest queued frame that is due, drop older ones, and say if there was one."""
        due = None
        while request.queue:
            next_index, _ = request.queue[0]
            if request.media.frame_times_us[next_index] > time_us:
                break
            due = request.queue.popleft()
        if due is None:
            return False
        self.shown_index, image = due
        self.frame_changed.emit(image, False)
        return True

    def _finish_playback(self, rest_us: int) -> None:
        # The audio is not stopped, since its last moments are still in the device's buffer.
        self._playback = None
        self._timer.stop()
        self._show_frame_at(rest_us)
        self.changed.emit()

    def _show_frame_at(
        self, time_us: int, *, scrubbing: bool = False, backwards: bool = False
    ) -> None:
        """Move the playhead, and request its frame unless that is the current request."""
        self._move_playhead(time_us)
        if self.media is None:
            return
        index = self.media.frame_index_at(self.time_us)
        size = fitted_size(self.media, self._output_size)
        last = self._request
        if last is not None and last.clock is None and last.index == index and last.size == size:
            return
        self._submit(
            FrameRequest(self.media, index, size, scrubbing=scrubbing, backwards=backwards)
        )

    def _move_playhead(self, time_us: int) -> None:
        if self.media is not None:
            time_us = min(time_us, self.media.duration_us - 1)
        self.time_us = max(0, time_us)
        self.position_changed.emit(self.time_us)

    def _submit(self, request: FrameRequest) -> None:
        self._request = request
        self.decoder.submit(request)  # even if the frame is ready, so that it can play on from it
        image = self._read_ahead.image_for(request)
        self._was_read_ahead = image is not None
        if image is not None:
            self.shown_index = request.index
            self.frame_changed.emit(image, False)

    def _on_frame_decoded(
        self, request: FrameRequest, index: int, image: QImage, is_preview: bool
    ) -> None:
        is_current_video = self.media is not None and request.media.pts is self.media.pts
        if is_current_video and not self.playing and not self._was_read_ahead:
            self.shown_index = index
            self.frame_changed.emit(image, is_preview)
