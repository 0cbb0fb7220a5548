"""Decoding the player's frames off the window's thread."""

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from dvcapp.core.errors import UserError
from dvcapp.media.frames import FrameReader, Picture
from dvcapp.media.probe import Media
from dvcapp.ui.playback.latest import Latest

_MAX_SIDE = 1920


def to_image(picture: Picture) -> QImage:
    height, width, _ = picture.shape
    borrowed = QImage(picture.data, width, height, 3 * width, QImage.Format.Format_RGB888)
    return borrowed.convertToFormat(QImage.Format.Format_RGB32)  # a copy, and quick to paint


class Pictures(QObject):
    decoded = Signal(object, int, QImage)  # Media, frame number, picture
    failed = Signal(object)  # UserError

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._reader: FrameReader | None = None
        self._thread: Latest[tuple[Media, int]] = Latest(self._serve)

    def ask(self, media: Media | None, index: int) -> None:
        self._thread.ask(None if media is None else (media, index))

    def close(self) -> None:
        self._thread.close()

    def _serve(self, request: tuple[Media, int] | None) -> None:
        if self._reader is not None and (request is None or request[0] is not self._reader.media):
            self._reader.close()
            self._reader = None
        if request is None:
            return
        media, index = request
        width, height = media.size
        scale = min(1, _MAX_SIDE / max(width, height))
        try:
            self._reader = self._reader or FrameReader(media)
            picture = self._reader.picture(index, (round(width * scale), round(height * scale)))
        except UserError as error:
            self.failed.emit(error)
        else:
            self.decoded.emit(media, index, to_image(picture))
