"""A page that is filled from the top down, for the figures that are not plots."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike, NDArray

from dvcapp.core.time import Span, format_timestamp
from dvcapp.core.traces.time_series import TimeSeries
from dvcapp.figures.page import FONT_PT, GREY, POINTS_PER_INCH, SMALL_FONT_PT, wrap_text

# All lengths in this module are in points.
_MARGIN = 3
ROW_HEIGHT = 10
_BASELINE = 7.2  # from the top of a row
SECTION_GAP = 4
GAP = 2
_MAX_FRAME_HEIGHT = 90
FOOTNOTE_FONT_PT = SMALL_FONT_PT - 0.5
_LINE_SPACING = 1.3
# Text is measured in the regular weight, and wrapped as if it were this much wider.
_REGULAR_WIDTH_FACTOR = 1.02
_BOLD_WIDTH_FACTOR = 1.15
_MAX_SHADE_OPACITY = 0.8  # over the patches of a frame that got no attention
EPSILON = 1e-12
Rgba = tuple[float, float, float, float]


class Canvas:
    """A canvas that is filled from the top down. Its unit is the point, and y grows downwards."""

    def __init__(self, figure_width: float) -> None:
        self._figure = Figure()
        self.axes = self._figure.add_axes((0, 0, 1, 1))
        self.axes.set_axis_off()
        self.width = figure_width - 2 * _MARGIN
        self.y = 0.0  # where the next content starts

    def finish(self) -> Figure:
        """Fit the figure's height to its content, and return the figure."""
        self.axes.set(xlim=(-_MARGIN, self.width + _MARGIN), ylim=(self.y + _MARGIN, -_MARGIN))
        self._figure.set_size_inches(
            (self.width + 2 * _MARGIN) / POINTS_PER_INCH, (self.y + 2 * _MARGIN) / POINTS_PER_INCH
        )
        return self._figure

    def add_paragraph(
        self, text: str, *, size: float = FONT_PT, bold: bool = False, colour: str = "black"
    ) -> None:
        """Write wrapped text across the page, and move down past it."""
        width_factor = _BOLD_WIDTH_FACTOR if bold else _REGULAR_WIDTH_FACTOR
        weight = "bold" if bold else "normal"
        for line in wrap_text(text, self.width / width_factor, size):
            self.axes.text(0, self.y + size, line, size=size, weight=weight, color=colour)
            self.y += _LINE_SPACING * size
        self.y += 1

    def add_frames(
        self,
        frames: Sequence[tuple[int, NDArray[np.uint8]]],
        patches: NDArray[np.float32] | None = None,
    ) -> None:
        """Add a row of frames with their times. Patches that got less attention are darker."""
        if not frames:
            return
        count = len(frames)
        _, first_image = frames[0]
        height_px, width_px, _ = first_image.shape
        available_width = (self.width - GAP * (count - 1)) / count
        width = min(available_width, _MAX_FRAME_HEIGHT * width_px / height_px)
        bottom = self.y + width * height_px / width_px
        for index, (time_us, image) in enumerate(frames):
            left = index * (width + GAP)
            extent = (left, left + width, bottom, self.y)
            self.axes.imshow(image, extent=extent, aspect="auto")
            if patches is not None:
                relative_attention = patches[index] / max(patches.max(), EPSILON)
                shade = np.zeros((*relative_attention.shape, 4))  # black RGBA
                shade[..., 3] = _MAX_SHADE_OPACITY * (1 - relative_attention)
                self.axes.imshow(shade, extent=extent, aspect="auto", interpolation="nearest")
            self.draw_label(left + width / 2, bottom, format_timestamp(time_us), align="center")
        self.y = bottom + ROW_HEIGHT + GAP

    def draw_label(
        self,
        x: float,
        top: float,
        text: str,
        *,
        align: str = "left",
        size: float = SMALL_FONT_PT,
        colour: str = GREY,
    ) -> None:
        """Write one line of text in the row that starts at `top`."""
        self.axes.text(x, top + _BASELINE, text, ha=align, size=size, color=colour)

    def draw_box(
        self, x: float, y: float, *, width: float, height: float, fill: str | Rgba, **style: Any
    ) -> None:
        self.axes.add_artist(Rectangle((x, y), width, height, facecolor=fill, linewidth=0, **style))


class TimeAxis:
    """Maps the times of a segment to the part of the page that lies right of the row labels."""

    def __init__(self, page: Canvas, span: Span, left: float) -> None:
        self._page = page
        self._span = span
        self._left = left

    def to_x(self, spans_us: ArrayLike) -> NDArray[np.float64]:
        """Return the left and right edge of each (start, end) pair, clipped to the segment."""
        offsets_us = np.reshape(spans_us, (-1, 2)) - self._span.start_us
        fractions = (offsets_us / self._span.length_us).clip(0, 1)
        edges: NDArray[np.float64] = self._left + (self._page.width - self._left) * fractions
        return edges

    def hatch_uncovered(self, series: TimeSeries, height: float) -> None:
        """Hatch the times in the current row that the model did not see."""
        uncovered = [(span.start_us, span.end_us) for span in series.uncovered_spans(self._span)]
        for start_x, end_x in self.to_x(uncovered):
            self._page.draw_box(
                start_x,
                self._page.y,
                width=end_x - start_x,
                height=height,
                fill="none",
                hatch="//////",
                edgecolor="#999999",
            )

    def add_tick_labels(self) -> None:
        """Add a row with the segment's start, middle and end times."""
        page = self._page
        [middle_us] = self._span.centres(1)
        middle_x = (self._left + page.width) / 2
        page.draw_label(self._left, page.y, format_timestamp(self._span.start_us))
        page.draw_label(middle_x, page.y, format_timestamp(middle_us), align="center")
        page.draw_label(page.width, page.y, format_timestamp(self._span.end_us), align="right")
        page.y += ROW_HEIGHT
