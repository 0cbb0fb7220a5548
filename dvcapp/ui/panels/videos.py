"""The list of the project's videos."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QListWidget

from dvcapp.core.records import Video


class VideoList(QListWidget):
    chosen = Signal(object)  # Video

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Videos")
        self._videos: Sequence[Video] = ()
        self.currentRowChanged.connect(lambda row: self.chosen.emit(self._videos[row]))

    def show_videos(self, videos: Sequence[Video], shown: Video | None) -> None:
        self.blockSignals(True)
        if videos != self._videos:
            self._videos = videos
            self.clear()
            self.addItems([video.name for video in videos])
        self.setCurrentRow(videos.index(shown) if shown in videos else -1)
        self.blockSignals(False)
