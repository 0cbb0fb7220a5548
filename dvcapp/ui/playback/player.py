"""Play, pause, seek and step."""

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QImage

from dvcapp.core.time import Span
from dvcapp.media.probe import Media
from dvcapp.ui.playback.clock import Clock
from dvcapp.ui.playback.picture import Pictures
from dvcapp.ui.playback.sound import Sound

_TICK_MS = 10


class Player(QObject):
    moved = Signal(object)  # the time in microseconds, which outgrows Qt's int
    playing_changed = Signal(bool)
    picture_changed = Signal(QImage)  # a null image when there is no media

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.media: Media | None = None
        self.time_us = 0
        self.shown_index = -1
        self.sound = Sound(self)
        self.pictures = Pictures(self)
        self.pictures.decoded.connect(self._show)
        self._asked_index = -1
        self._clock: Clock | None = None
        self._stop_us = 0
        self._timer = QTimer(self, interval=_TICK_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)

    @property
    def playing(self) -> bool:
        return self._clock is not None

    @property
    def frame_span(self) -> Span:
        """When the frame at the playhead appears and goes."""
        if self.media is None:
            return Span(self.time_us, self.time_us)
        index = self.media.index_at(self.time_us)
        start_us, end_us, *_ = *self.media.times_us[index : index + 2], self.media.duration_us
        return Span(int(start_us), int(end_us))

    def load(self, media: Media | None) -> None:
        self.pause()
        self.media, self._asked_index, self.shown_index = media, -1, -1
        self.pictures.ask(None, 0)
        self.picture_changed.emit(QImage())
        self._move(0)

    def toggle(self) -> None:
        if self.playing:
            self.pause()
        elif self.media is not None:
            at_end = self.time_us >= self.media.duration_us - 1
            self.play(Span(0 if at_end else self.time_us, self.media.duration_us))

    def play(self, span: Span) -> None:
        if self.media is None:
            return
        self._move(span.start_us)
        self._clock, self._stop_us = Clock(self.time_us), min(span.end_us, self.media.duration_us)
        self.sound.play(self.media, self._clock)
        self._timer.start()
        self.playing_changed.emit(True)

    def pause(self) -> None:
        self._clock = None
        self._timer.stop()
        self.sound.stop()
        self.playing_changed.emit(False)

    def seek(self, time_us: int) -> None:
        if self.playing and self.media is not None:
            self.play(Span(time_us, self.media.duration_us))
        else:
            self._move(time_us)

    def step(self, frames: int) -> None:
        if self.media is not None:
            self.pause()
            index = self.media.index_at(self.time_us) + frames
            self._move(int(self.media.times_us[min(max(index, 0), len(self.media.times_us) - 1)]))

    def close(self) -> None:
        self.pause()
        self.sound.close()
        self.pictures.close()

    def _tick(self) -> None:
        if self._clock is not None:
            time_us = self._clock.time_us()
            if time_us >= self._stop_us:
                self.pause()
            self._move(min(time_us, self._stop_us - 1))

    def _move(self, time_us: int) -> None:
        self.time_us = max(0, min(time_us, self.media.duration_us - 1) if self.media else time_us)
        if (
            self.media is not None
            and (index := self.media.index_at(self.time_us)) != self._asked_index
        ):
            self._asked_index = index
            self.pictures.ask(self.media, index)
        self.moved.emit(self.time_us)

    def _show(self, media: Media, index: int, image: QImage) -> None:
        if media is self.media:
            self.shown_index = index
            self.picture_changed.emit(image)
