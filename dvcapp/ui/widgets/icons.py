"""The buttons' icons: line drawings, in the theme's colours."""

import json
from functools import cache

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from dvcapp.system.paths import resource_path
from dvcapp.ui.widgets import theme

SIZE_PX = 18
_DENSITIES = 1, 2, 3
_FRAME = (
    "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24' color='{0}' stroke='{0}' "
    "fill='none' stroke-width='1.8' stroke-linecap='round' stroke-linejoin='round'>{1}</svg>"
)


def icon(name: str) -> QIcon:
    """Return the named icon, or an empty one if there is no such drawing."""
    return _drawn(name, theme.current.text.name(), theme.current.faint.name())


@cache
def _drawings() -> dict[str, str]:
    return dict(json.loads(resource_path("icons.json").read_text(encoding="utf-8")))


@cache
def _drawn(name: str, colour: str, disabled: str) -> QIcon:
    made = QIcon()
    for mode, ink in ((QIcon.Mode.Normal, colour), (QIcon.Mode.Disabled, disabled)):
        if name in _drawings():
            renderer = QSvgRenderer(_FRAME.format(ink, _drawings()[name]).encode())
            for density in _DENSITIES:
                pixmap = QPixmap(SIZE_PX * density, SIZE_PX * density)
                pixmap.fill(Qt.GlobalColor.transparent)
                with QPainter(pixmap) as painter:
                    renderer.render(painter)
                made.addPixmap(pixmap, mode)
    return made
