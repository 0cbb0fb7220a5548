"""What all figures share: type that stays text, no user's style, and the same bytes each time."""

import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

FONT_PT = 7
SMALL_FONT_PT = 6
GREY = "#444444"
_DATES: dict[str, dict[str, Any]] = {
    ".pdf": {"CreationDate": None},
    ".svg": {"Date": None},
    ".png": {},
}
_STYLE = {
    "font.size": FONT_PT,
    "image.composite_image": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "dvcapp",
    "text.parse_math": False,  # a caption may hold dollar signs
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@contextmanager
def figure_style() -> Iterator[None]:
    with style.context(["default", _STYLE]):
        yield


def render_figure(draw: Callable[[], Figure], suffix: str, warn: Callable[[str], None]) -> bytes:
    file, suffix = io.BytesIO(), suffix.lower()
    with figure_style(), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        draw().savefig(file, format=suffix[1:], dpi=400, metadata=_DATES[suffix])
    codes = (re.match(r"Glyph (\d+)", str(each.message)) for each in caught)
    letters = "".join(dict.fromkeys(chr(int(code[1])) for code in codes if code))
    if letters and suffix != ".svg":  # which leaves fonts to its viewer
        warn(
            f"The figure's font lacks {letters[:20]}, so boxes stand there. SVG keeps all letters."
        )
    return file.getvalue()


def text_width_pt(text: str, size: float = FONT_PT) -> float:
    """In points."""
    font = FontProperties(family="DejaVu Sans", size=size)
    return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0])


def wrap_text(text: str, room: float, size: float = FONT_PT) -> list[str]:
    lines: list[str] = []
    for word in text.split():
        if lines and text_width_pt(f"{lines[-1]} {word}", size) <= room:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines
