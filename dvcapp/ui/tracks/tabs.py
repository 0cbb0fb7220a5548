"""The tabs above the editor, with which the current track is shown and chosen."""

from collections import Counter

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import QTabBar

from dvcapp.core.annotation.records import EventStatus
from dvcapp.ui.project.document import Document
from dvcapp.ui.widgets import factory, theme

_SWATCH_PX = 10


def colour_icon(colour: str) -> QIcon:
    """Return a small square of a track's colour."""
    pixmap = QPixmap(_SWATCH_PX, _SWATCH_PX)
    pixmap.fill(QColor(colour))
    return QIcon(pixmap)


class TrackTabs(QTabBar):
    """Has a tab for each track, with its count of undecided events. One track needs no tabs."""

    track_picked = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Tracks")
        self.setDrawBase(False)
        self.setExpanding(False)
        self.setElideMode(Qt.TextElideMode.ElideNone)
        self.setUsesScrollButtons(True)
        factory.set_tab_focus(self, *factory.HORIZONTAL_KEYS)
        self._names_and_colours: list[tuple[str, str]] = []
        self.currentChanged.connect(self._on_current_changed)
        self.hide()

    def show_tracks(self, document: Document) -> None:
        tracks = document.tracks
        self.setVisible(len(tracks) > 1)
        if len(tracks) == 1:
            return
        self.blockSignals(True)
        names_and_colours = [(each.name, document.schema.colour_of(each.name)) for each in tracks]
        if names_and_colours != self._names_and_colours:
            self._names_and_colours = names_and_colours
            while self.count():
                self.removeTab(0)
            for _, colour in names_and_colours:
                self.addTab(colour_icon(colour), "")
        undecided = Counter(
            event.track for event in document.events if event.status is EventStatus.DRAFT
        )
        symbol, _ = theme.symbol_and_colour(EventStatus.DRAFT)
        for index, track in enumerate(tracks):
            count = f"  {symbol} {undecided[track.name]:,}" if undecided[track.name] else ""
            self.setTabText(index, track.label.replace("&", "&&") + count)
            if track.name == document.track.name:
                self.setCurrentIndex(index)
        self.blockSignals(False)

    def _on_current_changed(self, index: int) -> None:
        name, _ = self._names_and_colours[index]
        self.track_picked.emit(name)
