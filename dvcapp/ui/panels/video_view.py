"""The video, with the captions or the heatmap over it."""

from collections.abc import Sequence

from PySide6.QtCore import QRect, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QFontMetricsF, QImage, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.heatmap import Heatmap

_MARGIN = 8
_SHADE = QColor(12, 14, 18, 215)
_WRAPPED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
_MOST_SUBTITLES = 2


class VideoView(QWidget):
    """α belongs to words, not to pixels, so the overlay sits where a subtitle would."""

    resized = Signal(QSize)  # in device pixels

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Video")
        self.setMinimumSize(320, 160)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.image = QImage()
        self.notice = ""  # in place of a picture
        self.overlay: Heatmap | None = None
        self.subtitles: Sequence[str] = ()
        self._preview = False

    def show_frame(self, image: QImage, preview: bool) -> None:
        self.image, self._preview = image, preview
        self.update()

    def show_notice(self, text: str) -> None:
        self.notice = text
        self.setAccessibleDescription(text)
        self.update()

    def show_overlay(self, heatmap: Heatmap | None) -> None:
        self.overlay = heatmap
        self.update()

    def show_subtitles(self, texts: Sequence[str]) -> None:
        self.subtitles = texts[:_MOST_SUBTITLES]
        self.update()

    def resizeEvent(self, _: QResizeEvent) -> None:
        self.resized.emit(self.size() * self.devicePixelRatioF())

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            painter.setPen(theme.DARK.text)
            if self.image.isNull():
                painter.drawText(self.rect().adjusted(40, 0, -40, 0), _WRAPPED, self.notice)
                return
            self._paint_picture(painter)
            if self._preview:
                self._paint_label(painter, "Preview of a nearby frame", 4 * _MARGIN)
            if self.overlay is not None:
                self._paint_overlay(painter, self.overlay)
                return
            font = painter.font()
            font.setPixelSize(max(self.fontMetrics().height() - 2, self.height() // 30))
            painter.setFont(font)
            bottom = self.height() - _MARGIN
            for text in reversed(self.subtitles):
                bottom = self._paint_label(painter, text, bottom)

    def _paint_picture(self, painter: QPainter) -> None:
        ratio = self.devicePixelRatioF()
        room = self.size() * ratio
        size = self.image.size()
        if min(room.width() - size.width(), room.height() - size.height()) != 0:  # being resized
            size = size.scaled(room, Qt.AspectRatioMode.KeepAspectRatio)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        spare = room - size
        target = QRectF(spare.width() // 2 / ratio, spare.height() // 2 / ratio, 0, 0)
        target.setSize(QSizeF(size) / ratio)
        painter.drawImage(target, self.image)

    def _paint_label(self, painter: QPainter, text: str, bottom: int) -> int:
        """Paint text on a dark ground, and return where the next label above it ends."""
        area = painter.boundingRect(QRect(30, 0, self.width() - 60, 0), _WRAPPED, text)
        area.moveBottom(bottom - 2)
        painter.fillRect(area.adjusted(-6, -2, 6, 2), _SHADE)
        painter.drawText(area, _WRAPPED, text)
        return area.top() - 5

    def _paint_overlay(self, painter: QPainter, heatmap: Heatmap) -> None:
        width = self.width() - 4 * _MARGIN
        area = heatmap.bounding_rect(QFontMetricsF(self.font()), width)
        painter.translate(
            round((self.width() - area.width()) / 2),
            round(self.height() - area.height() - 2 * _MARGIN),
        )
        painter.fillRect(area.adjusted(-_MARGIN, -4, _MARGIN, 4), _SHADE)
        heatmap.paint(painter, width, theme.DARK)
