"""The style, text measurement and rendering that all figures share.

Text stays editable text in PDF and SVG, the user's own Matplotlib style is ignored, and drawing the
same figure again gives the same bytes.
"""

import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from dvcapp.core.text import INVALID_XML_CHARACTERS

POINTS_PER_INCH = 72
FONT_PT = 7
SMALL_FONT_PT = 6
GREY = "#444444"
# Okabe and Ito's colour-blind-safe palette.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")

_DPI = 400
_MAX_MISSING_CHARACTERS_SHOWN = 20
_METADATA_WITHOUT_DATE: dict[str, dict[str, Any]] = {
    ".pdf": {"CreationDate": None},
    ".svg": {"Date": None},
    ".png": {},
}
_STYLE = {
    "font.size": FONT_PT,
    "image.composite_image": False,
    "pdf.fonttype": 42,  # Embed TrueType fonts.
    "svg.fonttype": "none",  # Write text, not outlines.
    "svg.hashsalt": "dvcapp",  # Element ids are random without a salt.
    "text.parse_math": False,  # A caption may contain dollar signs.
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@contextmanager
def figure_style() -> Iterator[None]:
    """Apply dvcapp's style on top of Matplotlib's defaults."""
    with style.context(["default", _STYLE]):
        yield


def render_figure(draw: Callable[[], Figure], suffix: str, warn: Callable[[str], None]) -> bytes:
    """Call `draw` in dvcapp's style, and return the figure as a .pdf, .svg or .png file."""
    suffix = suffix.lower()
    buffer = io.BytesIO()
    with figure_style(), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        figure = draw()
        figure.savefig(
            buffer,
            format=suffix.removeprefix("."),
            dpi=_DPI,
            metadata=_METADATA_WITHOUT_DATE[suffix],
        )
    if suffix == ".svg":  # An SVG viewer supplies its own fonts.
        return INVALID_XML_CHARACTERS.sub("\ufffd", buffer.getvalue().decode()).encode()
    missing = _missing_characters(caught)
    if missing:
        warn(
            f"The figure's font lacks {missing[:_MAX_MISSING_CHARACTERS_SHOWN]}, so these "
            "characters are drawn as boxes. Save the figure as SVG to keep them."
        )
    return buffer.getvalue()


def _missing_characters(caught: Iterable[warnings.WarningMessage]) -> str:
    """Return the distinct characters that Matplotlib's missing-glyph warnings name."""
    characters = []
    for warning in caught:
        match = re.match(r"Glyph (\d+)", str(warning.message))
        if match:
            characters.append(chr(int(match[1])))
    return "".join(dict.fromkeys(characters))


def text_width_pt(text: str, size_pt: float = FONT_PT) -> float:
    """Return the width of one line of text, in points."""
    font = FontProperties(family="DejaVu Sans", size=size_pt)
    width, _, _ = text_to_path.get_text_width_height_descent(text, font, ismath=False)
    return float(width)


def wrap_text(text: str, width_pt: float, size_pt: float = FONT_PT) -> list[str]:
    """Break text into lines that fit `width_pt`. A word that is wider stays in one piece."""
    lines: list[str] = []
    for word in text.split():
        if lines and text_width_pt(f"{lines[-1]} {word}", size_pt) <= width_pt:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines
