"""The panels, laid out, and kept showing the document."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QScrollArea, QSplitter, QVBoxLayout, QWidget

from dvcapp.core.time import clock_text
from dvcapp.ui import theme
from dvcapp.ui.actions import button_row
from dvcapp.ui.document import Document
from dvcapp.ui.heatmap import Heatmap
from dvcapp.ui.panels.alpha import AlphaPanel
from dvcapp.ui.panels.editor import Editor
from dvcapp.ui.panels.events import EventList
from dvcapp.ui.panels.screen import Screen
from dvcapp.ui.panels.videos import VideoList
from dvcapp.ui.playback.player import Player
from dvcapp.ui.review import Review
from dvcapp.ui.timeline.view import Timeline


class Workbench(QSplitter):
    def __init__(
        self, document: Document, player: Player, review: Review, actions: Mapping[str, QAction]
    ) -> None:
        super().__init__(Qt.Orientation.Vertical)
        self._document = document
        self._actions = actions
        self.videos = VideoList()
        self.video = Screen()
        self.alpha = AlphaPanel()
        self.events = EventList()
        self.editor = Editor(self._named("accept", "reject", "add", "start_here", "end_here"))
        self.timeline = Timeline()
        self._time = theme.plain_label()
        self._lay_out()
        self._connect_intent(player, review)
        self._connect_state(player)

    def _named(self, *names: str) -> list[QAction]:
        return [self._actions[name] for name in names]

    def _lay_out(self) -> None:
        transport = button_row(self._named("play", "play_event", "frame_back", "frame_on"))
        transport.setContentsMargins(6, 0, 6, 0)
        transport.addSpacing(8)
        transport.addWidget(self._time, 1)
        transport.addLayout(button_row(self._named("overlay", "stretch", "draft", "export")))
        viewer, viewer_layout = _column(self.video)
        viewer_layout.addLayout(transport)
        scroll = QScrollArea(widgetResizable=True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setWidget(self.alpha)
        middle = QSplitter(Qt.Orientation.Vertical)
        _fill(middle, (viewer, 400, 1), (scroll, self.alpha.sizeHint().height(), 0))
        side, side_layout = _column(self.events)
        side_layout.addWidget(self.editor)
        top = QSplitter()
        _fill(top, (self.videos, 170, 0), (middle, 700, 1), (side, 440, 0))
        _fill(self, (top, 500, 1), (self.timeline, self.timeline.sizeHint().height(), 0))

    def _connect_intent(self, player: Player, review: Review) -> None:
        document = self._document
        self.videos.chosen.connect(document.show_video)
        self.events.chosen.connect(review.go_to)
        self.events.cellDoubleClicked.connect(self.editor.edit_caption)
        self.editor.typed.connect(document.type)
        self.editor.typing_ended.connect(document.save_typing)
        self.editor.left.connect(self.events.setFocus)
        self.editor.retimed.connect(review.retime)
        self.timeline.sought.connect(player.seek)
        self.timeline.events.chosen.connect(document.select)
        self.timeline.events.retimed.connect(review.retime)
        self.timeline.events.drawn.connect(review.add)
        review.wants_caption.connect(self.editor.edit_caption)

    def _connect_state(self, player: Player) -> None:
        self._document.videos_changed.connect(self._show_videos)
        self._document.video_changed.connect(self._show_video)
        self._document.events_changed.connect(self._show_events)
        for switch in self._named("overlay", "stretch"):
            switch.toggled.connect(self._show_heatmap)
        player.picture_changed.connect(self.video.show_picture)
        player.moved.connect(self._show_time)

    def _show_videos(self) -> None:
        self.videos.show_videos(self._document.videos, self._document.video)
        self.videos.setVisible(len(self._document.videos) > 1)

    def _show_video(self) -> None:
        self._show_videos()
        self.timeline.show_duration(self._document.video.duration_us if self._document.video else 0)
        self.events.setFocus()

    def _show_events(self) -> None:
        document = self._document
        self.events.show_events(document.events, document.selected)
        self.timeline.events.show_events(document.events, document.selected)
        self.editor.show_event(document.selected, typing=document.typed is not None)
        self._show_heatmap()

    def _show_heatmap(self) -> None:
        event, heatmap = self._document.selected, None
        if event is not None and event.draft is not None:
            heatmap = Heatmap(event, stretched=self._actions["stretch"].isChecked())
        why_none = (
            "This event has no draft, so it has no α." if event else "A draft's α shows here."
        )
        self.alpha.show_heatmap(heatmap, why_none)
        self.video.show_overlay(heatmap if self._actions["overlay"].isChecked() else None)

    def _show_time(self, time_us: int) -> None:
        duration_us = self._document.video.duration_us if self._document.video else 0
        self._time.setText(f"{clock_text(time_us)} / {clock_text(duration_us)}")
        self.timeline.show_time(time_us)


def _column(main: QWidget) -> tuple[QWidget, QVBoxLayout]:
    column = QWidget()
    layout = QVBoxLayout(column)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    layout.addWidget(main, 1)
    return column, layout


def _fill(splitter: QSplitter, *parts: tuple[QWidget, int, int]) -> None:
    """Add widgets, each with its starting size and its share of any extra room."""
    splitter.setChildrenCollapsible(False)
    for index, (widget, _, stretch) in enumerate(parts):
        splitter.addWidget(widget)
        splitter.setStretchFactor(index, stretch)
    splitter.setSizes([size for _, size, _ in parts])
