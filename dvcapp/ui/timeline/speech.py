"""What is said, and when."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter

from dvcapp.core.speech import Transcript, Utterance
from dvcapp.ui.timeline.lane import Lane, LaneViewport, draw_notice
from dvcapp.ui.timeline.titled_rows import small_font
from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.factory import plain_tooltip

_LEAST_TEXT_PX = 24


class SpeechLane(Lane):
    def __init__(self) -> None:
        super().__init__()
        self.transcript: Transcript | None = None
        self.notice = ""

    def show_transcript(self, transcript: Transcript | None, notice: str) -> None:
        """The `notice` stands in while there are no words."""
        self.transcript, self.notice = transcript, notice
        self.redraw()

    def draw(self, painter: QPainter, view: LaneViewport) -> None:
        painter.setFont(small_font())
        if self.transcript is not None and not self.transcript.utterances:
            draw_notice(painter, view, self.notice)
        painter.setPen(theme.current.text)
        fill = theme.with_opacity(theme.current.muted, 60)
        for said in self._between(view.start_us, view.end_us):
            left, right = max(view.x(said.span.start_us), 0), view.x(said.span.end_us)
            bar = QRectF(left, 0, max(min(right, view.width) - left - 2, 1), view.height)
            painter.fillRect(bar, fill)
            if (room := bar.adjusted(3, 0, 0, 0)).width() >= _LEAST_TEXT_PX:
                elide = painter.fontMetrics().elidedText
                text = elide(said.text, Qt.TextElideMode.ElideRight, int(room.width()))
                painter.drawText(room, Qt.AlignmentFlag.AlignVCenter, text)

    def hoverEvent(self, event: Any) -> None:
        near = [] if event.isExit() else self._between(*[self.time_at(event.pos())] * 2)
        self.setToolTip("".join(plain_tooltip(str(each.span), each.text) for each in near))

    def _between(self, start_us: int, end_us: int) -> Sequence[Utterance]:
        said = self.transcript.utterances if self.transcript else ()
        first = bisect_left(said, start_us, key=lambda each: each.span.end_us)
        return said[first : bisect_right(said, end_us, key=lambda each: each.span.start_us)]
