"""The list of a search's hits, each with a thumbnail that is decoded in the background."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QImage, QPainter

from dvcapp.core.errors import UserError
from dvcapp.media.stills import read_stills
from dvcapp.ui.threads import GeneratorWorker
from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.list_view import TwoLineListView, draw_line
from dvcapp.workflows.grounding.finding import LIKELY_SCORE, Hit

_ThumbnailKey = tuple[Path, int]  # a video's file, and a time in microseconds

_ROW_LINES = 4
_THUMBNAIL_ASPECT = 16 / 9
_THUMBNAIL_PX = 256  # its longer side, which is enough at twice the usual scale
_GAP_PX = 8


class HitList(TwoLineListView):
    """Shows each hit's best frame, and beside it its video, its span and its score."""

    def __init__(self) -> None:
        super().__init__("Moments found")
        self._hits: Sequence[Hit] = ()
        self.thumbnails: dict[_ThumbnailKey, QImage] = {}
        self.worker = GeneratorWorker(self)
        self.worker.yielded.connect(self._add_thumbnail)

    @property
    def row_height(self) -> int:
        return _ROW_LINES * self.fontMetrics().height()

    def show_hits(self, hits: Sequence[Hit], current_row: int | None) -> None:
        if hits != self._hits:
            self._hits = hits
            self.show_rows([f"{hit.video.name}, {hit.span}: {hit.score:.2f}" for hit in hits])
            keys = [key for key in map(_thumbnail_key, hits) if key is not None]
            self.thumbnails = {key: self.thumbnails[key] for key in keys if key in self.thumbnails}
            self.worker.cancel()
            if missing := [key for key in keys if key not in self.thumbnails]:
                self.worker.start(_read_thumbnails(missing))
        if current_row != self.currentIndex().row():
            self.set_current_row(current_row, reveal=True)

    def paint_row(self, painter: QPainter, rect: QRect, row: int) -> None:
        hit = self._hits[row]
        frame = QRect(rect.x(), rect.y(), round(_THUMBNAIL_ASPECT * rect.height()), rect.height())
        painter.fillRect(frame, theme.current.window)
        key = _thumbnail_key(hit)
        if key in self.thumbnails:
            image = self.thumbnails[key]
            target = QRect(frame)
            target.setSize(image.size().scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio))
            target.moveCenter(frame.center())
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(target, image)
        text_rect = rect.adjusted(frame.width() + _GAP_PX, 0, 0, 0)
        draw_line(painter, text_rect, 0, hit.video.name, theme.current.text)
        draw_line(painter, text_rect, 1, str(hit.span), theme.current.muted)
        if hit.score >= LIKELY_SCORE:
            draw_line(painter, text_rect, 2, f"Score {hit.score:.2f}", theme.current.violet)
        else:
            draw_line(
                painter, text_rect, 2, f"Score {hit.score:.2f}, unlikely", theme.current.muted
            )

    def _add_thumbnail(self, thumbnail: tuple[_ThumbnailKey, QImage]) -> None:
        key, image = thumbnail
        self.thumbnails[key] = image
        self.viewport().update()


def _thumbnail_key(hit: Hit) -> _ThumbnailKey | None:
    return None if hit.video.path is None else (hit.video.path, hit.best_frame_us)


def _read_thumbnails(
    keys: Sequence[_ThumbnailKey],
) -> Iterator[tuple[_ThumbnailKey, QImage] | None]:
    for path, time_us in keys:
        with suppress(UserError):  # the index of a missing file can still be searched
            [(_, pixels)] = read_stills(path, [time_us], _THUMBNAIL_PX)
            height, width, _ = pixels.shape
            image = QImage(pixels.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888)
            yield (path, time_us), image.copy()
        yield None
