"""The buttons' icons, which are SVG line drawings rendered in the theme's colours."""

import json
import math
from functools import cache

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from dvcapp.system.paths import resource_path
from dvcapp.ui.widgets import theme

SIZE_PX = 18
_SVG_TEMPLATE = (
    "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24' color='{colour}' "
    "stroke='{colour}' fill='none' stroke-width='1.8' stroke-linecap='round' "
    "stroke-linejoin='round'>{shapes}</svg>"
)


def icon(name: str) -> QIcon:
    """Return the named icon, or an empty one if icons.json has no such drawing."""
    return _render_icon(name, theme.current.text.name(), theme.current.faint.name())


@cache
def _shapes_by_name() -> dict[str, str]:
    return dict(json.loads(resource_path("icons.json").read_text(encoding="utf-8")))


@cache
def _pixel_ratios() -> range:
    """Return the scales to draw at: those of the screens, and 2 for one that is attached later."""
    highest = max((screen.devicePixelRatio() for screen in QGuiApplication.screens()), default=1)
    return range(1, max(2, math.ceil(highest)) + 1)


@cache
def _render_icon(name: str, normal_colour: str, disabled_colour: str) -> QIcon:
    rendered = QIcon()
    shapes = _shapes_by_name().get(name)
    if shapes is None:
        return rendered
    colours = {QIcon.Mode.Normal: normal_colour, QIcon.Mode.Disabled: disabled_colour}
    for mode, colour in colours.items():
        renderer = QSvgRenderer(_SVG_TEMPLATE.format(colour=colour, shapes=shapes).encode())
        for ratio in _pixel_ratios():
            pixmap = QPixmap(SIZE_PX * ratio, SIZE_PX * ratio)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                renderer.render(painter)
            rendered.addPixmap(pixmap, mode)
    return rendered
