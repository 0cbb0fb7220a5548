"""Thumbnails along the timeline."""

import math
from bisect import bisect_left
from collections.abc import Iterator

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QImage, QPainter, QTransform

from dvcapp.core.time import SECOND_US, Span, to_us
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import Media
from dvcapp.ui.playback.picture import to_image
from dvcapp.ui.timeline.lane import Lane, Painted

_HEIGHT = 72
_FEWEST, _MOST = 16, 240


def thumbnails(media: Media) -> Iterator[tuple[int, QImage]]:
    """Yield about one small picture a second, with its time."""
    count = min(max(_FEWEST, media.duration_us // SECOND_US), _MOST)
    size = max(8, round(_HEIGHT * media.size[0] / media.size[1])), _HEIGHT
    with FrameReader(media) as reader:
        for time_us in Span(0, media.duration_us).centres(count):
            yield time_us, to_image(reader.picture(media.index_at(time_us), size))


class Filmstrip(Painted):
    def __init__(self, lane: Lane) -> None:
        super().__init__(lane)
        self.times_us: list[int] = []
        self._images: list[QImage] = []

    def clear(self) -> None:
        self.times_us, self._images = [], []
        self.update()

    def add(self, thumbnail: tuple[int, QImage]) -> None:
        self.times_us.append(thumbnail[0])
        self._images.append(thumbnail[1])
        self.update()

    def paint_pixels(self, painter: QPainter, to_pixels: QTransform, area: QRectF) -> None:
        if not self._images or area.height() < 1:
            return
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        width = area.height() * self._images[0].width() / self._images[0].height()
        zero = to_pixels.map(QPointF(0, 0)).x()  # tiles count from it, so they pan with the time
        half_step_us = self.times_us[0]
        for tile in range(
            int((area.left() - zero) / width), math.ceil((area.right() - zero) / width)
        ):
            box = QRectF(zero + tile * width, area.top(), width - 1, area.height())
            time_us = to_us((box.intersected(area).center().x() - zero) / to_pixels.m11())
            nearest = bisect_left(self.times_us, time_us - half_step_us)
            if nearest < len(self._images):
                painter.drawImage(box, self._images[nearest])
