"""The view of where in its key frames a model attended when it wrote a word."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from dvcapp.core.time import format_timestamp
from dvcapp.media.stills import read_stills
from dvcapp.ui.playback.picture import to_qimage
from dvcapp.ui.threads import GeneratorWorker
from dvcapp.ui.widgets import theme

_IMAGE_HEIGHT_PX = 84
_DECODED_SIZE_PX = 320
_GAP_PX = 4
_LABEL_WIDTH_PX = 140
_MAX_SHADE = 0.8  # the opacity of the black over a patch that gets no attention
_MIN_PEAK = 1e-12  # avoids a division by zero


class KeyFrameView(QWidget):
    """Shows key frames side by side, with each patch darkened the less attention it got.

    The frames are decoded in the background. Clicking one seeks to it.
    """

    seek_requested = Signal(object)  # microseconds

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Attention within the key frames")
        self.setMouseTracking(True)
        self.setFixedHeight(_IMAGE_HEIGHT_PX + 2 * self.fontMetrics().height() + _GAP_PX)
        self.images: list[QImage] = []
        self.patches: NDArray[np.float32] | None = None
        self._video_path: Path | None = None
        self._times_us: Sequence[int] = ()
        self.worker = GeneratorWorker(self)
        self.worker.yielded.connect(self._set_images)
        self.hide()

    def show_patches(
        self, video_path: Path, times_us: Sequence[int], patches: NDArray[np.float32]
    ) -> None:
        """Show attention weights, shaped [frames, rows, columns], over the frames at `times_us`."""
        self.patches = patches
        self.show()
        if video_path != self._video_path or times_us != self._times_us:
            self._video_path = video_path
            self._times_us = times_us
            self.images = []
            self.worker.start(_read_images(video_path, times_us))
        self.update()

    def clear(self) -> None:
        """Hide the view. The decoded frames are kept, since the next word often needs them."""
        self.patches = None
        self.hide()

    def paintEvent(self, _: QPaintEvent) -> None:
        if self.patches is None:
            return
        peak = max(float(self.patches.max()), _MIN_PEAK)
        line_height = self.fontMetrics().height()
        heading = f"Attention in the key frames (the brightest patch has weight {peak:.4f})"
        with QPainter(self) as painter:
            painter.setPen(theme.current.muted)
            painter.drawText(_GAP_PX, line_height - 3, heading)
            for index, rect in enumerate(self._image_rects()):
                weights = self.patches[index]
                painter.drawImage(rect, self.images[index])
                for patch_rect, weight in _patch_rects(rect, weights):
                    shade = _MAX_SHADE * (1 - weight / peak)
                    painter.fillRect(patch_rect, QColor.fromRgbF(0, 0, 0, shade))
                label = f"{format_timestamp(self._times_us[index])}, {weights.sum():.0%}"
                label_left = rect.center().x() - _LABEL_WIDTH_PX / 2
                label_rect = QRectF(label_left, rect.bottom(), _LABEL_WIDTH_PX, line_height)
                painter.drawText(label_rect, Qt.AlignmentFlag.AlignCenter, label)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        weight = self._weight_at(event.position())
        if weight is None:
            self.setToolTip("")
        else:
            self.setToolTip(f"The attention weight of this patch is {weight:.4f}.")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for rect, time_us in zip(self._image_rects(), self._times_us, strict=False):
            if rect.contains(event.position()):
                self.seek_requested.emit(time_us)

    def _weight_at(self, position: QPointF) -> float | None:
        if self.patches is None:
            return None
        for image_rect, weights in zip(self._image_rects(), self.patches, strict=False):
            for patch_rect, weight in _patch_rects(image_rect, weights):
                if patch_rect.contains(position):
                    return weight
        return None

    def _image_rects(self) -> Iterator[QRectF]:
        """Divide the width into equal slots, and yield each image's rectangle within its slot."""
        slot_width = (self.width() - _GAP_PX) / max(len(self.images), 1)
        top = self.fontMetrics().height() + _GAP_PX
        for index, image in enumerate(self.images):
            size = image.size().toSizeF()
            size.scale(slot_width - _GAP_PX, _IMAGE_HEIGHT_PX, Qt.AspectRatioMode.KeepAspectRatio)
            left = index * slot_width + (slot_width + _GAP_PX - size.width()) / 2
            yield QRectF(left, top, size.width(), size.height())

    def _set_images(self, images: list[QImage]) -> None:
        self.images = images
        self.update()


def _patch_rects(image: QRectF, weights: NDArray[np.float32]) -> Iterator[tuple[QRectF, float]]:
    """Divide an image's rectangle into patches, and yield each with its weight."""
    row_count, column_count = weights.shape
    width = image.width() / column_count
    height = image.height() / row_count
    for (row, column), weight in np.ndenumerate(weights):
        rect = QRectF(image.x() + column * width, image.y() + row * height, width, height)
        yield rect, float(weight)


def _read_images(video_path: Path, times_us: Sequence[int]) -> Iterator[list[QImage]]:
    yield [to_qimage(pixels) for _, pixels in read_stills(video_path, times_us, _DECODED_SIZE_PX)]
