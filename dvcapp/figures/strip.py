"""Draw one whole video: its frames, and each annotator's and model's events with their captions."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from dvcapp.core.annotation.records import Caption
from dvcapp.core.time import Span
from dvcapp.core.traces.strip import StripRow, VideoStrip
from dvcapp.figures.canvas import FOOTNOTE_FONT_PT, ROW_HEIGHT, SECTION_GAP, Canvas, TimeAxis
from dvcapp.figures.page import COLOURS, GREY, POINTS_PER_INCH

# All lengths in this module are in points.
_BAR_GAP = 0.6
_MIN_BAR_WIDTH = 1


def draw_strip(strip: VideoStrip, width_inches: float) -> Figure:
    """Draw a video into a new figure, which is as tall as its content needs."""
    canvas = Canvas(POINTS_PER_INCH * width_inches)
    canvas.add_paragraph(strip.title, bold=True)
    canvas.add_frames(strip.frames)
    axis = TimeAxis(canvas, Span(0, strip.duration_us), left=0)
    for index, row in enumerate(strip.rows):
        _add_row(canvas, axis, row, COLOURS[index % len(COLOURS)])
    axis.add_tick_labels()
    canvas.add_paragraph(" ".join(strip.notes), size=FOOTNOTE_FONT_PT, colour=GREY)
    return canvas.finish()


def _add_row(canvas: Canvas, axis: TimeAxis, row: StripRow, colour: str) -> None:
    """Add a title, a numbered bar for each event, and the captions under their numbers."""
    canvas.add_paragraph(row.title, bold=True, colour=colour)
    lanes = _assign_lanes(row.captions)
    for number, (caption, lane) in enumerate(zip(row.captions, lanes, strict=True), start=1):
        [(left, right)] = axis.to_x((caption.span.start_us, caption.span.end_us))
        top = canvas.y + lane * ROW_HEIGHT
        width = max(right - left - _BAR_GAP, _MIN_BAR_WIDTH)
        canvas.draw_box(left, top, width=width, height=ROW_HEIGHT - 1, fill=colour, alpha=0.3)
        canvas.draw_label(left + width / 2, top, str(number), align="center", colour="black")
    canvas.y += ROW_HEIGHT * (max(lanes, default=0) + 1)
    for number, caption in enumerate(row.captions, start=1):
        canvas.add_paragraph(f"{number}. {caption.text}")
    canvas.y += SECTION_GAP


def _assign_lanes(captions: Sequence[Caption]) -> list[int]:
    """Give each event the first lane in which it overlaps no earlier one."""
    lane_ends_us: list[int] = []
    lanes = []
    for caption in captions:
        span = caption.span.rounded
        free = [lane for lane, end_us in enumerate(lane_ends_us) if end_us <= span.start_us]
        if free:
            lanes.append(free[0])
            lane_ends_us[free[0]] = span.end_us
        else:
            lanes.append(len(lane_ends_us))
            lane_ends_us.append(span.end_us)
    return lanes
