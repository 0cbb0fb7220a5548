"""A layout that wraps its widgets like the words of a paragraph. Qt has none."""

from PySide6.QtCore import QPoint, QRect, QSize
from PySide6.QtWidgets import QLayout, QLayoutItem

_GAP_PX = 3


class FlowLayout(QLayout):
    """Places widgets from left to right, and starts a new line when one is full."""

    def __init__(self) -> None:
        super().__init__()
        self._items: list[QLayoutItem] = []
        self.setContentsMargins(0, 0, 0, 0)

    def addItem(self, item: QLayoutItem) -> None:
        self._items.append(item)

    def count(self) -> int:
        return len(self._items)

    def itemAt(self, index: int) -> QLayoutItem | None:
        return self._items[index] if 0 <= index < len(self._items) else None

    def takeAt(self, index: int) -> QLayoutItem | None:  # type: ignore[override,unused-ignore]
        return self._items.pop(index) if 0 <= index < len(self._items) else None

    def hasHeightForWidth(self) -> bool:
        return True

    def heightForWidth(self, width: int) -> int:
        return max((rect.bottom() + 1 for rect in self._arrange(width)), default=0)

    def sizeHint(self) -> QSize:
        return self.minimumSize()

    def minimumSize(self) -> QSize:
        return QSize(0, max((item.sizeHint().height() for item in self._items), default=0))

    def setGeometry(self, rect: QRect) -> None:
        super().setGeometry(rect)
        for item, item_rect in zip(self._items, self._arrange(rect.width()), strict=True):
            item.setGeometry(item_rect.translated(rect.topLeft()))

    def _arrange(self, width: int) -> list[QRect]:
        rects = []
        x = y = line_px = 0
        for item in self._items:
            size = item.sizeHint().boundedTo(QSize(width, item.sizeHint().height()))
            if x > 0 and x + size.width() > width:
                x, y, line_px = 0, y + line_px + _GAP_PX, 0
            rects.append(QRect(QPoint(x, y), size))
            x += size.width() + _GAP_PX
            line_px = max(line_px, size.height())
        return rects
