"""The video, with the heatmap over it."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from dvcapp.ui.heatmap import Heatmap

_MARGIN = 8


class Screen(QWidget):
    """α belongs to words, not to pixels, so the overlay sits where a subtitle would."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Video")
        self.setMinimumSize(320, 160)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._image = QImage()
        self.overlay: Heatmap | None = None

    def show_picture(self, image: QImage) -> None:
        self._image = image
        self.update()

    def show_overlay(self, heatmap: Heatmap | None) -> None:
        self.overlay = heatmap
        self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            if not self._image.isNull():
                target = self.rect()
                target.setSize(
                    self._image.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)
                )
                target.moveCenter(self.rect().center())
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                painter.drawImage(target, self._image)
            if self.overlay is not None:
                width = self.width() - 4 * _MARGIN
                area: QRectF = self.overlay.extent(QFontMetricsF(self.font()), width)
                painter.translate(
                    round((self.width() - area.width()) / 2),
                    round(self.height() - area.height() - 2 * _MARGIN),
                )
                painter.fillRect(area.adjusted(-_MARGIN, -4, _MARGIN, 4), QColor(12, 14, 18, 215))
                self.overlay.paint(painter, width)
