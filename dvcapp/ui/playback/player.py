"""Play, pause, seek and step."""

from dataclasses import dataclass, replace

from PySide6.QtCore import QObject, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QImage

from dvcapp.core.time import Span
from dvcapp.media.probe import MediaInfo
from dvcapp.ui.playback.clock import PlaybackClock
from dvcapp.ui.playback.picture import FrameDecoder, FrameRequest, fitted_size
from dvcapp.ui.playback.sound import AudioOutput

SPEEDS = 0.5, 0.75, 1.0, 1.25, 1.5, 2.0, 2.5, 3.0
_TICK_MS = 5
_MOVE_US = 40_000  # how often the playhead moves when frames are far apart


@dataclass(frozen=True)
class _Plan:
    """What is being played."""

    span: Span
    loops: bool = False  # if looping is on
    rest_at_start: bool = False  # afterwards, instead of on the last frame


class Player(QObject):
    position_changed = Signal(object)  # the time in microseconds, which outgrows Qt's int
    changed = Signal()  # `media`, `playing` or `speed`
    frame_changed = Signal(QImage, bool)  # null when there is no media; whether it is a preview

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.media: MediaInfo | None = None
        self.time_us = 0
        self.speed = 1.0
        self.looping = False
        self.shown_index = -1
        self.audio = AudioOutput(self)
        self.decoder = FrameDecoder(self)
        self.decoder.decoded.connect(self._arrived)
        self.decoder.failed.connect(self._halt)
        self._room = QSize(640, 360)
        self._request: FrameRequest | None = None
        self._plan: _Plan | None = None
        self._timer = QTimer(self, interval=_TICK_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)

    @property
    def playing(self) -> bool:
        return self._plan is not None

    @property
    def playing_event(self) -> bool:
        return self._plan is not None and self._plan.loops

    @property
    def frame_span(self) -> Span:
        """When the frame on screen appears and goes; during a seek, the one that is coming."""
        if self.media is None:
            return Span(self.time_us, self.time_us)
        clock = self._request.clock if self._request else None
        rolling = clock is not None and clock.started
        return self.media.frame_span(
            self.shown_index if rolling else self.media.frame_index_at(self.time_us)
        )

    def load(self, media: MediaInfo | None, first: QImage | None = None) -> None:
        """Show `media` at the playhead. `first` is its first frame, if that is at hand."""
        self._halt()
        self.media, self._request, self.shown_index = media, None, -1
        self.decoder.submit(None)
        if first is not None and self.time_us == 0:
            self.shown_index = 0
        self.frame_changed.emit(first if first and self.shown_index == 0 else QImage(), False)
        self.seek(self.time_us)
        self.changed.emit()

    def set_output_size(self, room: QSize) -> None:
        """Decode for a screen of this many device pixels."""
        self._room = room
        if not self.playing:
            self._show(self.time_us)

    def set_speed(self, speed: float) -> None:
        self.speed = speed
        self._carry_on()

    def step_speed(self, offset: int) -> None:
        self.set_speed(SPEEDS[min(max(SPEEDS.index(self.speed) + offset, 0), len(SPEEDS) - 1)])

    def set_track(self, track: int) -> None:
        if self.media is not None:
            self.media = replace(self.media, audio_track_index=track)
            self._carry_on()

    def toggle(self) -> None:
        if self.playing:
            self.pause()
        elif self.media is not None:
            at_end = self.frame_span.end_us >= self.media.duration_us
            self._start(_Plan(Span(0, self.media.duration_us)), 0 if at_end else self.time_us)

    def play_event(self, span: Span) -> None:
        self._start(_Plan(span, loops=True), span.start_us)

    def preview_span(self, span: Span, *, rest_at_start: bool) -> None:
        self._start(_Plan(span, rest_at_start=rest_at_start), span.start_us)

    def pause(self) -> None:
        """Stop on the frame that is on screen."""
        if self.playing:
            frame = self.frame_span
            self._halt()
            self._show(self.time_us if frame.contains(self.time_us) else frame.start_us)

    def seek(self, time_us: int) -> None:
        if self.media is not None:
            time_us = self.media.snap_to_frame_boundary(time_us)
        if self.playing and self.media is not None:
            self._start(_Plan(Span(0, self.media.duration_us)), time_us)
        else:
            self._show(time_us)

    def scrub(self, time_us: int) -> None:
        self._halt()
        self._show(time_us, scrubbing=True)

    def step(self, frames: int) -> None:
        if self.media is not None:
            self.pause()
            index = self.media.frame_index_at(self.time_us) + frames
            index = min(max(index, 0), len(self.media.frame_times_us) - 1)
            self._show(self.media.frame_span(index).start_us, backwards=frames < 0)

    def close(self) -> None:
        self._halt()
        self.audio.close()
        self.decoder.close()

    def _carry_on(self) -> None:
        if self._plan is not None:
            self._start(self._plan, self.time_us)
        self.changed.emit()

    def _halt(self) -> None:
        if self._plan is not None:
            self._plan = None
            self._timer.stop()
            self.audio.stop()
            self.changed.emit()

    def _start(self, plan: _Plan, from_us: int) -> None:
        if (media := self.media) is None:
            return
        self.audio.stop()
        self._move(media.snap_to_frame_boundary(from_us))
        end_us = min(media.snap_to_frame_boundary(plan.span.end_us), media.duration_us)
        clock = PlaybackClock(Span(self.time_us, max(end_us, self.time_us + 1)), self.speed)
        self._plan = plan
        self._ask(
            FrameRequest(
                media,
                media.frame_index_at(self.time_us),
                fitted_size(media, self._room),
                clock=clock,
            )
        )
        self._timer.start()
        self.changed.emit()

    def _tick(self) -> None:
        request, plan = self._request, self._plan
        if request is None or (clock := request.clock) is None or plan is None:
            return
        media = self.media or request.media
        if not clock.started:  # the sound waits for the picture, which may be a long decode away
            if not request.queue:
                return
            self.audio.play(media, clock)
        time_us, due = clock.time_us(), None
        while request.queue and media.frame_times_us[request.queue[0][0]] <= time_us:
            due = request.queue.popleft()
        if due is not None:
            self.shown_index = due[0]
            self.frame_changed.emit(due[1], False)
        if time_us < clock.span.end_us:
            if due is not None or time_us - self.time_us >= _MOVE_US:
                self._move(time_us)
        elif plan.loops and self.looping:
            self._start(plan, plan.span.start_us)
        else:
            self._plan = None  # without stopping the sound, whose last moments are still to come
            self._timer.stop()
            rest_us = (
                media.snap_to_frame_boundary(plan.span.start_us)
                if plan.rest_at_start
                else clock.span.end_us - 1
            )
            self._show(rest_us)
            self.changed.emit()

    def _show(self, time_us: int, *, scrubbing: bool = False, backwards: bool = False) -> None:
        self._move(time_us)
        if (media := self.media) is not None:
            index, size, last = (
                media.frame_index_at(self.time_us),
                fitted_size(media, self._room),
                self._request,
            )
            if last is None or (last.index, last.size, last.clock) != (index, size, None):
                self._ask(FrameRequest(media, index, size, scrubbing, backwards))

    def _move(self, time_us: int) -> None:
        self.time_us = max(0, min(time_us, self.media.duration_us - 1) if self.media else time_us)
        self.position_changed.emit(self.time_us)

    def _ask(self, request: FrameRequest) -> None:
        self._request = request
        self.decoder.submit(request)

    def _arrived(self, request: FrameRequest, index: int, image: QImage, preview: bool) -> None:
        if self.media is not None and request.media.pts is self.media.pts and not self.playing:
            self.shown_index = index
            self.frame_changed.emit(image, preview)
