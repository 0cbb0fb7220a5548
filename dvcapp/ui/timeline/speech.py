"""The lane that shows the transcript of the video's speech."""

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

_BAR_OPACITY = 60
_BAR_GAP_PX = 2
_TEXT_MARGIN_PX = 3
_MIN_TEXT_WIDTH_PX = 24


class SpeechLane(Lane):
    """Draws each utterance as a bar with its text. Without a transcript, the lane is hidden."""

    def __init__(self) -> None:
        super().__init__()
        self.transcript: Transcript | None = None
        self.notice = ""

    def show_transcript(self, transcript: Transcript | None, notice: str) -> None:
        """Show a transcript. While it has no utterances, `notice` is shown in their place."""
        self.transcript = transcript
        self.notice = notice
        self.redraw()

    def draw(self, painter: QPainter, viewport: LaneViewport) -> None:
        painter.setFont(small_font())
        if self.transcript is not None and not self.transcript.utterances:
            draw_notice(painter, viewport, self.notice)
            return
        painter.setPen(theme.current.text)
        metrics = painter.fontMetrics()
        fill = theme.with_opacity(theme.current.muted, _BAR_OPACITY)
        for utterance in self._utterances_between(viewport.start_us, viewport.end_us):
            left, right = viewport.clipped_x_range(utterance.span)
            bar = QRectF(left, 0, max(right - left - _BAR_GAP_PX, 1), viewport.height)
            painter.fillRect(bar, fill)
            text_rect = bar.adjusted(_TEXT_MARGIN_PX, 0, 0, 0)
            text_width = int(text_rect.width())
            if text_width >= _MIN_TEXT_WIDTH_PX:
                text = metrics.elidedText(utterance.text, Qt.TextElideMode.ElideRight, text_width)
                painter.drawText(text_rect, Qt.AlignmentFlag.AlignVCenter, text)

    def hoverEvent(self, event: Any) -> None:
        tooltip = ""
        if not event.isExit():
            time_us = self.time_at(event.pos())
            for utterance in self._utterances_between(time_us, time_us):
                tooltip += plain_tooltip(str(utterance.span), utterance.text)
        self.setToolTip(tooltip)

    def _utterances_between(self, start_us: int, end_us: int) -> Sequence[Utterance]:
        if self.transcript is None:
            return ()
        utterances = self.transcript.utterances
        first = bisect_left(utterances, start_us, key=lambda utterance: utterance.span.end_us)
        stop = bisect_right(utterances, end_us, key=lambda utterance: utterance.span.start_us)
        return utterances[first:stop]
