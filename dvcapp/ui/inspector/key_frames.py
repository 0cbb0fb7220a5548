"""Where in its key frames the default model looked."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from dvcapp.core.time import format_timestamp
from dvcapp.media.stills import read_stills
from dvcapp.ui.playback.picture import to_qimage
from dvcapp.ui.threads import GeneratorWorker
from dvcapp.ui.widgets import theme

_PICTURE_PX, _GAP = 84, 4
_DECODED_PX = 320


class KeyFrameView(QWidget):
    seek_requested = Signal(object)  # microseconds

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Attention within the key frames")
        self.setMouseTracking(True)
        self.setFixedHeight(_PICTURE_PX + 2 * self.fontMetrics().height() + _GAP)
        self.images: list[QImage] = []
        self.patches: NDArray[np.float32] | None = None
        self._path: Path | None = None
        self._times_us: Sequence[int] = ()
        self.worker = GeneratorWorker(self)
        self.worker.yielded.connect(self._take)
        self.hide()

    def show_patches(
        self, path: Path | None, times_us: Sequence[int], patches: NDArray[np.float32] | None
    ) -> None:
        self.patches = patches
        self.setVisible(patches is not None and path is not None)
        if (
            patches is not None
            and path is not None
            and (path, times_us) != (self._path, self._times_us)
        ):
            self._path, self._times_us, self.images = path, times_us, []
            self.worker.start(_images(path, times_us))
        self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        if self.patches is None:
            return
        peak, line = max(float(self.patches.max()), 1e-12), self.fontMetrics().height()
        with QPainter(self) as painter:
            painter.setPen(theme.current.muted)
            painter.drawText(
                _GAP, line - 3, f"Attention in the key frames; brightest is {peak:.4f}"
            )
            for n, (image, box) in enumerate(zip(self.images, self._boxes(), strict=True)):
                painter.drawImage(box, image)
                for cell, weight in _cells(box, self.patches[n]):
                    painter.fillRect(cell, QColor.fromRgbF(0, 0, 0, 0.8 * (1 - weight / peak)))
                text = f"{format_timestamp(self._times_us[n])}, {self.patches[n].sum():.0%}"
                below = QRectF(box.center().x() - 70, box.bottom(), 140, line)
                painter.drawText(below, Qt.AlignmentFlag.AlignCenter, text)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        pairs = zip(self._boxes(), () if self.patches is None else self.patches, strict=False)
        under = (
            w for pair in pairs for cell, w in _cells(*pair) if cell.contains(event.position())
        )
        self.setToolTip("".join(f"Attention weight {weight:.4f}" for weight in [*under][:1]))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for box, time_us in zip(self._boxes(), self._times_us, strict=False):
            if box.contains(event.position()):
                self.seek_requested.emit(time_us)

    def _boxes(self) -> Iterator[QRectF]:
        step = (self.width() - _GAP) / max(len(self.images), 1)
        for n, image in enumerate(self.images):
            size = (
                image.size()
                .toSizeF()
                .scaled(step - _GAP, _PICTURE_PX, Qt.AspectRatioMode.KeepAspectRatio)
            )
            left = n * step + (step + _GAP - size.width()) / 2
            yield QRectF(left, self.fontMetrics().height() + _GAP, size.width(), size.height())

    def _take(self, images: list[QImage]) -> None:
        self.images = images
        self.update()


def _cells(box: QRectF, weights: NDArray[np.float32]) -> Iterator[tuple[QRectF, float]]:
    height, width = box.height() / weights.shape[0], box.width() / weights.shape[1]
    for (down, across), weight in np.ndenumerate(weights):
        yield (
            QRectF(box.x() + across * width, box.y() + down * height, width, height),
            float(weight),
        )


def _images(path: Path, times_us: Sequence[int]) -> Iterator[list[QImage]]:
    yield [to_qimage(rgb) for _, rgb in read_stills(path, times_us, _DECODED_PX)]
