"""The widget that paints the video, with subtitles, α or attention over it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRect, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFontMetricsF,
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.factory import CENTRED_AND_WRAPPED
from dvcapp.ui.widgets.heatmap import Heatmap
from dvcapp.ui.widgets.list_view import elided_lines

_MARGIN_PX = 8
_NOTICE_MARGIN_PX = 40
_LABEL_MARGIN_PX = 30
_BACKDROP = QColor(12, 14, 18, 215)
_MAX_SUBTITLES = 2
_SUBTITLE_SIZE_DIVISOR = 30  # the subtitles' font size is the view's height divided by this
_PREVIEW_LABEL = "Showing a nearby frame while seeking"
_MAX_OVERLAY_SHARE = 0.2  # of the view's height, for all the text over the picture together
_MAX_SUBTITLE_LINES = 2
_LABEL_GAP_PX = 7
_MAX_ZOOM = 8.0
_ZOOM_PER_NOTCH = 1.25
_WHEEL_DELTA_PER_NOTCH = 120
_MAX_SHADE = 0.8  # the opacity of the black over a patch that gets no attention
_CENTRE = QPointF(0.5, 0.5)


class VideoView(QWidget):
    """Paints the current frame, centred on black. The wheel enlarges it, and a drag pans it.

    α belongs to words and not to pixels, so its heatmap takes the place of the subtitles. Text over
    the video always has the dark theme's colours.
    """

    resized = Signal(QSize)  # what frames should be scaled to fit, in device pixels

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
        self.attention: NDArray[np.float32] | None = None
        self.attention_label = ""
        self.zoom = 1.0
        self._centre = _CENTRE  # the point of the frame, from 0 to 1, in the middle of the view
        self._native_size = QSize()
        self._drag_position = QPointF()
        self._is_preview = False

    @property
    def _max_overlay_px(self) -> float:
        return _MAX_OVERLAY_SHARE * self.height()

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

    def show_attention(self, patches: NDArray[np.float32] | None, label: str) -> None:
        """Darken each patch of the frame, [rows, columns], the further its value is below 1."""
        self.attention = patches
        self.attention_label = label
        self.update()

    def show_subtitles(self, texts: Sequence[str]) -> None:
        self.subtitles = texts[:_MAX_SUBTITLES]
        self.update()

    def set_native_size(self, size: QSize) -> None:
        """Take note of the video's own resolution, beyond which zooming needs no larger frames."""
        self._native_size = size

    def zoom_by(self, factor: float, anchor: QPointF | None = None) -> None:
        """Enlarge the picture, keeping `anchor` in place. By default that is the centre."""
        if self.image.isNull():
            return
        offset = QPointF() if anchor is None else anchor - QRectF(self.rect()).center()
        self._pan(-offset)
        self.zoom = min(max(self.zoom * factor, 1), _MAX_ZOOM)
        if math.isclose(self.zoom, 1):
            self.zoom = 1
        self._pan(offset)
        self._on_zoom_changed()

    def reset_zoom(self) -> None:
        if self.zoom != 1:
            self.zoom = 1
            self._on_zoom_changed()

    def frame_rect(self) -> QRectF:
        """Return where the whole frame lies. When it is enlarged, it reaches outside the view."""
        size = self._zoomed_size()
        left = self.width() / 2 - self._centre.x() * size.width()
        top = self.height() / 2 - self._centre.y() * size.height()
        return QRectF(QPointF(left, top), size)

    def resizeEvent(self, _: QResizeEvent) -> None:
        self._on_zoom_changed()

    def wheelEvent(self, event: QWheelEvent) -> None:
        notches = event.angleDelta().y() / _WHEEL_DELTA_PER_NOTCH
        self.zoom_by(_ZOOM_PER_NOTCH**notches, event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._drag_position = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.zoom > 1 and not self.image.isNull():
            self._pan(event.position() - self._drag_position)
            self._keep_in_view()
            self.update()
        self._drag_position = event.position()

    def mouseDoubleClickEvent(self, _: QMouseEvent) -> None:
        self.reset_zoom()

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            painter.setPen(theme.DARK.text)
            if self.image.isNull():
                rect = self.rect().adjusted(_NOTICE_MARGIN_PX, 0, -_NOTICE_MARGIN_PX, 0)
                painter.drawText(rect, CENTRED_AND_WRAPPED, self.notice)
                return
            self._paint_frame(painter)
            if self.attention is not None:
                self._paint_attention(painter, self.attention)
            if self._is_preview:
                self._paint_label(painter, _PREVIEW_LABEL, bottom=4 * _MARGIN_PX)
            elif self.attention_label:
                self._paint_attention_label(painter)
            elif self.zoom > 1:
                label = f"{self.zoom:.0%}. Double-click for the whole picture"
                self._paint_label(painter, label, bottom=4 * _MARGIN_PX)
            if self.overlay is None:
                self._paint_subtitles(painter)
            else:
                self._paint_overlay(painter, self.overlay)

    def _zoomed_size(self) -> QSizeF:
        fitted = QSizeF(self.image.size()).scaled(
            QSizeF(self.size()), Qt.AspectRatioMode.KeepAspectRatio
        )
        return fitted * self.zoom

    def _pan(self, distance: QPointF) -> None:
        size = self._zoomed_size()
        shift = QPointF(distance.x() / size.width(), distance.y() / size.height())
        self._centre = self._centre - shift

    def _keep_in_view(self) -> None:
        """Centre a side that fits, and let no black show beside one that does not."""
        if self.image.isNull() or self.zoom == 1:
            self._centre = _CENTRE
            return
        size = self._zoomed_size()
        margin_x = min(0.5, self.width() / size.width() / 2)
        margin_y = min(0.5, self.height() / size.height() / 2)
        self._centre = QPointF(
            min(max(self._centre.x(), margin_x), 1 - margin_x),
            min(max(self._centre.y(), margin_y), 1 - margin_y),
        )

    def _on_zoom_changed(self) -> None:
        self._keep_in_view()
        is_zoomed = self.zoom > 1
        self.setCursor(Qt.CursorShape.OpenHandCursor if is_zoomed else Qt.CursorShape.ArrowCursor)
        view_size = self.size() * self.devicePixelRatioF()
        self.resized.emit(
            (view_size * self.zoom).boundedTo(self._native_size).expandedTo(view_size)
        )
        self.update()

    def _paint_frame(self, painter: QPainter) -> None:
        """Paint the frame on whole device pixels, unless it is enlarged or is being resized."""
        if self.zoom > 1:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(self.frame_rect(), self.image)
            return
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

    def _paint_attention(self, painter: QPainter, patches: NDArray[np.float32]) -> None:
        """The patches keep sharp edges, since the model's attention is no finer than they are."""
        shades = QImage(patches.shape[1], patches.shape[0], QImage.Format.Format_ARGB32)
        for (row, column), value in np.ndenumerate(patches):
            shade = QColor.fromRgbF(0, 0, 0, _MAX_SHADE * (1 - float(value)))
            shades.setPixelColor(column, row, shade)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
        painter.drawImage(self.frame_rect(), shades)

    def _paint_attention_label(self, painter: QPainter) -> None:
        metrics = painter.fontMetrics()
        width = self.width() - 2 * _LABEL_MARGIN_PX
        lines = [
            metrics.elidedText(line, Qt.TextElideMode.ElideRight, width)
            for line in self.attention_label.splitlines()
        ]
        bottom = _MARGIN_PX + len(lines) * metrics.lineSpacing()
        self._paint_label(painter, "\n".join(lines), bottom)

    def _paint_subtitles(self, painter: QPainter) -> None:
        min_size_px = self.fontMetrics().height() - 2
        font = painter.font()
        font.setPixelSize(max(min_size_px, self.height() // _SUBTITLE_SIZE_DIVISOR))
        painter.setFont(font)
        bottom = self.height() - _MARGIN_PX
        metrics = painter.fontMetrics()
        lines_left = max(1, int(self._max_overlay_px // (metrics.lineSpacing() + _LABEL_GAP_PX)))
        subtitles = self.subtitles[:lines_left]
        for text in reversed(subtitles):
            line_count = min(lines_left // len(subtitles), _MAX_SUBTITLE_LINES)
            lines = elided_lines(text, font, self.width() - 2 * _LABEL_MARGIN_PX, line_count)
            bottom = self._paint_label(painter, "\n".join(lines), bottom)

    def _paint_label(self, painter: QPainter, text: str, bottom: int) -> int:
        """Paint text on a dark backdrop, and return the `bottom` for a label above it."""
        available = QRect(_LABEL_MARGIN_PX, 0, self.width() - 2 * _LABEL_MARGIN_PX, 0)
        rect = painter.boundingRect(available, Qt.AlignmentFlag.AlignCenter, text)
        rect.moveBottom(bottom - 2)
        painter.fillRect(rect.adjusted(-6, -2, 6, 2), _BACKDROP)
        painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)
        return rect.top() + 2 - _LABEL_GAP_PX

    def _paint_overlay(self, painter: QPainter, heatmap: Heatmap) -> None:
        max_width = self.width() - 4 * _MARGIN_PX
        metrics = QFontMetricsF(self.font())
        heatmap = heatmap.shortened(metrics, max_width, self._max_overlay_px - _MARGIN_PX)
        rect = heatmap.bounding_rect(metrics, max_width)
        left = round((self.width() - rect.width()) / 2)
        top = round(self.height() - rect.height() - 2 * _MARGIN_PX)
        painter.translate(left, top)
        painter.fillRect(rect.adjusted(-_MARGIN_PX, -4, _MARGIN_PX, 4), _BACKDROP)
        heatmap.paint(painter, max_width, theme.DARK)
