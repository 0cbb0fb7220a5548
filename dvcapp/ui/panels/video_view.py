"""The widget that paints the video, with subtitles or an α heatmap over it."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRect, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QFontMetricsF, QImage, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.factory import CENTRED_AND_WRAPPED
from dvcapp.ui.widgets.heatmap import Heatmap

_MARGIN_PX = 8
_NOTICE_MARGIN_PX = 40
_LABEL_MARGIN_PX = 30
_BACKDROP = QColor(12, 14, 18, 215)
_MAX_SUBTITLES = 2
_SUBTITLE_SIZE_DIVISOR = 30  # the subtitles' font size is the view's height divided by this
_PREVIEW_LABEL = "Showing a nearby frame while seeking"


class VideoView(QWidget):
    """Paints the current frame, centred on black.

    α belongs to words and not to pixels, so its heatmap takes the place of the subtitles. Text over
    the video always has the dark theme's colours.
    """

    resized = Signal(QSize)  # in device pixels

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Video")
        self.setMinimumSize(320, 160)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.image = QImage()
        self.notice = ""
        self.overlay: Heatmap | None = None
        self.subtitles: Sequence[str] = ()
        self._is_preview = False

    def show_frame(self, image: QImage, is_preview: bool) -> None:
        """Show a frame. A preview is a nearby frame that stands in for the requested one."""
        self.image = image
        self._is_preview = is_preview
        self.update()

    def show_notice(self, text: str) -> None:
        """Set the text that is shown while there is no frame."""
        self.notice = text
        self.setAccessibleDescription(text)
        self.update()

    def show_overlay(self, heatmap: Heatmap | None) -> None:
        self.overlay = heatmap
        self.update()

    def show_subtitles(self, texts: Sequence[str]) -> None:
        self.subtitles = texts[:_MAX_SUBTITLES]
        self.update()

    def resizeEvent(self, _: QResizeEvent) -> None:
        self.resized.emit(self.size() * self.devicePixelRatioF())

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            painter.setPen(theme.DARK.text)
            if self.image.isNull():
                rect = self.rect().adjusted(_NOTICE_MARGIN_PX, 0, -_NOTICE_MARGIN_PX, 0)
                painter.drawText(rect, CENTRED_AND_WRAPPED, self.notice)
                return
            self._paint_frame(painter)
            if self._is_preview:
                self._paint_label(painter, _PREVIEW_LABEL, bottom=4 * _MARGIN_PX)
            if self.overlay is None:
                self._paint_subtitles(painter)
            else:
                self._paint_overlay(painter, self.overlay)

    def _paint_frame(self, painter: QPainter) -> None:
        """Paint the frame on whole device pixels. It is scaled here only during a resize."""
        pixel_ratio = self.devicePixelRatioF()
        view_size = self.size() * pixel_ratio
        frame_size = self.image.size()
        spare = view_size - frame_size
        fits_exactly = min(spare.width(), spare.height()) == 0
        if not fits_exactly:
            frame_size = frame_size.scaled(view_size, Qt.AspectRatioMode.KeepAspectRatio)
            spare = view_size - frame_size
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        top_left = QPointF(spare.width() // 2, spare.height() // 2)
        target = QRectF(top_left / pixel_ratio, QSizeF(frame_size) / pixel_ratio)
        painter.drawImage(target, self.image)

    def _paint_subtitles(self, painter: QPainter) -> None:
        min_size_px = self.fontMetrics().height() - 2
        font = painter.font()
        font.setPixelSize(max(min_size_px, self.height() // _SUBTITLE_SIZE_DIVISOR))
        painter.setFont(font)
        bottom = self.height() - _MARGIN_PX
        for text in reversed(self.subtitles):
            bottom = self._paint_label(painter, text, bottom)

    def _paint_label(self, painter: QPainter, text: str, bottom: int) -> int:
        """Paint text on a dark backdrop, and return the `bottom` for a label above it."""
        available = QRect(_LABEL_MARGIN_PX, 0, self.width() - 2 * _LABEL_MARGIN_PX, 0)
        rect = painter.boundingRect(available, CENTRED_AND_WRAPPED, text)
        rect.moveBottom(bottom - 2)
        painter.fillRect(rect.adjusted(-6, -2, 6, 2), _BACKDROP)
        painter.drawText(rect, CENTRED_AND_WRAPPED, text)
        return rect.top() - 5

    def _paint_overlay(self, painter: QPainter, heatmap: Heatmap) -> None:
        max_width = self.width() - 4 * _MARGIN_PX
        rect = heatmap.bounding_rect(QFontMetricsF(self.font()), max_width)
        left = round((self.width() - rect.width()) / 2)
        top = round(self.height() - rect.height() - 2 * _MARGIN_PX)
        painter.translate(left, top)
        painter.fillRect(rect.adjusted(-_MARGIN_PX, -4, _MARGIN_PX, 4), _BACKDROP)
        heatmap.paint(painter, max_width, theme.DARK)
